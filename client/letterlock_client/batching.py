"""Complete jobs together. A completion waits only while another call is under way, and never for long."""

import asyncio
import contextvars
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from letterlock_client import routes
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Batch, ItemOutcome
from letterlock_client.work import AsyncWork

GATHER_SECONDS = 0.05
MOST_AT_ONCE = 100
LARGEST_RESULT_BYTES = 4096

_Waiting = tuple[AsyncWork, Any, asyncio.Future[ItemOutcome | None]]


class Completions:
    def __init__(self, hub: AsyncConnection) -> None:
        self._hub = hub
        self._line: list[_Waiting] = []
        self._timer: asyncio.TimerHandle | None = None
        self._alone = 0
        self._batches: set[asyncio.Task[None]] = set()

    async def send(self, work: AsyncWork, result: Any) -> None:
        """As `work.complete`, with the same errors."""
        if work.task.conversation:  # The gate and the filters may take long over it.
            await work.complete(result)
            return
        is_busy = self._alone or self._batches
        if is_busy and len(to_json(result)) <= LARGEST_RESULT_BYTES and (outcome := await self._join(work, result)):
            if problem := outcome.error:
                fields = [(each.field, each.problem) for each in problem.errors]
                raise ApiError(problem.code, problem.detail, problem.status, fields)
            work._lease.task, work._lease.ended = outcome.task or work.task, True
            return
        self._alone += 1
        try:
            await work.complete(result)
        finally:
            self._alone -= 1
            self._flush()

    async def _join(self, work: AsyncWork, result: Any) -> ItemOutcome | None:
        """None means that it must be sent alone."""
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[ItemOutcome | None] = loop.create_future()
        self._line.append((work, result, outcome))
        if len(self._line) >= MOST_AT_ONCE:
            self._flush()
        elif self._timer is None:
            self._timer = loop.call_later(GATHER_SECONDS, self._flush)
        return await outcome

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        line, self._line, self._timer = [each for each in self._line if not each[2].done()], [], None
        if line:
            # In no one task's trace.
            self._batches.add(batch := asyncio.create_task(self._send_all(line), context=contextvars.Context()))
            batch.add_done_callback(self._sent)

    def _sent(self, batch: asyncio.Task[None]) -> None:
        self._batches.discard(batch)
        self._flush()

    async def _send_all(self, line: list[_Waiting]) -> None:
        outcomes: list[ItemOutcome] = []
        try:
            # If the whole call fails, each is repeated alone, which is safe and finds whose fault it was.
            with suppress(ApiError):
                if len(line) > 1:
                    items = [{"token": work.claim.token, "result": result} for work, result, _ in line]
                    answer = await self._hub.with_patience(0).call(routes.complete_tasks(items=items))
                    outcomes = Batch[ItemOutcome].model_validate(answer).items
        finally:
            for position, (_, _, outcome) in enumerate(line):
                if not outcome.done():
                    outcome.set_result(outcomes[position] if outcomes else None)
