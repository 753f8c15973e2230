"""A worker that adds the runner's checks to each claim, and makes an attempt at each task."""

from collections.abc import Sequence
from typing import Any

from letterlock.runner.attempt import Attempt
from letterlock.runner.fleet import Ended, Member
from letterlock.runner.setup import Setup
from letterlock_client.redaction import storable
from letterlock_client.work import AsyncWork


class Runner(Member):
    def __init__(self, setup: Setup, ended: Ended, titles: Sequence[str], **options: Any) -> None:
        """`options` are a `Worker`'s."""
        secrets = [storable(secret) for secret in setup.environment.secrets]
        super().__init__(
            ended, titles, requires=setup.requires, secrets=secrets, instructions=setup.instructions, **options
        )
        self._setup = setup

    async def _undo(self, work: AsyncWork) -> None:
        await self._work_on(work)

    async def _work_on(self, work: AsyncWork) -> None:
        await Attempt(self._setup, work, self._stopping.is_set).make()
