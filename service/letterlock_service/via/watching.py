"""End a call when its lease, its client, its time or the hub does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from letterlock_hub.connections import table as connections
from letterlock_hub.errors import HubError, LeaseLost, Unavailable
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.store.wakeups import Waiter
from letterlock_hub.tasks.table import newer_topic, tasks
from letterlock_outbox.calls.table import CallRow
from letterlock_outbox.via import admitting
from letterlock_service.runtime.hub import STOPPING, Call
from letterlock_service.via.client import Client

LONGEST_SECONDS = 3600.0
IDLE_SECONDS = 600.0
LOOK_SECONDS = 5.0
"""In case word of a lease's end is lost."""
STOP_SECONDS = 5.0
"""How long a call may go on once the hub is stopping."""


@dataclass(eq=False)
class Ended(Exception):
    reason: str
    detail: str
    error: HubError | None = None
    """What the agent is told, if the fault is not the service's."""
    is_incomplete: bool = False
    """The service never had the whole request."""


def topics(caller: Caller) -> tuple[str, ...]:
    """Listen to these before the call is admitted, so that nothing is missed."""
    return newer_topic(caller.conversation_id or caller.task_id or ""), STOPPING


class Watch:
    def __init__(self, call: Call, row: CallRow, waiter: Waiter, lease_seconds: float) -> None:
        self._call, self._row, self._waiter, self._lease_seconds = call, row, waiter, lease_seconds
        self._clock = asyncio.get_running_loop().time
        self._moved_at = self._clock()
        self._scope = asyncio.timeout(None)
        self._ended: Ended | None = None
        self._is_on = False

    def note_progress(self) -> None:
        self._moved_at = self._clock()

    def end(self, why: Ended) -> None:
        if self._is_on and self._ended is None:
            self._ended = why
            self._scope.reschedule(0)

    @asynccontextmanager
    async def over(self, client: Client) -> AsyncIterator[None]:
        """The block is cancelled, and `Ended` is raised, when the call must end."""
        watchers = [asyncio.create_task(self._watch_the_client(client)), asyncio.create_task(self._watch_the_hub())]
        try:
            async with self._scope:
                self._is_on = True
                yield
        except (TimeoutError, HubError):
            if self._ended is None:
                raise
            raise self._ended from None
        finally:
            self._is_on = False
            for watcher in watchers:
                watcher.cancel()

    async def _watch_the_client(self, client: Client) -> None:
        await client.gone()
        self.end(Ended("hung_up", "The agent hung up."))

    async def _watch_the_hub(self) -> None:
        hub, promised_at = self._call.hub, self._row.created_at
        lease_ends_at = self._clock() + self._lease_seconds
        while self._ended is None:
            if not hub.stopping:
                await self._waiter.wait(max(0.01, min(LOOK_SECONDS, lease_ends_at - self._clock())))
            else:
                seconds = min(STOP_SECONDS, hub.stop.seconds_left() / 3)
                asyncio.get_running_loop().call_later(seconds, self.end, Ended("hub_stopping", "The hub is stopping."))
                await self._waiter.wait(LOOK_SECONDS)
            try:
                now, seconds = await hub.store.read(_standing, self._call.caller, self._row)
            except HubError as error:
                if not isinstance(error, Unavailable) or self._clock() >= lease_ends_at:
                    self.end(Ended(error.code, error.detail, None if isinstance(error, Unavailable) else error))
                continue
            lease_ends_at = self._clock() + seconds
            if now - self._row.created_at > LONGEST_SECONDS:
                self.end(Ended("timeout", f"A call may take {LONGEST_SECONDS:.0f} seconds."))
            elif self._clock() - self._moved_at > IDLE_SECONDS:
                self.end(Ended("timeout", f"Nothing was sent or read for {IDLE_SECONDS:.0f} seconds."))
            elif now - promised_at > admitting.PROMISED_SECONDS / 2:
                with suppress(Unavailable):
                    await hub.store.write(admitting.renew, self._row.id)
                    promised_at = now


def seconds_of_lease(tx: Transaction, caller: Caller) -> float:
    task = tasks.get(tx, caller.task_id)
    if task is None or not task.is_held_by(caller.lease_id, tx.now):
        raise LeaseLost
    return (task.lease_expires_at or 0) - tx.now


def _standing(tx: Transaction, caller: Caller, row: CallRow) -> tuple[float, float]:
    seconds = seconds_of_lease(tx, caller)
    if refusal := admitting.not_open(connections.find(tx, caller.workspace_id, row.connection), caller):
        raise refusal
    return tx.now, seconds
