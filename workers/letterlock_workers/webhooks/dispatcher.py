"""Post the deliveries that are due. Each webhook has its own limit on attempts, so a slow one delays no other."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog

from letterlock_connectors.support.trust import trust_the_system
from letterlock_hub import ledger
from letterlock_hub.errors import Unavailable
from letterlock_hub.webhooks import posting, schedule
from letterlock_hub.webhooks.posting import Attempt, Outcome
from letterlock_hub.webhooks.table import DUE
from letterlock_service.runtime.services import Services
from letterlock_workers.enqueueing import Enqueue, keep_here

if TYPE_CHECKING:
    from letterlock_workers.webhooks.line import Line

log = structlog.get_logger(__name__)

STOP_SECONDS = 2.0
SAFETY_NET_SECONDS = 30.0
PAUSE_AFTER_FAULT_SECONDS = 1.0


class Dispatcher:
    def __init__(self, services: Services, node: str, trust: Callable[[], ssl.SSLContext] = trust_the_system) -> None:
        self._services, self._store, self._node, self._trust = services, services.store, node, trust
        self._in_flight: dict[str, dict[str, asyncio.Task[None]]] = {}
        """By webhook, then by delivery."""
        self._lines: dict[tuple[str, str], Line] = {}
        """By webhook and URL, for as long as the webhook is busy."""
        self.enqueue: Enqueue = keep_here

    async def run(self) -> None:
        with self._store.wakeups.listen(DUE, ledger.SEQUENCED) as waiter:
            while True:
                due = await self.dispatch()
                await waiter.wait(min(due.seconds_to_next, SAFETY_NET_SECONDS))

    async def drain(self) -> None:
        """Try everything that is due, and return when nothing is."""
        while (due := await self.dispatch()).behind or due.deliveries or self._in_flight:
            await asyncio.gather(*self._tasks())

    async def stop(self, seconds: float = STOP_SECONDS) -> None:
        """Give the attempts in flight a while to end, and release the others."""
        if tasks := self._tasks():
            _, late = await asyncio.wait(tasks, timeout=min(seconds, STOP_SECONDS))
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
            with suppress(Unavailable):
                await self._store.write(posting.release, self._node)
        await self._hang_up_idle()

    async def deliver(self, webhook_id: str, delivery_id: str) -> None:
        """Make one attempt, if the delivery is due. If callers race, on any nodes, only one posts."""
        vault = self._services.vault
        if (attempt := await self._store.write(posting.begin, vault, webhook_id, delivery_id, self._node)) is None:
            return
        outcome = await self._post(attempt)
        await self._store.write(posting.finish, vault, attempt, outcome)
        if outcome.reason:
            log.warning("webhook.try_failed", delivery=delivery_id, reason=outcome.reason)

    def start(self, webhook_id: str, delivery_id: str) -> None:
        if delivery_id not in (tasks := self._in_flight.setdefault(webhook_id, {})):
            tasks[delivery_id] = asyncio.create_task(self._run_job(webhook_id, delivery_id))

    async def dispatch(self) -> schedule.Due:
        busy = {webhook_id: frozenset(tasks) for webhook_id, tasks in self._in_flight.items()}
        due = await self._store.read(schedule.due, busy)
        for webhook_id, delivery_id in due.deliveries:
            if not await self.enqueue("post", webhook_id, delivery_id):
                self.start(webhook_id, delivery_id)
        await asyncio.gather(*(self._store.write(schedule.advance, webhook_id) for webhook_id in due.behind))
        await self._hang_up_idle(*busy, *due.behind)
        return due

    async def _run_job(self, webhook_id: str, delivery_id: str) -> None:
        try:
            await self.deliver(webhook_id, delivery_id)
        except Exception:  # If it was claimed, the claim lapses and it is tried again.
            log.exception("webhook.not_recorded", delivery=delivery_id)
            await asyncio.sleep(PAUSE_AFTER_FAULT_SECONDS)
        finally:
            del self._in_flight[webhook_id][delivery_id]
            if not self._in_flight[webhook_id]:
                del self._in_flight[webhook_id]
            self._store.wakeups.publish([DUE])

    async def _post(self, attempt: Attempt) -> Outcome:
        try:
            if (key := (attempt.webhook_id, attempt.url)) not in self._lines:
                self._lines.setdefault(key, await asyncio.to_thread(self._new_line))
            return await self._lines[key].post(attempt)
        except Exception:
            log.exception("webhook.crashed", delivery=attempt.delivery_id)
            return Outcome(fault="hub_error")

    def _new_line(self) -> "Line":
        """The first time, this reads many files."""
        from letterlock_workers.webhooks.line import Line

        return Line(self._services.resolve, self._trust())

    async def _hang_up_idle(self, *but: str) -> None:
        idle = [key for key in self._lines if key[0] not in self._in_flight and key[0] not in but]
        for line in [self._lines.pop(key) for key in idle]:
            await line.close()

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [task for tasks in self._in_flight.values() for task in tasks.values()]
