"""Claim tasks for ever, and give each to a handler.

What a handler returns or raises is kept on its task, for operators. It is never sent.
"""

import asyncio
import logging
import math
import signal
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from letterlock_client import completion, handlers, jobs, routes, tracing, undo
from letterlock_client.batching import GATHER_SECONDS, Batcher
from letterlock_client.claiming import Claimer, until
from letterlock_client.connection import AsyncConnection
from letterlock_client.endings import GiveUp, PutOff, Suspended
from letterlock_client.errors import ApiError
from letterlock_client.models.files import CONVERTING_SECONDS
from letterlock_client.places import Places, is_routine
from letterlock_client.redaction import as_reason, blank_traceback
from letterlock_client.refusals import Refusal
from letterlock_client.units import DRAIN_SECONDS
from letterlock_client.watch import STOP_SECONDS, Watch
from letterlock_client.work import AsyncWork, Work

log = logging.getLogger("letterlock_client")
log.addFilter(blank_traceback)

Handler = Callable[[Work], Any] | Callable[[AsyncWork], Awaitable[Any]]
_Registered = TypeVar("_Registered", bound=Handler)

POLL_SECONDS = 30.0
LULL_SECONDS = 0.1


class Worker:
    _loop: asyncio.AbstractEventLoop | None

    def __init__(
        self,
        handler: Handler | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        concurrency: int = 1,
        lease: float = 60,
        drain: float = DRAIN_SECONDS,
        undos: Mapping[str, undo.Undo] | None = None,
        checks: Mapping[str, completion.Checker] | None = None,
        requires: Sequence[str] = (),
        secrets: Sequence[str] = (),
        instructions: str = "",
    ) -> None:
        """A plain function gets a `Work` and a thread. An `async def` gets an `AsyncWork`, and must not block.

        So do `undos`, which steps name, and `checks`, which run for a task that requires them. `requires` adds checks
        to every task. The gate keeps the `secrets` and the `instructions` out of every reply.
        `handler` gets whatever has no handler from `task`. After SIGTERM, running tasks have `drain` seconds to finish.
        """
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        if not drain >= 0:
            raise ValueError("drain must be at least 0 seconds")
        self._handler, self._checks = handler, dict(checks or {})
        self._by_title: dict[str, Handler] = {}
        self._terms = jobs.terms(lease=lease, requires=requires, secrets=secrets, instructions=instructions)
        self._undos: dict[str, undo.Undo] = {"retract": undo.retract, **(undos or {})}
        self._url, self._token, self._concurrency, self._lease, self._drain = url, token, concurrency, lease, drain
        self._reset()

    def task(self, title: str) -> Callable[[_Registered], _Registered]:
        """Register the handler of the jobs with this title. A message never reaches it, whatever its subject."""
        if not isinstance(title, str):
            raise TypeError('Give the title, as in @worker.task("charge").')

        def register(handler: _Registered) -> _Registered:
            if title in self._by_title:
                raise ValueError(f"The title {title!r} has a handler already.")
            self._by_title[title] = handler
            return handler

        return register

    def run(self, *, once: bool = False, wait: float = 0) -> None:
        """`serve`, until a signal. SIGTERM drains. Ctrl-C, a closed terminal or a second signal stops it at once."""

        def on_signal(number: int) -> None:
            self._begin_to_stop(drain=number == signal.SIGTERM and not self._closing.is_set())

        async def main() -> None:
            if threading.current_thread() is threading.main_thread():
                for number in _stop_signals():
                    with suppress(NotImplementedError):
                        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
            await self.serve(once=once, wait=wait)

        asyncio.run(main())

    def stop(self, *, drain: bool = False) -> None:
        """Claim no more, stop the handlers, and hand their tasks back. Any thread may call it.

        With `drain`, the handlers first get their time to finish, as after SIGTERM.
        """
        if (loop := self._loop) and not loop.is_closed():
            loop.call_soon_threadsafe(lambda: self._begin_to_stop(drain=drain) if self._loop is loop else None)
        else:
            self._begin_to_stop(drain=False)

    async def serve(self, *, once: bool = False, wait: float = 0) -> None:
        """Work until stopped or cancelled. With `once`, work only the task that comes within `wait` seconds, if any."""
        if self._handler is None and not self._by_title:
            raise ValueError('This worker has no handler. Pass one, or register one with @worker.task("title").')
        self._loop = asyncio.get_running_loop()
        async with AsyncConnection(self._url, self._token, patience=self._lease if once else math.inf) as hub:
            self._completions = Batcher(hub, routes.complete_tasks, abreast=1, brief=True)
            working = asyncio.create_task(self._work(hub, wait if once else None))
            try:
                await until(self._stopping, working)
            finally:
                self._begin_to_stop(drain=False)
                await asyncio.wait({working})
                await self._finish()
                self._reset()
            working.result()

    def _reset(self) -> None:
        """So that it can be run again."""
        self._closing, self._stopping, self._has_room = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._places = Places(self._concurrency, self._lease)
        self._held: set[asyncio.Task[None]] = set()
        self._backlog: set[AsyncWork] = set()
        """Tasks of conversations, claimed while more were ready. Ending them together makes the next claim larger."""
        self._watches: set[Watch] = set()
        self._together: set[AsyncWork] = set()
        """Quick jobs of the last claim whose handlers have not ended. They are completed in one request."""
        self._loop = None

    def _begin_to_stop(self, *, drain: bool) -> None:
        """From `_closing` no task starts, and from `_stopping` none goes on."""
        self._closing.set()
        self._has_room.set()
        self._places.turn_away()
        if not drain:
            self._stopping.set()
            for watch in self._watches:
                watch.cut_short()
            return
        if self._held and self._drain:
            log.warning("Stopping. Running tasks have %g s to finish, or until another signal.", self._drain)
        asyncio.get_running_loop().call_later(self._drain, self._stopping.set)

    async def _work(self, hub: AsyncConnection, once: float | None) -> None:
        claimer = Claimer(hub, self._closing, self._terms)
        while not self._closing.is_set():
            if not (room := self._places.room(len(self._held))):
                self._has_room.clear()
                await self._has_room.wait()
                continue
            titles = None if self._handler else list(self._by_title)
            # Only free places are worth a long wait, since what comes after a lull may not be quick.
            wait = once if once is not None else LULL_SECONDS if self._places.ahead else POLL_SECONDS
            if not (claimed := await claimer.next(room, wait, titles)):
                self._places.slow_down()
            may_wait = all(is_routine(work.claim) for work in claimed)
            self._together = set(claimed if may_wait and self._places.ahead else ())
            if not claimer.has_caught_up:
                self._backlog.update(work for work in claimed if work.task.conversation)
            for work in claimed:
                with tracing.within(work.claim.traceparent):  # The new task copies the context.
                    self._held.add(holding := asyncio.create_task(self._hold(work, may_wait=may_wait)))
                holding.add_done_callback(self._let_go)
            if once is not None:
                break
            if len(self._together) > 1 and claimer.has_caught_up:
                # A claim now would find little. Once these are done, it finds a larger batch.
                await asyncio.wait({holding}, timeout=GATHER_SECONDS)
            else:
                await asyncio.sleep(0)  # So that the handlers start before the next claim is written.
        await self._finish()

    def _let_go(self, holding: asyncio.Task[None]) -> None:
        self._held.discard(holding)
        self._has_room.set()

    async def _finish(self) -> None:
        if self._held:
            await asyncio.wait(self._held)

    async def _hold(self, work: AsyncWork, *, may_wait: bool) -> None:
        place = None if self._closing.is_set() else await self._places.take(work.claim, may_wait=may_wait)
        try:
            if place is None or self._closing.is_set():
                await _hand_back(work, unstarted=True)
            else:
                await self._attempt(work, place.leave)
        finally:
            self._backlog.discard(work)
            if place:
                place.leave()

    async def _attempt(self, work: AsyncWork, leave_place: Callable[[], None]) -> None:
        handling = asyncio.create_task(self._handle(work))
        self._watches.add(watch := Watch(work._lease, handling))
        try:
            await watch.handler()
            if handling.done():
                leave_place()
                await watch.ending(self._end(work, handling))
            elif watch.is_lost:
                log.warning("The lease on %s is lost, so its handler is stopped.", work.task.id)
                handling.cancel()
                await until(self._stopping, handling)  # It keeps its place among `concurrency` until it ends.
                await _give_a_moment(handling)
            else:
                handling.cancel()
                await _give_a_moment(handling)
                await _hand_back(work)
        finally:
            self._watches.discard(watch)
            watch.close()
            await work._lease.clients.close()

    async def _handle(self, work: AsyncWork) -> Any:
        work._steps.undos = self._undos
        if work.task.undoes:
            return await self._undo(work)
        # A message's title is its subject, which a stranger chose.
        own = self._by_title.get(work.task.title) if work.task.conversation is None else None
        if (handler := own or self._handler) is None:
            raise PutOff
        if work.claim.files:
            await work.wait_for_files(min(CONVERTING_SECONDS, work.task.time_limit / 2))
        try:
            result = await handlers.call(handler, work)
        except ApiError as error:
            # Either way nothing is left but to check and complete. The hub remembers a refused `complete`.
            if error.code not in ("overtaken", "contract_unmet"):
                raise
            result = work._proposed
        if not work._lease.refusal:
            await completion.check(work, self._checks, result)
        return result

    async def _undo(self, work: AsyncWork) -> None:
        """For a subclass to replace, if another program runs the steps and knows their undos."""
        await undo.run(work, self._undos)

    async def _end(self, work: AsyncWork, handled: asyncio.Task[Any]) -> None:
        mates = self._backlog if work.task.conversation else self._together
        is_followed = work in mates and len(mates) > 1
        mates.discard(work)
        error = asyncio.CancelledError() if handled.cancelled() else handled.exception()
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:  # As from a TaskGroup.
            error = error.exceptions[0]
        if isinstance(error, Suspended) or (isinstance(error, ApiError) and error.code == "lease_lost"):
            return
        if isinstance(error, PutOff):
            await _unless_ended(work, lambda: work.release(error.seconds, back_off=error.back_off))
        elif work._lease.refusal:
            if error and not (isinstance(error, ApiError) and error.code in ("newer_message", "reply_owed")):
                log.warning("After `newer_message`, the handler of %s raised %s", work.task.id, _summary(error))
            await _unless_ended(work, lambda: completion.start_again(work))
        elif error is None:
            complete = partial(completion.complete, work, handled.result(), self._completions, is_followed=is_followed)
            await _unless_ended(work, complete)
        elif isinstance(error, GiveUp):
            reason = as_reason(str(error).strip() or "The handler gave up.")
            log.error("%s has failed for good. %s", work.task.id, reason)
            await _unless_ended(work, lambda: work.fail(reason, retry=False))
        elif not await _waits_for_approval(work, Refusal.of(error)):
            log.error("The handler of %s failed.", work.task.id, exc_info=error)
            await _unless_ended(work, lambda: work.fail(_summary(error)))


