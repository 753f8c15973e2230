"""Commit mails in the order in which they are ready. Those that become ready during one commit share the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from letterlock_connectors.contract import Arrived, Sink
from letterlock_connectors.email.imap.progress import Progress

BATCH_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class _Ready:
    uid: int
    progress: Progress
    copies: Sequence[Arrived]
    """One for each of its mailboxes."""
    committed: asyncio.Event = field(default_factory=asyncio.Event)


class Committer:
    """A commit that fails ends the task group, so no mail behind it is stored."""

    def __init__(self, sink: Sink, tasks: asyncio.TaskGroup) -> None:
        self._sink, self._tasks = sink, tasks
        self._line: deque[_Ready] = deque()
        """A mail stays here until it is committed."""

    def add(self, uid: int, progress: Progress, copies: Sequence[Arrived]) -> asyncio.Event:
        """The event is set once the mail is committed, and finished in its `progress`."""
        if not self._line:
            self._tasks.create_task(self._commit_all())
        self._line.append(ready := _Ready(uid, progress, copies))
        return ready.committed

    async def catch_up(self) -> None:
        """Return once all that was added before is committed."""
        if self._line:
            await self._line[-1].committed.wait()

    async def _commit_all(self) -> None:
        while self._line:
            await self._commit(self._next_batch())

    async def _commit(self, batch: list[_Ready]) -> None:
        cursor = batch[0].progress.cursor_with(*(each.uid for each in batch))
        await self._sink.take_all([copy for each in batch for copy in each.copies], cursor)
        for each in batch:
            self._line.popleft()
            each.progress.finish(each.uid, cursor)
            each.committed.set()

    def _next_batch(self) -> list[_Ready]:
        """Of one folder, since a commit has one cursor."""
        batch, size = list[_Ready](), 0
        for each in self._line:
            size += sum(len(copy.message.raw) for copy in each.copies)
            if batch and (size > BATCH_BYTES or each.progress is not batch[0].progress):
                break
            batch.append(each)
        return batch
