"""Hand work to threads, and its outcome back. The standard executor, wrapped for a loop, costs twice as much."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from letterlock_hub.errors import Unavailable

AnyFuture = Future[Any] | asyncio.Future[Any]
Outcome = tuple[Any, BaseException | None]


class Pool:
    """A thread is started only when all the others are busy."""

    def __init__(self, size: int, name: str) -> None:
        self._size, self._name = size, name
        self._jobs: queue.SimpleQueue[tuple[AnyFuture, Callable[..., Any], tuple[Any, ...]] | None]
        self._jobs = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._lock, self._unfinished, self._closed = threading.Lock(), 0, False

    def submit(self, future: AnyFuture, function: Callable[..., Any], *arguments: Any) -> None:
        with self._lock:
            if self._closed:
                raise Unavailable()
            if len(self._threads) <= min(self._unfinished, self._size - 1):
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                thread.start()
                self._threads.append(thread)
            self._unfinished += 1
            self._jobs.put((future, function, arguments))

    def close(self) -> None:
        """Finish what was submitted."""
        with self._lock:
            self._closed = True
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            self._do(*job)
            del job  # It may hold a large mail, and the next job may be long in coming.

    def _do(self, future: AnyFuture, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        outcome: Outcome
        try:
            outcome = function(*arguments) if may_begin(future) else None, None
        except BaseException as error:
            outcome = None, error
        with self._lock:
            self._unfinished -= 1
        answer([future], [outcome])
        del future, outcome  # An error refers to this frame, and would otherwise wait for the collector.


def may_begin(future: AnyFuture) -> bool:
    return future.set_running_or_notify_cancel() if isinstance(future, Future) else not future.cancelled()


def answer(futures: Sequence[AnyFuture], outcomes: Sequence[Outcome]) -> None:
    """Hand outcomes back to their callers, with one turn of each caller's loop."""
    by_loop = defaultdict[asyncio.AbstractEventLoop | None, list[tuple[AnyFuture, Outcome]]](list)
    for future, outcome in zip(futures, outcomes, strict=True):
        by_loop[None if isinstance(future, Future) else future.get_loop()].append((future, outcome))
    for loop, answers in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_settle, answers) if loop else _settle(answers)


def _settle(answers: list[tuple[AnyFuture, Outcome]]) -> None:
    for future, (result, refusal) in answers:
        if future.cancelled():
            continue
        if isinstance(refusal, StopIteration):  # A future refuses it, and the rest of the group would wait for good.
            future.set_exception(error := RuntimeError("A rule raised StopIteration."))
            error.__cause__ = refusal
        else:
            future.set_result(result) if refusal is None else future.set_exception(refusal)
