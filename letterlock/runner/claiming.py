"""A worker that adds the runner's checks to each claim, and makes an attempt at each task."""

from collections.abc import Callable
from contextlib import suppress

from letterlock.runner.attempt import Attempt
from letterlock.runner.setup import Setup
from letterlock_client.client import AsyncClient
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Task
from letterlock_client.work import AsyncWork
from letterlock_client.worker import Worker


class Runner(Worker):
    _agent: AsyncConnection

    def __init__(
        self, setup: Setup, ended: Callable[[Task, list[str]], None], *, concurrency: int, lease: float
    ) -> None:
        """`ended` gets each task, and the ids of its replies that are held."""
        super().__init__(self._work_on, concurrency=concurrency, lease=lease, requires=setup.requires)
        self._setup, self._report = setup, ended
        self.has_claimed = False

    async def _next(self, client: AsyncClient, wait: float) -> AsyncWork | None:
        self._agent = client._hub
        return await super()._next(client, wait)

    async def _undo(self, work: AsyncWork) -> None:
        await self._work_on(work)

    async def _work_on(self, work: AsyncWork) -> None:
        self.has_claimed = True
        await Attempt(self._setup, self._agent, work).make()
        task = await work._ended_as()
        held: list[str] = []
        with suppress(ApiError):  # The task has ended, and is reported either way.
            held = [each["id"] for each in (await self._agent.get("/outbox", task=task.id, state="held"))["items"]]
        self._report(task, held)
