"""Keep a lease alive, and notice when it is not."""

import asyncio
import time
from typing import Any

from letterlock_client.connection import AsyncConnection, route
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim, Heartbeat, Task


class Lease:
    def __init__(self, agent: AsyncConnection, claim: Claim, seconds: float) -> None:
        self.hub = agent.using(claim.token)
        self.task = claim.task
        self.newer = claim.newer
        self.ended = False
        """Its holder ended it: this program, or one that was given its token."""
        self._seconds = seconds
        self._deadline = time.monotonic() + claim.task.time_limit
        self._dies_at = min(time.monotonic() + seconds, self._deadline)

    def path(self, *verb: str) -> str:
        return route("tasks", self.task.id, *verb)

    async def end(self, verb: str, body: dict[str, Any]) -> Task:
        self.task = Task.model_validate(await self.hub.post(self.path(verb), body))
        self.ended = True
        return self.task

    async def renew(self) -> None:
        """Raises `lease_lost`, unless its holder ended it."""
        asked_at = time.monotonic()
        try:
            self.newer = Heartbeat.model_validate(await self.hub.post(self.path("heartbeat"))).newer
        except ApiError as error:
            if error.code != "lease_lost" or not (await self.hub.get("/me"))["ended_by"]:
                raise
            self.ended = True
        self._dies_at = min(asked_at + self._seconds, self._deadline)

    async def keep(self) -> None:
        """Return only if it is lost. A hub that stays away past its end may give the task to another."""
        try:
            while not self.ended:
                async with asyncio.timeout(self._dies_at - time.monotonic()):
                    await asyncio.sleep(self._seconds / 3)
                    await self._renew_despite_faults()
        except (TimeoutError, ApiError):
            if not self.ended:
                return
        await asyncio.Event().wait()

    async def _renew_despite_faults(self) -> None:
        try:
            if not self.ended:
                await self.renew()
        except ApiError as error:
            if error.status is not None and error.status < 500:
                raise
