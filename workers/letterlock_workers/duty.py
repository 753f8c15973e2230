"""Which worker acts on a wake-up. If all did, each would ask the database, and they would race for the same sends.

The workers hear each other through Redis, and the first by name is on duty. That is only a saving: the database decides
who sends, so it does no harm if two are on duty, as all are without Redis.
"""

import time
from collections.abc import Callable, Collection

from letterlock_hub.store.wakeups import Wakeups

CHANGED = "duty"
"""The topic that is woken, in this process only, when `is_mine` or `is_shared` changes."""
AVAILABLE, OVERLOADED = "available", "overloaded"
SILENCE_SECONDS = 2.5
LOAD_SECONDS = 1.0
MOST_LOAD = 0.8
"""Of one core, which is about all that a process can use."""
SHARE_SECONDS = 30.0
FORGET_SECONDS = 900.0
"""By then the database has given up on a silent node."""


class Duty:
    def __init__(
        self,
        wakeups: Wakeups,
        node: str,
        clock: Callable[[], float] = time.monotonic,
        cpu_clock: Callable[[], float] = time.process_time,
        has_database: Callable[[], bool] = lambda: True,
    ) -> None:
        self._wakeups, self._node, self._clock, self._cpu_clock = wakeups, node, clock, cpu_clock
        self._has_database = has_database
        self._heard_at: dict[str, float] = {}
        """The other workers."""
        self.silent: frozenset[str] = frozenset()
        """Those that are no longer heard, and may have died or frozen with sends in flight."""
        self._sample, self._load, self._shared_until = (clock(), cpu_clock()), 0.0, 0.0
        self.is_available = False
        """Whether this node is a worker, and is not stopping."""
        self.is_mine = True
        self.is_shared = False
        """Whether the worker on duty hands its sends to all, since it cannot keep up alone."""

    def signs(self) -> list[str]:
        """What this node says of itself in each message."""
        if not (self.is_available and self._has_database()):
            return []
        began, cpu = self._sample
        if (seconds := self._clock() - began) >= LOAD_SECONDS:
            self._sample = self._clock(), self._cpu_clock()
            self._load = (self._sample[1] - cpu) / seconds
        return [AVAILABLE, OVERLOADED] if self.is_mine and self._load >= MOST_LOAD else [AVAILABLE]

    def hear(self, node: str, words: Collection[str]) -> None:
        """A node hears its own messages too, so this runs even when all the others have died."""
        now = self._clock()
        self._heard_at = {other: at for other, at in self._heard_at.items() if now - at < FORGET_SECONDS}
        self._heard_at.pop(node, None)
        if AVAILABLE in words and node != self._node:
            self._heard_at[node] = now
        if OVERLOADED in words:
            self._shared_until = now + SHARE_SECONDS
        self._decide()

    def hear_nobody(self) -> None:
        self._heard_at = {}
        self._decide()

    def _decide(self) -> None:
        before = self.is_mine, self.is_shared
        now = self._clock()
        heard = {other for other, at in self._heard_at.items() if now - at < SILENCE_SECONDS}
        self.silent = frozenset(self._heard_at.keys() - heard)
        self.is_mine = all(self._node < other for other in heard)
        self.is_shared = bool(heard) and now < self._shared_until
        if (self.is_mine, self.is_shared) != before:
            self._wakeups.publish([CHANGED])
