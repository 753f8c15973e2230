"""Follow the ledger as it grows."""

import asyncio
import math
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.errors import Invalid, Unauthenticated, Unavailable
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import own_events
from letterlock_service import serializers
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.hub import STOPPING, Call

BATCH = 200
QUIET_SECONDS = 15.0


@dataclass(frozen=True)
class Batch:
    events: list[wire.Event]
    cursor: str
    """Where to go on from. It passes the events that the filter left out, too."""
    is_last: bool = True


async def start(call: Call, wanted: wire.EventStreamFilter) -> str:
    """Return the cursor to follow from. Whatever is wrong with the request is raised here, before any answer."""
    position = ledger.position_of(wanted.after)
    await sequencing.sequence_events(call.hub.store, call.hub.vault)
    end = await call.hub.store.read(ledger.latest_position, call.caller.workspace_id)
    if position is None:
        position = end if wanted.since is None else 0
    if position > end:  # It is of another hub, or of a later copy. Following it would skip events in silence.
        raise Invalid(("after", "is past the end of the ledger; start again without it, or from a time with `since`"))
    return ledger.id_at(position)


async def follow(call: Call, wanted: wire.EventStreamFilter, cursor: str) -> AsyncGenerator[Batch, None]:
    """Yield the events after the cursor, in order, and an empty batch at first and whenever it has been quiet.

    It reads only as fast as its caller takes. It ends when the token does, the hub stops or the database fails.
    """
    clock = asyncio.get_running_loop().time
    ends_at = clock() + (math.inf if wanted.wait is None else wanted.wait)
    filters = wire.EventFilter.model_validate(wanted.model_dump(exclude={"after", "wait"}) | {"limit": BATCH})
    with call.hub.store.wakeups.listen(ledger.topic(call.caller.workspace_id), STOPPING) as waiter:
        yield Batch([], cursor)
        quiet_at = clock() + QUIET_SECONDS
        while not call.hub.stopping:
            try:
                batch = await call.read(_read, filters.model_copy(update={"after": cursor}))
            except (Unauthenticated, Unavailable):
                return
            cursor = batch.cursor
            if batch.events or clock() >= quiet_at:
                yield batch
                quiet_at = clock() + QUIET_SECONDS
            if batch.is_last:
                if clock() >= ends_at:
                    return
                await waiter.wait(min(quiet_at, ends_at) - clock())


def page(tx: Transaction, caller: Caller, wanted: wire.EventFilter) -> wire.Page[wire.Event]:
    if caller.is_operator:
        return serializers.page(ledger.feed(tx, caller.workspace_id, wanted), ledger.shown)
    found = ledger.feed(tx, caller.workspace_id, wanted, *own_events.conditions(caller))
    return serializers.page(found, partial(own_events.shown, caller))


def _read(tx: Transaction, caller: Caller, wanted: wire.EventFilter) -> Batch:
    # The end of a token is itself an event, and so wakes the follower.
    principals.require_current(tx, caller)
    found = page(tx, caller, wanted)
    end = ledger.latest_position(tx, caller.workspace_id)  # Of the same snapshot, so that it passes nothing unread.
    return Batch(found.items, found.next or ledger.id_at(end), found.next is None)
