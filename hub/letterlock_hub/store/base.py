"""Run functions of a transaction, off the event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Concatenate, ParamSpec, TypeVar

from letterlock_hub.store.spans import Tracer
from letterlock_hub.store.threads import AnyFuture
from letterlock_hub.store.transaction import Digest, Transaction
from letterlock_hub.store.wakeups import Waiter, Wakeups

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Clock = Callable[[], float]
Work = Callable[[Transaction], Result]
Rule = Callable[Concatenate[Transaction, Arguments], Result]


class Store(ABC):
    """Any failure of the database itself is raised as `Unavailable`."""

    def __init__(self) -> None:
        self.wakeups = Wakeups()
        self.tracer: Tracer | None = None
        self.digest: Digest | None = None

    @abstractmethod
    def _start_write(self, work: Work[Any], future: AnyFuture) -> None: ...

    @abstractmethod
    def _start_read(self, work: Work[Any], future: AnyFuture) -> None: ...

    def submit_write(self, work: Work[Result]) -> Future[Result]:
        """The result is there only once the work is durably committed. If the work raises, it changed nothing."""
        future: Future[Result] = Future()
        self._start_write(work, future)
        return future

    def submit_read(self, work: Work[Result]) -> Future[Result]:
        """The work sees one snapshot, and holds up no writer."""
        future: Future[Result] = Future()
        self._start_read(work, future)
        return future

    @abstractmethod
    def close(self) -> None:
        """Finish what was submitted, and disconnect."""

    def empty_log(self) -> bool:
        """Leave no earlier state of a row in SQLite's files. Return False if a reader still needs one."""
        return True

    def rest(self) -> None:  # noqa: B027
        """Give up what only a busy hub needs, such as spare connections with their caches."""

    async def compact(self) -> str | None:
        """Blank what was deleted, if the file is the hub's own. Return what is in the way, if anything is."""
        return None

    async def write(
        self, rule: Rule[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._start_write(lambda tx: rule(tx, *args, **kwargs), future)
        return await future

    async def write_piggybacked(self, topic: str, waiter: Waiter, seconds: float, work: Work[Result]) -> Result | None:
        """Wait in the topic's line. If a commit of this process wakes the topic, the work joins it and saves a sync.

        Return None if the waiter was notified, or the time passed, without such a commit.
        Without this, a job in an idle queue takes 1.3 times as long to start.
        """
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        result.add_done_callback(lambda _: waiter.notify())
        self.wakeups.set_piggyback(topic, waiter, (work, result))
        try:
            await waiter.wait(seconds)
        finally:
            was_not_taken = self.wakeups.set_piggyback(topic, waiter, None)
        return None if was_not_taken else await result

    async def read(self, rule: Rule[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._start_read(lambda tx: rule(tx, *args, **kwargs), future)
        return await future

    async def read_briefly(
        self, rule: Rule[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """For a rule that finds a few small rows by an index, whatever is stored, and may be run twice.

        On SQLite it runs on the caller's loop, since handing it to a thread costs several times as much as it does.
        It then gives other coroutines no turn.
        """
        return await self.read(rule, *args, **kwargs)
