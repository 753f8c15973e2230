"""Write the results of calls without holding up their answers.

A result waits a moment for its task's next call, and shares that call's commit. Calls in a row then wait for one sync
of the disk each, and not for two. Whoever could notice the wait, by asking the hub something, ends it.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import structlog

from letterlock_hub.errors import Unavailable
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Store, Transaction

log = structlog.get_logger(__name__)

LINGER_SECONDS = 0.02

Write = Callable[[Transaction], None]


@dataclass(eq=False)
class _Result:
    caller: Caller
    write: asyncio.Task[Write]
    is_in: asyncio.Event
    timer: asyncio.TimerHandle | None = None
    """Set while it waits."""
    writing: asyncio.Task[None] | None = None

    def take(self) -> bool:
        """False if somebody is writing it already."""
        timer, self.timer = self.timer, None
        if timer:
            timer.cancel()
        return timer is not None


class Results:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: set[_Result] = set()

    def add(self, caller: Caller, preparing: Coroutine[Any, Any, Write], *, at_once: bool) -> None:
        self._open.add(result := _Result(caller, asyncio.create_task(preparing), asyncio.Event()))
        self._linger(result)
        if at_once:
            self._write_alone(result)

    @asynccontextmanager
    async def taken_along(self, caller: Caller) -> AsyncIterator[list[Write]]:
        """The block must commit these before it judges the caller's next call. Its task's others are in by then."""
        await self._wait_for([each for each in self._of_task(caller) if each.timer is None])
        taken = [each for each in self._of_task(caller) if each.take()]
        try:
            yield [await asyncio.shield(each.write) for each in taken]
        except BaseException:
            for each in taken:
                self._linger(each)
            raise
        for each in taken:
            self._close(each)

    async def seen_by(self, caller: Caller) -> None:
        """Wait until the results that this caller could ask about are in."""
        if not self._open:
            return
        of_workspace = (each for each in self._open if each.caller.workspace_id == caller.workspace_id)
        await self._wait_for([each for each in of_workspace if caller.is_operator or each.caller.name == caller.name])

    async def flush(self) -> None:
        await self._wait_for(list(self._open))

    def _of_task(self, caller: Caller) -> list[_Result]:
        return [each for each in self._open if each.caller.task_id == caller.task_id]

    async def _wait_for(self, results: list[_Result]) -> None:
        for each in results:
            self._write_alone(each)
        for each in results:
            await each.is_in.wait()

    def _linger(self, result: _Result) -> None:
        result.timer = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._write_alone, result)

    def _write_alone(self, result: _Result) -> None:
        if result.take():
            result.writing = asyncio.create_task(self._write(result))

    async def _write(self, result: _Result) -> None:
        def work(tx: Transaction) -> None:
            tx.actor = result.caller.actor
            write(tx)

        try:
            write = await result.write
            await self._store.write(work)
        except Unavailable:  # The sweep will settle the call.
            log.warning("call.not_recorded", task=result.caller.task_id)
        finally:
            self._close(result)

    def _close(self, result: _Result) -> None:
        self._open.discard(result)
        result.is_in.set()
