"""A worker's claims. One that is under way at a stop is heard out, since its answer may hold a task."""

import asyncio
import logging
import uuid
from contextlib import suppress
from typing import Any

from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Batch, Claim
from letterlock_client.work import AsyncWork

log = logging.getLogger("letterlock_client")

MOST_AT_ONCE = 200
LAST_ANSWER_SECONDS = 4.0
ASK_AGAIN_SECONDS = 0.1

_Claims = Batch[Claim]


class Claimer:
    def __init__(self, hub: AsyncConnection, closing: asyncio.Event, terms: dict[str, Any]) -> None:
        self._hub, self._closing, self._poll = hub, closing, uuid.uuid4().hex
        self._terms: dict[str, Any] = terms | {"poll": self._poll}
        self._is_plentiful = False
        self.has_caught_up = False
        """The last claim took all that was ready."""

    async def next(self, room: int, wait: float, titles: list[str] | None) -> list[AsyncWork]:
        """At most `room` tasks. It asks for several only if the last claim got several, or all that it asked for."""
        limit = min(room, MOST_AT_ONCE) if self._is_plentiful else 1
        asking = asyncio.create_task(self._ask(limit, wait, titles))
        try:
            await until(self._closing, asking)
            if not asking.done():
                await self._end_poll(asking)
            found = asking.result() if asking.done() else []
        finally:
            asking.cancel()
        self._is_plentiful, self.has_caught_up = len(found) >= min(limit, 2), len(found) < limit
        return [AsyncWork(self._hub, each, self._terms["lease"]) for each in found]

    async def _ask(self, limit: int, wait: float, titles: list[str] | None) -> list[Claim]:
        terms = self._terms | given(wait=wait, titles=titles)
        try:
            if limit > 1:
                return (await self._hub.ask(_Claims, routes.claim_tasks(limit=limit, **terms), wait=wait)).items
            found = await self._hub.poll(Claim, routes.claim_task(**terms), wait=wait)
        except ApiError as error:
            if error.status != 500:
                raise
            log.warning("%s", error)
            await asyncio.sleep(1)
            return []
        return [found] if found else []

    async def _end_poll(self, asking: asyncio.Task[Any]) -> None:
        """The request is repeated, since it may overtake the claim, or reach another node."""
        hub = self._hub.with_patience(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_ANSWER_SECONDS):
                is_there = True
                while is_there and not asking.done():
                    try:
                        await hub.call(routes.end_poll(self._poll))
                    except ApiError as error:
                        is_there = error.code != "unreachable"
                    await asyncio.wait({asking}, timeout=ASK_AGAIN_SECONDS)


async def until(event: asyncio.Event, *tasks: asyncio.Task[Any]) -> None:
    """Wait until the event is set, or one of the tasks is done."""
    happened = asyncio.create_task(event.wait())
    try:
        await asyncio.wait({happened, *tasks}, return_when=asyncio.FIRST_COMPLETED)
    finally:
        happened.cancel()
