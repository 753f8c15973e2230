"""Keep a lease alive, hear what its task's senders write meanwhile, and notice when it is lost."""

import asyncio
import time
from random import random
from typing import Any

from pydantic import ValidationError

from letterlock_client import routes
from letterlock_client.backoff import backoff
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim, FilePreview, Heartbeat, Message, Page, Task
from letterlock_client.via import Clients

POLL_SECONDS = 25.0
POLL_GAP_SECONDS = 0.5
"""Before each poll, so that a quick task makes none, and answers that come at once cannot make a busy loop."""
LONGEST_GAP_SECONDS = 30.0
MOST_KNOWN = 200


class Lease:
    def __init__(self, agent: AsyncConnection, claim: Claim, seconds: float) -> None:
        self.hub = agent.using(claim.token)
        self.task = claim.task
        self.newer = claim.newer
        self.ended = False
        """Its holder ended it: this program, or one that was given its token."""
        self.refusal: ApiError | None = None
        """A `newer_message` that no reply has followed. While there is one, failing costs no attempt."""
        self.clients = Clients()
        self._seconds = seconds
        self._deadline = time.monotonic() + claim.task.time_limit
        self._dies_at = min(time.monotonic() + seconds, self._deadline)
        self._updates = 0
        self.unattended = min(POLL_GAP_SECONDS, seconds / 3)
        """The seconds after which `keep` must be called."""

    async def end(self, route: routes.Route, /, **fields: Any) -> Task:
        self.task = await self.hub.ask(Task, route(self.task.id, **fields))
        self.ended = True
        await self.clients.close()
        return self.task

    async def reread(self) -> Claim:
        claim = await self.hub.ask(Claim, routes.claim(self.task.id))
        self.newer, self._updates = claim.newer, self._updates + 1
        return claim

    async def files(self, wait: float) -> list[FilePreview]:
        """It returns in time for the next heartbeat."""
        wait = min(wait, POLL_SECONDS, self._seconds / 3)
        return (await self.hub.ask(Claim, routes.claim(self.task.id, wait=wait))).files

    async def renew(self) -> None:
        """Raises `lease_lost`, unless its holder ended it."""
        asked_at, updates = time.monotonic(), self._updates
        try:
            self._hear((await self.hub.ask(Heartbeat, routes.heartbeat(self.task.id))).newer, updates)
        except ApiError as error:
            if error.code != "lease_lost" or not (await self.hub.call(routes.me()))["ended_by"]:
                raise
            self.ended = True
        self._dies_at = min(asked_at + self._seconds, self._deadline)

    async def keep(self, handling: asyncio.Future[Any]) -> None:
        """Return only if it is lost. A hub that stays away past its end may give the task to another.

        Once `handling` is done, nobody is left to tell of a message or to stop, so no poll is opened.
        """
        try:
            async with asyncio.TaskGroup() as both:
                both.create_task(self._renew_in_time())
                both.create_task(self._listen(handling))
        except* (TimeoutError, ApiError):
            pass
        if self.ended:
            await asyncio.Event().wait()

    async def _renew_in_time(self) -> None:
        pause = self._seconds / 3 - self.unattended
        while not self.ended:
            async with asyncio.timeout(self._dies_at - time.monotonic()):
                await asyncio.sleep(pause)
                await self._renew_despite_faults()
            pause = self._seconds / 3

    async def _listen(self, handling: asyncio.Future[Any]) -> None:
        failures = 0
        await asyncio.sleep(POLL_GAP_SECONDS - self.unattended)
        while not (self.ended or handling.done()):
            known, updates = [message.id for message in self.newer[:MOST_KNOWN]], self._updates
            try:
                answer = await self.hub.call(routes.newer(self.task.id, wait=POLL_SECONDS, known=known))
                self._hear(Page[Message].model_validate(answer).items, updates)
                failures = 0
            except (ApiError, ValidationError) as error:
                # Only a heartbeat decides that the lease is lost.
                if isinstance(error, ApiError) and error.code in ("lease_lost", "unauthenticated"):
                    await self._renew_despite_faults()
                failures += 1
            await asyncio.sleep(backoff(failures + 1, POLL_GAP_SECONDS, LONGEST_GAP_SECONDS, random()))

    def _hear(self, newer: list[Message], updates: int) -> None:
        """An answer that another has overtaken may list what has joined the task since. The next poll asks again."""
        if updates == self._updates and newer != self.newer:
            self.newer, self._updates = newer, updates + 1

    async def _renew_despite_faults(self) -> None:
        try:
            if not self.ended:
                await self.renew()
        except ApiError as error:
            if error.status is not None and error.status < 500:
                raise
