"""Show a chat's typing indicator while one of its tasks runs. It carries no words, and its failures are ignored."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import compress

import structlog

from letterlock_connectors.contract import ClearsTyping, Types
from letterlock_hub.store import Store
from letterlock_hub.tasks import leases, typing_indicators
from letterlock_hub.tasks.typing_indicators import TypingIndicator
from letterlock_workers.delivery import DeliveryWorker

log = structlog.get_logger(__name__)

CALL_SECONDS = 3.0
DELAY_SECONDS = 0.25
"""After a claim. An answer that comes sooner needs no indicator, and must not wait behind one."""
WATCH_SECONDS = 0.75
"""How often to look whether the work has ended, while an indicator is shown that would outlast it."""


async def run(store: Store, delivery_worker: DeliveryWorker) -> None:
    clock = asyncio.get_running_loop().time
    shown_until: dict[str, float] = {}
    lasting: dict[str, TypingIndicator] = {}  # By lease, the indicators that must be cleared.
    with store.wakeups.listen(leases.CLAIMED) as waiter:
        while True:
            working = {each.lease_id: each for each in await store.read(typing_indicators.at_work)}
            over = [lease for lease, shown in lasting.items() if _place(working.get(lease)) != _place(shown)]
            await asyncio.gather(*(_clear(delivery_worker, lasting.pop(lease)) for lease in over))
            # One that was claimed during the delay waits for the next look.
            young = {
                lease for lease in working.keys() - shown_until if working[lease].running_for < DELAY_SECONDS * 0.9
            }
            shown_until = {lease: 0 if lease in over else shown_until.get(lease, 0) for lease in working}
            due = [each for lease, each in working.items() if shown_until[lease] <= clock() and lease not in young]
            shown_until |= {each.lease_id: clock() + each.seconds for each in due}
            lasts = await asyncio.gather(*(_show(delivery_worker, each) for each in due))
            lasting |= {each.lease_id: each for each in compress(due, lasts)}
            pause = min(shown_until.values()) - clock() - DELAY_SECONDS if shown_until else None
            await waiter.wait(min(pause or 0, WATCH_SECONDS) if lasting else pause)
            await asyncio.sleep(DELAY_SECONDS)


def _place(indicator: TypingIndicator | None) -> object:
    return indicator and (indicator.reply["to"], indicator.reply["context"])


async def _show(delivery_worker: DeliveryWorker, indicator: TypingIndicator) -> bool:
    """Return whether the indicator must be cleared later. That is also so after a call that timed out."""
    sender = None
    async with _trying(indicator):
        if isinstance(sender := delivery_worker.sender_of(indicator.channel), Types):
            await sender.show_typing(tuple(indicator.reply["to"]), indicator.reply["context"])
    return isinstance(sender, ClearsTyping)


async def _clear(delivery_worker: DeliveryWorker, indicator: TypingIndicator) -> None:
    async with _trying(indicator):
        if isinstance(sender := delivery_worker.sender_of(indicator.channel), ClearsTyping):
            await sender.clear_typing(tuple(indicator.reply["to"]), indicator.reply["context"])


@asynccontextmanager
async def _trying(indicator: TypingIndicator) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(CALL_SECONDS):
            yield
    except Exception as error:
        log.debug("typing.failed", channel=indicator.channel.id, error=type(error).__name__)
