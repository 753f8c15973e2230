"""Log one line when the database fails and one when it is back, however many loops and calls meet the fault."""

import asyncio
import time
from collections.abc import Callable

import structlog

from letterlock_hub.errors import Unavailable
from letterlock_hub.store import Store

log = structlog.get_logger(__name__)

LOOK_SECONDS = 1.0
QUIET_SECONDS = 3.0
"""Longer than a loop waits to try again, so that a fault which only some statements meet is still one outage."""


class Outage:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._began: float | None = None
        self._last_met = 0.0

    def note(self, error: BaseException) -> None:
        self._last_met = self._clock()
        if self._began is None:
            self._began = self._last_met
            log.error("database.unavailable", exc_info=error)

    def is_over(self) -> bool:
        return self._began is None

    async def watch(self, store: Store) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self.look(store)

    async def look(self, store: Store) -> None:
        """Quiet alone proves nothing, since a frozen database takes long to fail."""
        if self._is_dying_down():
            await store.write(lambda tx: tx.now)
        if self._began is not None and self._is_dying_down():
            log.info("database.available", seconds=round(self._last_met - self._began))
            self._began = None

    def _is_dying_down(self) -> bool:
        return self._began is not None and self._clock() - self._last_met >= QUIET_SECONDS


outage = Outage()
"""A process has one database and one log."""


def is_outage(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_outage, error.exceptions))
    return isinstance(error, Unavailable) and error.detail == error.advice  # Any other names a cause of its own.
