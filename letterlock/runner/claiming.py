"""A worker that adds the runner's checks to each claim, and makes an attempt at each task."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from letterlock.runner.attempt import Attempt
from letterlock.runner.setup import Setup
from letterlock_client import routes
from letterlock_client.errors import ApiError
from letterlock_client.models import Task
from letterlock_client.redaction import storable
from letterlock_client.work import AsyncWork
from letterlock_client.worker import Worker

REPORT_SECONDS = 15.0
LEAVING_SECONDS = 2.0


class Runner(Worker):
    def __init__(
        self,
        setup: Setup,
        ended: Callable[[Task, list[dict[str, Any]]], None],
        *,
        concurrency: int,
        lease: float,
        drain: float,
        titles: Sequence[str],
    ) -> None:
        """`ended` gets each task, and those of its actions and calls that are held."""
        super().__init__(
            None if titles else self._work_on,
            concurrency=concurrency,
            lease=lease,
            drain=drain,
            requires=setup.requires,
            secrets=[storable(secret) for secret in setup.environment.secrets],
            instructions=setup.instructions,
        )
        for title in set(titles):
            self.task(title)(self._work_on)
        self._setup, self._report = setup, ended
        self.has_claimed = False

    async def _undo(self, work: AsyncWork) -> None:
        await self._work_on(work)

    async def _work_on(self, work: AsyncWork) -> None:
        await Attempt(self._setup, work, self._stopping.is_set).make()

    async def _attempt(self, work: AsyncWork, leave_place: Callable[[], None]) -> None:
        """The task is reported however the attempt ends, unless the hub is away."""
        self.has_claimed = True
        await super()._attempt(work, leave_place)
        task, held = None, []
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(LEAVING_SECONDS if self._closing.is_set() else REPORT_SECONDS):
                if work.task.state == "running":  # A command may have ended the lease, with its token.
                    task = Task.model_validate(await work._agent.call(routes.task(work.task.id)))
                else:
                    task = work.task
                held = (await work._agent.call(routes.actions(task=task.id, state="held")))["items"]
                if work.claim.connections:
                    held += (await work._agent.call(routes.calls(task=task.id, state="held")))["items"]
        if task:
            self._report(task, held)
