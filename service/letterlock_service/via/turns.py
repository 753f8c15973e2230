"""Let a call wait while the calls under way may use up what is left of a budget."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from letterlock_hub.store import Store
from letterlock_hub.store.wakeups import Waiter
from letterlock_outbox.calls import budgets
from letterlock_service.via.client import Client, HungUp

LONGEST_WAIT_SECONDS = 60.0
LOOK_AGAIN_SECONDS = 1.0
"""In case another node's word does not come."""

Decision = TypeVar("Decision")


async def in_turn(
    store: Store, client: Client, connection_id: str, task_id: str, admit: Callable[[], Awaitable[Decision]]
) -> Decision:
    """Repeat `admit` while it raises `Reserved`, until the time is up. Raises `HungUp`."""
    give_up_at, waiter = time.monotonic() + LONGEST_WAIT_SECONDS, Waiter()
    with store.wakeups.in_line(budgets.topic(connection_id), waiter, wants=task_id):
        while time.monotonic() < give_up_at:
            with suppress(budgets.Reserved):
                return await admit()
            gone = asyncio.create_task(client.gone())
            try:
                await waiter.wait(LOOK_AGAIN_SECONDS)
                if gone.done():  # It would be charged in full, for an answer that nobody reads.
                    raise HungUp
            finally:
                gone.cancel()
        return await admit()
