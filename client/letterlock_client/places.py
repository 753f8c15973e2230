"""How many tasks a worker holds: one for each place, and more only while its jobs prove quick."""

import asyncio
import time
from contextlib import suppress

from letterlock_client.models import Claim

SOON_SECONDS = 0.1
"""It claims ahead only what it expects to start within this time."""
LATE_SECONDS = 1.0
"""What has not started by then is handed back."""
MOST_AHEAD = 100
_WEIGHT_OF_THE_LATEST = 0.2


class Places:
    def __init__(self, concurrency: int, lease: float) -> None:
        self._concurrency, self._lease = concurrency, lease
        self._free = asyncio.Semaphore(concurrency)
        self._waiting: set[asyncio.Timeout] = set()
        self._quick_in_a_row = 0
        self._seconds_each = 0.0

    def room(self, held: int) -> int:
        """How many tasks to claim now. While enough are in line, it lets room gather for a larger batch."""
        room = self._concurrency + (ahead := self.ahead) - held
        return 0 if self._waiting and room < ahead / 2 else max(room, 0)

    async def take(self, claim: Claim, *, may_wait: bool) -> float | None:
        """Return the time at which the task got a place, or None if it should be handed back."""
        if not is_routine(claim):
            self.slow_down()
        if not self._free.locked():
            await self._free.acquire()
            return time.monotonic()
        if may_wait:
            with suppress(TimeoutError):
                # Nothing renews the lease meanwhile, and the time limit is running.
                async with asyncio.timeout(min(LATE_SECONDS, self._lease / 3, claim.task.time_limit / 10)) as limit:
                    self._waiting.add(limit)
                    try:
                        await self._free.acquire()
                    finally:
                        self._waiting.discard(limit)
                return time.monotonic()
        self.slow_down()
        return None

    def leave(self, claim: Claim, taken_at: float) -> None:
        seconds = min(time.monotonic() - taken_at, SOON_SECONDS)
        self._seconds_each += (seconds - self._seconds_each) * _WEIGHT_OF_THE_LATEST
        self._quick_in_a_row = self._quick_in_a_row + 1 if seconds < SOON_SECONDS and is_routine(claim) else 0
        self._free.release()

    def slow_down(self) -> None:
        """Claim nothing ahead until jobs have proved quick again."""
        self._quick_in_a_row = 0

    def turn_away(self) -> None:
        """End the wait of every task that is in line."""
        for limit in self._waiting:
            if not limit.expired():
                limit.reschedule(0)

    @property
    def ahead(self) -> int:
        """How many tasks it may hold beyond its places."""
        startable = self._concurrency * SOON_SECONDS / max(self._seconds_each, 1e-6)
        return min(int(startable), self._quick_in_a_row // 2, MOST_AHEAD)


def is_routine(claim: Claim) -> bool:
    """Nothing is claimed ahead around any other task.

    A message's sender may write again meanwhile. A job that has failed may have killed its worker, which costs every
    task that the worker holds an attempt, and a job that has only one would fail without having run. A job that can
    expire would start late.
    """
    task = claim.task
    return task.conversation is None and task.attempt == 1 and not claim.is_last_attempt and task.expires_at is None
