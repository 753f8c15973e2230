"""The calls through connections that this process has under way, and its open connections to their services."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from letterlock_hub.errors import TooManyCalls
from letterlock_hub.store import Store
from letterlock_service.runtime.call_results import Results

if TYPE_CHECKING:
    from aiohttp import ClientSession

MOST_OF_A_TASK = 256
MOST_OF_A_CONNECTION = 512
MOST_IN_ALL = 1024
MOST_BYTES_IN_MEMORY = 256 * 2**20


class Traffic:
    def __init__(self, store: Store) -> None:
        self.results = Results(store)
        self.sessions: dict[tuple[str, ...], ClientSession] = {}
        """By the private networks that they may reach, so that no call takes over a socket that it could not open."""
        self.screening = asyncio.Semaphore(2)
        """Large bodies that the gate is reading. More would wait in threads that others need."""
        self._taken = Counter[str]()

    @contextmanager
    def place(self, task_id: str, connection_id: str) -> Iterator[None]:
        with (
            self._share(task_id, 1, MOST_OF_A_TASK, f"This task has {MOST_OF_A_TASK} calls"),
            self._share(connection_id, 1, MOST_OF_A_CONNECTION, f"This connection has {MOST_OF_A_CONNECTION} calls"),
            self._share("calls", 1, MOST_IN_ALL, f"The hub has {MOST_IN_ALL} calls"),
        ):
            yield

    @contextmanager
    def memory(self, size: int) -> Iterator[None]:
        with self._share("bytes", size, MOST_BYTES_IN_MEMORY, "The hub has too many large calls"):
            yield

    async def close(self) -> None:
        await asyncio.gather(self.results.flush(), *(session.close() for session in self.sessions.values()))
        self.sessions.clear()

    @contextmanager
    def _share(self, of: str, amount: int, most: int, who_has: str) -> Iterator[None]:
        if self._taken[of] + amount > most:
            raise TooManyCalls(f"{who_has} under way. Repeat this one when some have ended.")
        self._taken[of] += amount
        try:
            yield
        finally:
            self._taken[of] -= amount
            if not self._taken[of]:
                del self._taken[of]
