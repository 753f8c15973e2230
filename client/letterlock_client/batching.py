"""Send calls that are made at the same moment as one request. Each keeps its own outcome, and a lone call goes at once.

A batch is tried once. If it fails as a whole, each of its calls goes on alone, with its own patience and its own error.
So a call must be safe to repeat.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any

from letterlock_client import routes
from letterlock_client.connection import AsyncConnection, encoded
from letterlock_client.errors import ApiError
from letterlock_client.models import Batch, ItemOutcome, Task

GATHER_SECONDS = 0.02
"""The longest that a call waits for others."""
MOST_AT_ONCE = 200
LARGEST_ITEM_BYTES = 64 * 1024
FULL_BYTES = 256 * 1024
"""With one more item, a body is still well below what the hub or a proxy takes."""

_Outcomes = Batch[ItemOutcome]
_Outcome = ItemOutcome | ApiError | None
"""None means that the call must go alone."""


class Batcher:
    def __init__(self, hub: AsyncConnection, route: routes.Route, *, abreast: int, **fields: Any) -> None:
        """While `abreast` requests are under way, further calls gather. `fields` go beside the `items`."""
        self._hub, self._patience, self._path, self._abreast = hub.with_patience(0), hub.patience, route.path, abreast
        self._opening = encoded(fields | {"items": []}).removesuffix(b"]}")
        self._loop: asyncio.AbstractEventLoop | None = None
        self._line: list[tuple[bytes, asyncio.Future[_Outcome]]] = []
        self._bytes = self._under_way = 0
        self._soon: asyncio.Handle | None = None
        self._later: asyncio.Handle | None = None
        self._sending: set[asyncio.Task[None]] = set()

    async def send(
        self, item: dict[str, Any], alone: Callable[[], Awaitable[Task]], *, is_followed: bool = False
    ) -> Task | None:
        """Return the item's task, if the hub shows it. A cancelled call is not sent, unless it has left.

        One that `is_followed` waits for the next.
        """
        content = encoded(item)
        if len(content) > LARGEST_ITEM_BYTES or not self._takes(asyncio.get_running_loop()):
            return await alone()
        outcome = await self._join(content, is_followed=is_followed)
        if isinstance(outcome, ItemOutcome):
            if (problem := outcome.error) is None:
                return outcome.task
            fields = [(each.field, each.problem) for each in problem.errors]
            outcome = ApiError(problem.code, problem.detail, problem.status, fields)
        if outcome and not (outcome.is_transient and self._patience):
            raise outcome
        self._under_way += 1
        try:
            return await alone()
        finally:
            self._arrived()

    def _takes(self, loop: asyncio.AbstractEventLoop) -> bool:
        """The line belongs to one event loop, and a client may outlive that."""
        if self._loop is None or (self._loop is not loop and self._loop.is_closed()):
            self._loop, self._line, self._bytes, self._under_way = loop, [], 0, 0
            self._soon = self._later = None
        return self._loop is loop

    def _join(self, content: bytes, *, is_followed: bool) -> asyncio.Future[_Outcome]:
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[_Outcome] = loop.create_future()
        self._line.append((content, outcome))
        self._bytes += len(content)
        if len(self._line) >= MOST_AT_ONCE or self._bytes >= FULL_BYTES:
            self._depart()
        elif is_followed or self._under_way >= self._abreast:
            self._later = self._later or loop.call_later(GATHER_SECONDS, self._depart)
        else:
            self._soon = self._soon or loop.call_soon(self._depart)
        return outcome

    def _depart(self) -> None:
        for planned in filter(None, (self._soon, self._later)):
            planned.cancel()
        line = [each for each in self._line if not each[1].done()]
        self._line, self._bytes, self._soon, self._later = [], 0, None, None
        if len(line) == 1:
            line[0][1].set_result(None)
        elif line:
            self._under_way += 1
            # In no one call's trace.
            self._sending.add(sending := asyncio.create_task(self._send_all(line), context=contextvars.Context()))
            sending.add_done_callback(self._sending.discard)

    def _arrived(self) -> None:
        self._under_way -= 1
        if self._line and self._under_way < self._abreast:
            self._depart()

    async def _send_all(self, line: list[tuple[bytes, asyncio.Future[_Outcome]]]) -> None:
        outcomes: list[_Outcome] = []
        try:
            body = self._opening + b",".join(content for content, _ in line) + b"]}"
            outcomes += (await self._hub.post_encoded(_Outcomes, self._path, body)).items
        except ApiError as error:
            if error.is_transient:
                outcomes += [ApiError(error.code, error.detail, error.status) for _ in line]
        except (RuntimeError, ValueError):  # The client is closed, or the answer is odd. Each will hear of it alone.
            pass
        finally:
            for position, (_, outcome) in enumerate(line):
                if not outcome.done():
                    outcome.set_result(outcomes[position] if len(outcomes) == len(line) else None)
            self._arrived()
