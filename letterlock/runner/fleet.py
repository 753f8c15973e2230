"""One worker for each agent's token, in one process and under one limit on concurrency."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from letterlock_client import routes, tracing
from letterlock_client.claiming import Claimer, until
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Task
from letterlock_client.work import AsyncWork
from letterlock_client.worker import POLL_SECONDS, Worker, _hand_back

log = logging.getLogger("letterlock_client")

REPORT_SECONDS = 15.0
LEAVING_SECONDS = 2.0

Ended = Callable[[Task, list[dict[str, Any]]], None]
"""It gets each task, and those of its actions and calls that are held."""


class Member(Worker):
    def __init__(self, ended: Ended | None, titles: Sequence[str], **options: Any) -> None:
        super().__init__(None if titles else self._work_on, **options)
        for title in set(titles):
            self.task(title)(self._work_on)
        self._report = ended
        self.shared: asyncio.Semaphore | None = None
        """The places of the whole fleet, unless it is the only member."""
        self.has_claimed = False

    async def _work_on(self, work: AsyncWork) -> None:
        raise NotImplementedError

    async def _work(self, hub: AsyncConnection, once: float | None) -> None:
        """A busy agent queues for a place before it claims. An idle one waits for a task without a place."""
        if (shared := self.shared) is None:
            return await super()._work(hub, once)
        claimer, titles = Claimer(hub, self._closing, self._terms), list(self._by_title) or None
        while await self._has_place(shared):
            try:
                claimed = await claimer.next(1, 0, titles)
            except BaseException:
                shared.release()
                raise
            if not claimed:
                shared.release()
                if self._closing.is_set() or not (claimed := await claimer.next(1, POLL_SECONDS, titles)):
                    continue
                if shared.locked():
                    await _hand_back(claimed[0], unstarted=True)
                    continue
                await shared.acquire()
            with tracing.within(claimed[0].claim.traceparent):
                self._held.add(holding := asyncio.create_task(self._hold(claimed[0], may_wait=False)))
            holding.add_done_callback(self._let_go)
            holding.add_done_callback(lambda _: shared.release())
        return await self._finish()

    async def _has_place(self, shared: asyncio.Semaphore) -> bool:
        taking = asyncio.create_task(shared.acquire())
        await until(self._closing, taking)
        if self._closing.is_set() and not taking.cancel():
            shared.release()
        return not self._closing.is_set()

    async def _attempt(self, work: AsyncWork, leave_place: Callable[[], None]) -> None:
        """The task is reported however the attempt ends, unless the hub is away."""
        self.has_claimed = True
        await super()._attempt(work, leave_place)
        if self._report is None:
            return
        task, held = None, []
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(LEAVING_SECONDS if self._closing.is_set() else REPORT_SECONDS):
                if work.task.state == "running":  # A command may have ended the lease, with its token.
                    task = Task.model_validate(await work._agent.call(routes.task(work.task.id)))
                else:
                    task = work.task
                held = (await work._agent.call(routes.actions(task=task.id, state="held")))["items"]
                if work.claim.connections:
                    held += (await work._agent.call(routes.calls(task=task.id, state="held")))["items"]
        if task:
            self._report(task, held)


class Fleet(Worker):
    """It is run and stopped as one worker is. A member that the hub refuses stops alone, unless it is the last."""

    def __init__(self, members: dict[str, Member], concurrency: int) -> None:
        """Each member has a name for the log."""
        super().__init__()
        self._members, self._serving = members, set(members)
        shared = asyncio.Semaphore(concurrency) if len(members) > 1 else None
        for member in members.values():
            member.shared = shared

    @property
    def has_claimed(self) -> bool:
        return any(member.has_claimed for member in self._members.values())

    async def serve(self, *, once: bool = False, wait: float = 0) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with asyncio.TaskGroup() as group:
                for name in self._members:
                    group.create_task(self._serve(name, once, wait))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _serve(self, name: str, once: bool, wait: float) -> None:
        try:
            await self._members[name].serve(once=once, wait=wait)
        except ApiError as error:
            if self._serving == {name}:
                raise
            log.error("No more tasks are taken for %s, and the other agents go on. %s", name, error)
        finally:
            self._serving.discard(name)

    def _begin_to_stop(self, *, drain: bool) -> None:
        self._closing.set()
        for name in self._serving:
            self._members[name]._begin_to_stop(drain=drain)
