"""Run a plain function in a thread that can be stopped, as Ctrl-C stops a program. Threads are used again."""

import asyncio
import ctypes
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from letterlock_client.endings import Suspended

IDLE_SECONDS = 10.0


class Stopped(BaseException):
    """Raised in a synchronous handler whose task is no longer its own. Let it pass, as with `KeyboardInterrupt`."""


class _Run:
    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._loop, self._guard = function, asyncio.get_running_loop(), threading.Lock()
        self._thread: int | None = None
        """Set while the function runs."""
        self.is_stopped = False
        self.ended = asyncio.Event()
        self.value: Any = None
        self.error: BaseException | None = None

    def perform(self) -> None:
        try:
            try:
                with self._guard:
                    self._thread = None if self.is_stopped else threading.get_ident()
                self.value = self._function() if self._thread else None
            finally:
                with self._guard:
                    self._thread = None
                    if self.is_stopped:
                        _raise_in(threading.get_ident(), None)  # One that has not struck yet is too late.
        except BaseException as error:
            passes = isinstance(error, Exception | Suspended)
            self.error = error if passes else RuntimeError(f"The handler raised {error!r}.")

    def report(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.ended.set)

    def stop(self) -> None:
        with self._guard:
            self.is_stopped = True
            if self._thread:
                _raise_in(self._thread, Stopped)


_idle: list[SimpleQueue[_Run]] = []
"""The inboxes of the threads that have nothing to do. Whoever takes one out decides what its thread does next."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # A child has none of its parent's threads.


async def stoppable(function: Callable[[], Any]) -> Any:
    """Cancelling this raises `Stopped` in the function, after any blocking call, and waits for its end."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="letterlock-handler", daemon=True).start()
    inbox.put(run := _Run(function))
    try:
        await run.ended.wait()
    except asyncio.CancelledError:
        run.stop()
        await run.ended.wait()
        raise
    if run.error is not None:
        raise run.error
    return run.value


def _serve(inbox: SimpleQueue[_Run]) -> None:
    while run := _next(inbox):
        run.perform()
        if run.is_stopped or run.error is not None:
            # What the thread keeps, such as a lock or a database's transaction, may be left in any state.
            run.report()
            return
        _idle.append(inbox)
        run.report()
        del run  # An idle thread must not keep a task's words.


def _next(inbox: SimpleQueue[_Run]) -> _Run | None:
    while True:
        with suppress(Empty):
            return inbox.get(timeout=IDLE_SECONDS)
        with suppress(ValueError):  # It was taken just now, so a run is on its way.
            _idle.remove(inbox)
            return None


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), error and ctypes.py_object(error))
