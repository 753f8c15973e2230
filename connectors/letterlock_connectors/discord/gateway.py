"""Hold a connection to the gateway, and pass on its events in the order in which they came. A click goes ahead.

discord.py speaks the protocol. Its own loop is not used: that reconnects without limit, knows one gateway for the
whole process, and gives each event a task of its own.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from letterlock_connectors.chat.urls import checked_url
from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.discord import faults
from letterlock_connectors.discord.clicks import Clicks
from letterlock_connectors.discord.rest import Rest, Unanswered

INTENTS = discord.Intents(
    guilds=True, guild_messages=True, guild_reactions=True, dm_messages=True, dm_reactions=True, message_content=True
)
MESSAGE_EVENTS = (
    "MESSAGE_CREATE",
    "MESSAGE_UPDATE",
    "MESSAGE_DELETE",
    "MESSAGE_DELETE_BULK",
    "MESSAGE_REACTION_ADD",
    "MESSAGE_REACTION_REMOVE",
)
PULSE = "PULSE"
"""Stands for any other frame, such as the answer to a heartbeat."""

_INTERACTION = "INTERACTION_CREATE"
_SETTLED_SECONDS = 60.0
_QUICK_RECONNECTS = 3

# Nothing here uses voice, of whose missing libraries the SDK would warn.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


@dataclass(frozen=True, slots=True)
class Session:
    """What it takes to have Discord replay the events after `sequence`."""

    id: str
    url: str
    sequence: int


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: Any
    session: Session
    at: float


class Gateway:
    def __init__(
        self,
        rest: Rest,
        log_in: Callable[[], Awaitable[str]],
        events: asyncio.Queue[Event],
        clicks: Clicks,
        *,
        message_content: bool,
    ) -> None:
        """`log_in` is asked before each new session, and returns the gateway's URL."""
        self._rest, self._log_in, self._events, self._clicks = rest, log_in, events, clicks
        self._intents = INTENTS if message_content else INTENTS & ~discord.Intents(message_content=True)
        self._session: Session | None = None

    async def run(self, session: Session | None) -> None:
        self._session, quick = session, 0
        async with discord.Client(intents=self._intents, max_messages=None) as client:
            client.http = self._rest
            while quick <= _QUICK_RECONNECTS:
                began = time.monotonic()
                try:
                    await self._connect(client)
                except ReconnectWebSocket as request:
                    if not request.resume:
                        self._session = None
                except discord.ConnectionClosed as closed:
                    raise faults.of_close(closed.code) from None
                except (aiohttp.ClientError, OSError) as error:
                    if self._session is None:
                        raise faults.of_call(Unanswered(type(error).__name__)) from None
                    if quick:  # The host that held the session may be gone for good.
                        self._session = None
                quick = quick + 1 if time.monotonic() - began < _SETTLED_SECONDS else 0
        raise faults.of_close(None)

    async def _connect(self, client: discord.Client) -> None:
        session = self._session
        url = _encrypted(session.url if session else await self._log_in())
        async with asyncio.timeout(60):
            socket = await DiscordWebSocket.from_client(
                client,
                initial=True,
                gateway=url,
                resume=session is not None,
                session=session.id if session else None,
                sequence=session.sequence if session else None,
            )
        try:
            await self._listen(socket)
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await socket.close(4000)  # 1000 would end the session.

    async def _listen(self, socket: DiscordWebSocket) -> None:
        frame: dict[str, Any] = {}
        # In place of the SDK's models, which cache whole servers and fail on what they do not expect.
        socket._discord_parsers = {
            name: partial(frame.__setitem__, name) for name in ("READY", "RESUMED", _INTERACTION, *MESSAGE_EVENTS)
        }
        is_current = False
        while True:
            await socket.poll_event()
            name, data = frame.popitem() if frame else (PULSE, None)
            is_current = is_current or name in ("READY", "RESUMED")
            if name == _INTERACTION:
                self._clicks.put(data, is_replayed=not is_current)
                name, data = PULSE, None
            if socket.session_id and socket.sequence is not None and (is_current or name != PULSE):
                self._session = Session(socket.session_id, str(socket.gateway), socket.sequence)
                # A replayed event is no sign that everything until now has been heard.
                await self._events.put(Event(name, data, self._session, time.time() if is_current else 0.0))


def _encrypted(url: str) -> yarl.URL:
    try:
        return yarl.URL(checked_url(url.partition("?")[0], plain="ws"))
    except ValueError:
        detail = "The API names a gateway that is not encrypted. Check `api_url`, or set `gateway_url`."
        raise ChannelFault("insecure_gateway", detail) from None
