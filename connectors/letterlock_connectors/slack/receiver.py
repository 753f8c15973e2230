"""Receive from Slack: events over the socket if the channel has an `app_token`, and in either mode catch-up and health.

An event is acknowledged only once the sink has returned. If the sink raises, the receiver ends, and the next one
finds the message in history whether or not Slack sends it again.
"""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from random import random
from typing import Any

from letterlock_client.backoff import backoff
from letterlock_connectors.contract import ChannelFault, Credentials, Sink
from letterlock_connectors.slack import clicks, faults
from letterlock_connectors.slack.api import Api, connect
from letterlock_connectors.slack.directory import log_in
from letterlock_connectors.slack.events import Events
from letterlock_connectors.slack.faults import SlackFault
from letterlock_connectors.slack.history import History
from letterlock_connectors.slack.ordering import Sequencer
from letterlock_connectors.slack.reader import Reader
from letterlock_connectors.slack.settings import SlackSettings
from letterlock_connectors.slack.socket_mode import Socket, in_time, open_socket

PROOF_SECONDS = 60.0
ROUND_SECONDS = 300.0
HURRIED_SECONDS = 15.0
HURRIED_SECONDS_A_ROOM = 3.0
"""Between rounds while other sockets take events. A room costs a call, of which Slack allows about 50 a minute."""
FIRST_RETRY_SECONDS = 1.0
MOST_AT_ONCE = 64

_SHARED = (
    "Slack counts {count} sockets for this app, and deals its events out among them, so some messages come late."
    " If another program uses the app, stop it or give it its own. Otherwise they are dead sockets, left by a crash"
    " or a lost network, which Slack drops in time."
)


class SlackReceiver:
    def __init__(self, settings: SlackSettings, credentials: Credentials, sink: Sink) -> None:
        self._settings, self._credentials, self._sink = settings, credentials, sink
        self._faults: dict[str, ChannelFault | None] = {"login": None, "socket": None, "history": None}
        self._connected = asyncio.Event()
        """Set by each new connection, and cleared by the catch-up that follows it."""
        self._reporting = asyncio.Lock()

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            api = await stack.enter_async_context(connect(self._settings, self._credentials))
            bot = await log_in(api)
            self._faults["login"] = faults.missing_scopes(bot.lacks) if bot.lacks else None
            reader = Reader(api, bot, self._sink)
            history = History(api, reader, self._sink)
            sequencer = Sequencer(reader, history)
            app_token = await self._credentials.get("app_token")
            socket = await stack.enter_async_context(open_socket(api, app_token)) if app_token else None
            async with asyncio.TaskGroup() as tasks:
                if socket:
                    events = Events(sequencer.take, partial(clicks.take, api, self._sink))
                    tasks.create_task(self._listen(socket, events, history, sequencer, tasks))
                    async with in_time():
                        await self._connected.wait()  # What comes between a catch-up and the socket would be missed.
                tasks.create_task(self._keep_up(history, sequencer))
                await self._keep_proving(api, socket)

    async def _listen(
        self, socket: Socket, events: Events, history: History, sequencer: Sequencer, tasks: asyncio.TaskGroup
    ) -> None:
        room = asyncio.Semaphore(MOST_AT_ONCE)

        async def take(frame: dict[str, Any]) -> None:
            if frame.get("type") == "events_api":
                async with room:
                    await events.from_socket(frame.get("payload"))
            elif frame.get("type") == "interactive":  # It cannot wait for room.
                await events.from_socket(frame.get("payload"), is_event=False)
            await socket.acknowledge(frame["envelope_id"])

        while True:
            frame = await socket.next_frame()
            if frame.get("type") == "hello":
                count = frame.get("num_connections")
                is_shared = isinstance(count, int) and count > 1
                shared = ChannelFault("second_socket", _SHARED.format(count=count)) if is_shared else None
                self._faults["socket"], sequencer.is_behind, history.listening_since = shared, True, time.time()
                self._connected.set()
            elif "envelope_id" in frame:
                tasks.create_task(take(frame))

    async def _keep_up(self, history: History, sequencer: Sequencer) -> None:
        failures = 0
        while True:
            self._connected.clear()
            try:
                rooms = await history.catch_up()
            except SlackFault as fault:
                self._faults["history"] = fault
                failures += 1
                pause = backoff(failures, FIRST_RETRY_SECONDS, ROUND_SECONDS, random(), fault.retry_after)
            else:
                self._faults["history"] = None
                sequencer.caught_up(is_behind=self._connected.is_set() or self._faults["socket"] is not None)
                pause, failures = ROUND_SECONDS, 0
                if self._faults["socket"]:
                    pause = min(pause, max(HURRIED_SECONDS, rooms * HURRIED_SECONDS_A_ROOM))
            await self._report()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._connected.wait()

    async def _keep_proving(self, api: Api, socket: Socket | None) -> None:
        """A socket stays open when the bot's token is revoked, and a long catch-up must not look like deafness."""
        renewed = asyncio.get_running_loop().time()
        while True:
            await asyncio.sleep(PROOF_SECONDS)
            try:
                lacks = (await log_in(api)).lacks
                self._faults["login"] = faults.missing_scopes(lacks) if lacks else None
            except SlackFault as fault:
                self._faults["login"] = fault
            await self._report()
            now = asyncio.get_running_loop().time()
            if socket and self._faults["socket"] and now - renewed >= ROUND_SECONDS:
                renewed = now
                await socket.renew()  # Only a `hello` says whether the other socket is still there.

    async def _report(self) -> None:
        async with self._reporting:
            if fault := next(filter(None, self._faults.values()), None):
                await self._sink.impaired(fault)
            else:
                await self._sink.alive()
