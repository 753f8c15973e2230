"""Long polling, in which the offset passes an update only after the sink has returned.

No offset is stored, or kept beyond the poll that confirms a batch. Telegram holds whatever is unconfirmed, and after
a quiet week it numbers updates afresh, so an old offset could confirm what was never read.

A press of a button must be answered within seconds. So while a batch takes long, as when files are fetched, further
polls look for presses behind it.
"""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from telegram import User
from telegram.error import Conflict, TelegramError

from letterlock_client.units import DAY
from letterlock_connectors.chat.bursts import with_more_coming
from letterlock_connectors.chat.events import plain_messages, store
from letterlock_connectors.contract import Arrived, ChannelFault, Credentials, Cursor, Incoming, Sink
from letterlock_connectors.telegram import files, updates
from letterlock_connectors.telegram.api import Api
from letterlock_connectors.telegram.clicks import Clicks
from letterlock_connectors.telegram.faults import SECOND_POLLER, fault_of
from letterlock_connectors.telegram.settings import TelegramSettings

POLL_SECONDS = 25
BATCH = 100
KEPT_SECONDS = DAY
CURSOR = "updates"
LOOK_AHEAD_SECONDS = 1.0

_NOTE_SECONDS = 300
_ALIVE_SECONDS = 10
_RIVAL_PAUSE_SECONDS = 1
_RIVAL_GONE_SECONDS = 60
_DIVERTED = "Another program was being given this bot's messages. Any that it took will never come here."


class TelegramReceiver:
    def __init__(
        self, settings: TelegramSettings, credentials: Credentials, sink: Sink, clock: Callable[[], float] = time.time
    ) -> None:
        self._api, self._sink, self._clock = Api(settings, credentials), sink, clock
        self._drained_at = 0.0
        """When Telegram was last known to hold nothing more for us."""
        self._is_diverted = False
        """Whether another program is taking the bot's messages, and a gap already says so."""
        self._reported_at = -math.inf
        self._rival: ChannelFault | None = None
        self._rival_at = -math.inf
        self._offset: int | None = None
        """What confirms the stored updates of the batch in hand."""

    async def run(self) -> None:
        position = await self._sink.position(CURSOR) or {}
        self._drained_at = max(self._sink.since, position.get("drained_at", 0))
        self._is_diverted = position.get("diverted", False)
        try:
            async with self._api:
                me = await self._api.bot.get_me()
                clicks = Clicks(self._api.bot, me, self._sink)
                try:
                    await self._receive(me, clicks)
                finally:
                    clicks.cancel()
        except TelegramError as error:
            raise fault_of(error) from None

    async def _receive(self, me: User, clicks: Clicks) -> None:
        wait = 0  # The first poll does not wait, so that health is known at once.
        while True:
            asked_at = self._clock()
            batch = await self._poll(self._offset, wait)
            self._offset, wait = None, POLL_SECONDS
            if batch is None:
                continue
            await self._show_any_gap()
            await self._take_batch(batch, me, clicks)
            if len(batch) < BATCH and asked_at - self._drained_at > _NOTE_SECONDS:
                self._drained_at = asked_at
                await self._sink.advance(self._cursor)
            await self._report_alive()

    async def _take_batch(self, batch: list[dict[str, Any]], me: User, clicks: Clicks) -> None:
        is_done = asyncio.Event()
        looking = asyncio.create_task(self._look_ahead(clicks, is_done))
        last = {source: update for update in batch if (source := updates.source(update))}
        try:
            plain: list[Arrived] = []
            for update in batch:
                is_followed = last.get(updates.source(update) or "", update) is not update
                events = list(updates.read(update, me, self._sink.since, is_followed=is_followed))
                if events and len(messages := plain_messages(self._sink, events)) == len(events):
                    plain += messages
                    continue
                await self._sink.take_all(plain)
                plain, self._offset = [], update["update_id"] if plain else self._offset
                await clicks.take(update)
                for event in events:
                    await store(self._sink, event, self._with_files)
                self._offset = update["update_id"] + 1
                await self._report_alive()
            if plain:
                await self._sink.take_all(plain)
                self._offset = batch[-1]["update_id"] + 1
            is_done.set()
            await looking  # A poll that is still on its way would cut the next one short, as a rival's does.
        finally:
            looking.cancel()
        clicks.forget(batch)

    async def _look_ahead(self, clicks: Clicks, is_done: asyncio.Event) -> None:
        while not is_done.is_set():
            try:
                # Not `wait_for`, which in Python 3.11 loses a cancellation that comes with the event.
                async with asyncio.timeout(LOOK_AHEAD_SECONDS):
                    await is_done.wait()
            except TimeoutError:
                with suppress(TelegramError):  # The next batch's poll reports a fault that lasts.
                    for update in await self._updates(self._offset, 0):
                        clicks.begin(update)

    async def _updates(self, offset: int | None, wait: int) -> list[dict[str, Any]]:
        asked = {"offset": offset, "timeout": wait, "limit": BATCH, "allowed_updates": updates.WANTED}
        # Raw, since `get_updates` fails the whole batch for one update that it cannot parse.
        return list(await self._api.bot.do_api_request("getUpdates", asked, read_timeout=wait + 15))

    async def _poll(self, offset: int | None, wait: int) -> list[dict[str, Any]] | None:
        """Return None if another poller cut this one short."""
        try:
            return await self._updates(offset, wait)
        except Conflict as error:
            fault = fault_of(error)
            if not self._is_diverted:  # Health mends by itself, but what the other took stays lost.
                self._is_diverted = True
                await self._sink.gap(ChannelFault(fault.reason, _DIVERTED), self._cursor)
            if fault.reason != SECOND_POLLER:
                raise
            self._rival, self._rival_at = fault, self._clock()
            await self._sink.impaired(fault)
            await asyncio.sleep(_RIVAL_PAUSE_SECONDS)
            return None

    async def _with_files(self, message: Incoming, offered: Sequence[files.Offered]) -> Incoming:
        began = self._clock()
        message = await files.with_files(self._api.bot, message, offered)
        if message.more_within:  # The next item must be fetched too, and may be larger.
            message = with_more_coming(message, message.more_within + 2 * (self._clock() - began))
        await self._report_alive()
        return message

    async def _show_any_gap(self) -> None:
        now = self._clock()
        if now - self._drained_at > KEPT_SECONDS:
            start, end = (datetime.fromtimestamp(at, UTC) for at in (self._drained_at, now - KEPT_SECONDS))
            detail = (
                f"Telegram keeps messages for 24 hours, so any from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
                " are lost. Ask those who may have written to write again."
            )
            self._drained_at = now
            await self._sink.gap(ChannelFault("queue_expired", detail), self._cursor)

    @property
    def _cursor(self) -> Cursor:
        return Cursor(CURSOR, {"drained_at": self._drained_at, "diverted": self._is_diverted})

    async def _report_alive(self) -> None:
        now = self._clock()
        if 0 <= now - self._reported_at < _ALIVE_SECONDS:
            return
        self._reported_at = now
        # Two pollers win by turns, so one good poll does not show that the other has gone.
        if self._rival and now - self._rival_at < _RIVAL_GONE_SECONDS:
            await self._sink.impaired(self._rival)
            return
        if self._is_diverted:
            self._is_diverted = False
            await self._sink.advance(self._cursor)
        await self._sink.alive()
