"""Tell waiting coroutines that a transaction they care about has committed."""

import asyncio
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class Waiter:
    """Remembers a notification until it is waited for, so that none is lost between a look and a wait."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._notified = asyncio.Event()
        self.wants: Hashable = None
        """In a line, it stands only behind those that want the same."""

    def notify(self) -> None:
        """May be called from any thread."""
        self._loop.call_soon_threadsafe(self._notified.set)

    async def wait(self, timeout: float | None) -> None:
        timer = None if timeout is None else self._loop.call_later(timeout, self._notified.set)
        try:
            await self._notified.wait()
        finally:
            if timer:
                timer.cancel()
        self._notified.clear()


Piggyback = tuple[Callable[..., Any], asyncio.Future[Any]]
"""Work that joins the commit that wakes its topic, as a claim joins the commit of its task. And its result."""


def _firsts(line: dict[Waiter, Piggyback | None]) -> dict[Hashable, Waiter]:
    return {waiter.wants: waiter for waiter in reversed(line)}


class Wakeups:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiters: dict[str, set[Waiter]] = {}
        self._lines: dict[str, dict[Waiter, Piggyback | None]] = {}
        self._callbacks: dict[str, list[Callable[[], None]]] = {}
        self.relay: Callable[[Collection[str]], None] | None = None
        """Tells the other nodes. It is called from any thread."""

    def call_on(self, topic: str, callback: Callable[[], None]) -> None:
        """For a cache. The callback runs in any thread, and before a commit of this process is answered."""
        with self._lock:
            self._callbacks.setdefault(topic, []).append(callback)

    @contextmanager
    def listen(self, *topics: str) -> Iterator[Waiter]:
        waiter = Waiter()
        with self._lock:
            for topic in topics:
                self._waiters.setdefault(topic, set()).add(waiter)
        try:
            yield waiter
        finally:
            with self._lock:
                for topic in topics:
                    self._waiters[topic].discard(waiter)
                    if not self._waiters[topic]:
                        del self._waiters[topic]

    @contextmanager
    def in_line(self, topic: str, waiter: Waiter, wants: Hashable = None) -> Iterator[None]:
        """For a topic that only one waiter can act on. The first in line is notified, and the next when it leaves."""
        waiter.wants = wants
        with self._lock:
            self._lines.setdefault(topic, {})[waiter] = None
        try:
            yield
        finally:
            with self._lock:
                line = self._lines[topic]
                was_first = _firsts(line)[wants] is waiter
                del line[waiter]
                if not line:
                    del self._lines[topic]
                elif was_first and (successor := _firsts(line).get(wants)):
                    successor.notify()

    def set_piggyback(self, topic: str, waiter: Waiter, piggyback: Piggyback | None) -> Piggyback | None:
        """For a waiter that is in line. Return the one that it replaces, unless a transaction has taken that."""
        with self._lock:
            former, self._lines[topic][waiter] = self._lines[topic][waiter], piggyback
            return former

    def take_piggybacks(self, topics: Iterable[str]) -> list[Piggyback]:
        """Take the piggyback of the first in each topic's line. The caller must give each its result."""
        piggybacks = []
        with self._lock:
            for line in filter(None, map(self._lines.get, topics)):
                for first in _firsts(line).values():
                    if piggyback := line[first]:
                        piggybacks.append(piggyback)
                        line[first] = None
        return piggybacks

    def committed(self, topics: Collection[str]) -> None:
        self.publish(topics)
        if topics and (relay := self.relay):
            relay(topics)

    def notify_all(self) -> None:
        """For when word from other nodes may have been lost."""
        with self._lock:
            topics = [*self._waiters, *self._lines, *self._callbacks]
        self.publish(topics)

    def publish(self, topics: Iterable[str]) -> None:
        """In this process only."""
        with self._lock:
            waiters: set[Waiter] = set()
            for topic in topics:
                for callback in self._callbacks.get(topic, ()):
                    callback()
                waiters.update(self._waiters.get(topic, ()), _firsts(self._lines.get(topic, {})).values())
            for waiter in waiters:
                waiter.notify()
