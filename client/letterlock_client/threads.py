"""Run a plain function in a thread that can be stopped, as Ctrl-C stops a program."""

import asyncio
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from letterlock_client.endings import Suspended


class Stopped(BaseException):
    """Raised in a synchronous handler whose task is no longer its own. Let it pass, as with `KeyboardInterrupt`."""


async def stoppable(function: Callable[[], Any]) -> Any:
    """Cancelling this raises `Stopped` in the function, after any blocking call, and waits for its end."""
    outcome: Future[Any] = Future()
    guard = threading.Lock()
    is_running = False

    def run() -> None:
        nonlocal is_running
        try:
            try:
                with guard:
                    is_running = outcome.set_running_or_notify_cancel()
                value = function() if is_running else None
            finally:
                with guard:
                    is_running = False
                    _raise_in(thread, None)  # One that has not struck yet is too late.
        except BaseException as error:
            passes = isinstance(error, Exception | Suspended)
            outcome.set_exception(error if passes else RuntimeError(f"The handler raised {error!r}."))
        else:
            if not outcome.cancelled():
                outcome.set_result(value)

    thread = threading.Thread(target=run, name="letterlock-handler", daemon=True)
    thread.start()
    ended = asyncio.wrap_future(outcome)
    try:
        return await asyncio.shield(ended)
    except asyncio.CancelledError:
        with guard:
            if not outcome.cancel() and is_running:
                _raise_in(thread, Stopped)
        with suppress(Exception, Suspended):
            await ended
        raise


def _raise_in(thread: threading.Thread, error: type[BaseException] | None) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), error and ctypes.py_object(error))
