"""How many tasks a worker holds: one for each place, and more only while its jobs prove quick."""

import asyncio
import time

from letterlock_client.models import Claim

SOON_SECONDS = 0.1
"""It claims ahead only what it expects to start within this time."""
LATE_SECONDS = 1.0
"""What has not started by then is handed back."""
MOST_AHEAD = 100
_WEIGHT_OF_THE_LATEST = 0.2


class Place:
    def __init__(self, places: "Places", *, is_routine: bool) -> None:
        self._places: Places | None = places
        self._is_routine, self._taken_at = is_routine, time.monotonic()

    def leave(self) -> None:
        """Only the first call counts."""
        if places := self._places:
            self._places = None
            places._vacate(time.monotonic() - self._taken_at, is_routine=self._is_routine)


class Places:
    def __init__(self, concurrency: int, lease: float) -> None:
        self._concurrency, self._lease, self._free = concurrency, lease, concurrency
        self._line: dict[asyncio.Future[bool], asyncio.TimerHandle] = {}
        """Those that wait for a place, oldest first. Each is told whether it got one."""
        self._quick_in_a_row = 0
        self._seconds_each = 0.0

    def room(self, held: int) -> int:
        """How many tasks to claim now. While enough are in line, it lets room gather for a larger batch."""
        room = self._concurrency + (ahead := self.ahead) - held
        return 0 if self._line and room < ahead / 2 else max(room, 0)

    async def take(self, claim: Claim, *, may_wait: bool) -> Place | None:
        """None means that the task should be handed back."""
        if not (routine := is_routine(claim)):
            self.slow_down()
        if self._free:
            self._free -= 1
        elif not (may_wait and await self._queue(claim)):
            self.slow_down()
            return None
        return Place(self, is_routine=routine)

    def slow_down(self) -> None:
        """Claim nothing ahead until jobs have proved quick again."""
        self._quick_in_a_row = 0

    def turn_away(self) -> None:
        """End the wait of every task that is in line."""
        for turn in list(self._line):
            self._tell(turn, False)

    def _queue(self, claim: Claim) -> asyncio.Future[bool]:
        # Nothing renews the lease meanwhile, and the time limit is running.
        seconds, loop = min(LATE_SECONDS, self._lease / 3, claim.task.time_limit / 10), asyncio.get_running_loop()
        turn: asyncio.Future[bool] = loop.create_future()
        self._line[turn] = loop.call_later(seconds, self._tell, turn, False)
        return turn

    def _tell(self, turn: asyncio.Future[bool], has_a_place: bool) -> None:
        self._line.pop(turn).cancel()
        if not turn.cancelled():
            turn.set_result(has_a_place)

    def _vacate(self, seconds: float, *, is_routine: bool) -> None:
        self._seconds_each += (min(seconds, SOON_SECONDS) - self._seconds_each) * _WEIGHT_OF_THE_LATEST
        self._quick_in_a_row = self._quick_in_a_row + 1 if seconds < SOON_SECONDS and is_routine else 0
        if self._line:
            self._tell(next(iter(self._line)), True)
        else:
            self._free += 1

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