def _stop_signals() -> list[signal.Signals]:
    """SIGHUP too, where there is one, unless `nohup` or the program has its own plans for it."""
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL
    return [signal.SIGTERM, signal.SIGINT, *([signal.SIGHUP] if hangs_up else [])]


def _summary(error: BaseException) -> str:
    return as_reason(f"{type(error).__name__}: {error}")


async def _unless_ended(work: AsyncWork, end: Callable[[], Awaitable[object]]) -> None:
    try:
        if not work._lease.ended:
            await end()
    except ApiError as error:
        if error.code != "lease_lost":
            log.warning("%s is offered again once its lease runs out: %s", work.task.id, error)


async def _waits_for_approval(work: AsyncWork, refusal: Refusal | None) -> bool:
    if refusal and refusal.code == "approval_required" and refusal.call:
        with suppress(ApiError):  # Then the attempt has simply failed.
            await work._lease.end(routes.wait, call=refusal.call)
            return True
    return False


async def _hand_back(work: AsyncWork, *, unstarted: bool = False) -> None:
    release = _unless_ended(work, lambda: work._lease.end(routes.release_task, keep_place=True, unstarted=unstarted))
    await _give_a_moment(asyncio.create_task(release))


async def _give_a_moment(task: asyncio.Task[Any]) -> None:
    if not task.done():
        await asyncio.wait({task}, timeout=STOP_SECONDS)
    task.cancel()
