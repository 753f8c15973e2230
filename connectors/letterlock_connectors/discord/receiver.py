"""Receive a bot's events, one at a time and in order.

Discord takes no acknowledgement, so the session's place is committed behind its events. A receiver that starts again,
as after a failed commit, resumes from there. If Discord has forgotten the session, the history is read before any
live event is, so no cursor passes what is missing.
"""

import asyncio
import time
from datetime import UTC, datetime

from discord.http import Route

from letterlock_connectors.contract import ChannelFault, Credentials, Sink
from letterlock_connectors.discord import faults, logins
from letterlock_connectors.discord.catch_up import CatchUp
from letterlock_connectors.discord.clicks import Clicks
from letterlock_connectors.discord.directory import Directory
from letterlock_connectors.discord.gateway import MESSAGE_EVENTS, PULSE, Event, Gateway
from letterlock_connectors.discord.intake import Intake
from letterlock_connectors.discord.progress import Progress
from letterlock_connectors.discord.reading import Reader
from letterlock_connectors.discord.rest import Rejected, Rest, Unanswered, opened
from letterlock_connectors.discord.settings import DiscordSettings

QUICK_SECONDS = 60.0
"""A new channel that listens within this time reports no gap."""
_PULSE_SECONDS = 15.0
_BACKLOG = 1000


class DiscordReceiver:
    def __init__(self, settings: DiscordSettings, credentials: Credentials, sink: Sink) -> None:
        self._settings, self._credentials, self._sink = settings, credentials, sink
        self._events: asyncio.Queue[Event] = asyncio.Queue(_BACKLOG)
        self._pulsed = time.monotonic()

    async def run(self) -> None:
        try:
            # A client knows only its latest request's rate limit, so clicks have their own.
            async with (
                opened(self._settings.api_url, self._credentials) as rest,
                opened(self._settings.api_url, self._credentials) as for_clicks,
            ):
                await self._receive(rest, for_clicks)
        except (Rejected, Unanswered) as error:
            raise faults.of_call(error) from None

    async def _receive(self, rest: Rest, for_clicks: Rest) -> None:
        settings, sink, directory = self._settings, self._sink, Directory(rest)
        me = await rest.whoami()
        identity = [str(me["id"]), settings.api_url, settings.gateway_url or ""]
        # A session keeps the intents with which it began.
        progress = await Progress.load(sink, identity if settings.message_content else [*identity, "without content"])
        reader = Reader(directory, me, settings)
        intake, clicks = Intake(sink, reader, progress), Clicks(for_clicks, reader, sink)
        catch_up = CatchUp(sink, directory, progress, intake, self._pulse)

        async def log_in() -> str:
            offer = await rest.request(Route("GET", "/gateway/bot"))
            await logins.spend(sink, offer["session_start_limit"])
            return settings.gateway_url or str(offer["url"])

        gateway = Gateway(rest, log_in, self._events, clicks, message_content=settings.message_content)
        tasks = [
            asyncio.create_task(gateway.run(progress.session)),
            asyncio.create_task(self._work(progress, intake, catch_up)),
            asyncio.create_task(clicks.run()),
        ]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _work(self, progress: Progress, intake: Intake, catch_up: CatchUp) -> None:
        while True:
            event = await self._events.get()
            if event.name == "READY":
                if progress.has_listened or event.at - progress.heard > QUICK_SECONDS:
                    await self._sink.gap(_unheard(progress.heard, event.at))
                await progress.began(event.session)
            if progress.is_behind:
                await catch_up.run()
                progress.is_behind = False
            if event.name in MESSAGE_EVENTS:
                await intake.event(event.name, event.data)
            is_start = event.name in ("READY", "RESUMED")
            if is_start or self._is_due() or (event.name != PULSE and self._events.empty()):
                await progress.passed(event)
            await self._pulse(now=is_start)

    def _is_due(self) -> bool:
        return time.monotonic() - self._pulsed >= _PULSE_SECONDS

    async def _pulse(self, *, now: bool = False) -> None:
        if now or self._is_due():
            self._pulsed = time.monotonic()
            await self._sink.alive()


def _unheard(start: float, end: float) -> ChannelFault:
    began, ended = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S}" for at in (start, end))
    return ChannelFault(
        "session_lost",
        f"The bot was not listening from {began} to {ended} UTC. The history is read, but a direct message from someone"
        " who had not written before is found only once they write again. That time's edits, deletions and reactions"
        " are lost.",
    )
