"""Commit what arrives at the same moment in one transaction. Each item still has its own outcome."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

MOST_ITEMS = 100
MOST_BYTES = 2**20
PATIENCE_SECONDS = 0.1
"""A batch that takes longer is large, or waits for a lock. The next then begins beside it."""


class _Waiting(NamedTuple, Generic[Item]):
    item: Item
    size: int
    committed: asyncio.Future[None]


class Batches(Generic[Item]):
    """A lone item is committed at once. What comes meanwhile is the next batch."""

    def __init__(self, commit: Callable[[list[Item]], Awaitable[None]]) -> None:
        """`commit` stores all of its items or none. After a failure it gets each of them by itself."""
        self._commit = commit
        self._waiting: deque[_Waiting[Item]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_busy = False

    async def commit(self, item: Item, size: int) -> None:
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(item, size, committed))
        if not self._is_busy:
            self._begin_next()
        await committed

    def _begin_next(self) -> None:
        self._is_busy = bool(self._waiting)
        if self._is_busy:
            self._tasks.add(task := asyncio.create_task(self._commit_next()))
            task.add_done_callback(self._tasks.discard)

    async def _commit_next(self) -> None:
        batch, room = [self._waiting.popleft()], MOST_BYTES
        while self._waiting and len(batch) < MOST_ITEMS and (room := room - batch[-1].size) >= self._waiting[0].size:
            batch.append(self._waiting.popleft())

        has_made_way = False

        def make_way() -> None:
            nonlocal has_made_way
            if not has_made_way:
                has_made_way = True
                timer.cancel()
                self._begin_next()

        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, make_way)
        try:
            await self._settle(batch)
        finally:
            make_way()

    async def _settle(self, batch: list[_Waiting[Item]]) -> None:
        failure = None
        try:
            await self._commit([each.item for each in batch])
        except Exception as error:
            failure = error
        if failure and len(batch) > 1:
            await asyncio.gather(*(self._settle([each]) for each in batch))
            return
        for _, _, committed in batch:
            if not committed.done():
                committed.set_exception(failure) if failure else committed.set_result(None)
