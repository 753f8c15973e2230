"""Hand Discord's messages, edits, deletions and reactions to the sink. What cannot be understood goes there raw."""

import json
from dataclasses import replace
from typing import Any

from letterlock_connectors.chat.bursts import with_more_coming
from letterlock_connectors.chat.events import Received, unreadable
from letterlock_connectors.contract import Cursor, Incoming, Sink
from letterlock_connectors.discord import snowflakes, words
from letterlock_connectors.discord.context import Context, starter_key
from letterlock_connectors.discord.directory import Place
from letterlock_connectors.discord.files import Fetcher
from letterlock_connectors.discord.progress import Progress
from letterlock_connectors.discord.reading import MISSHAPEN, WITHHELD, Reader
from letterlock_connectors.discord.rest import Json

_MOST_UNHEARD = 100


class Intake:
    def __init__(self, sink: Sink, reader: Reader, progress: Progress) -> None:
        self._sink, self._reader, self._progress = sink, reader, progress
        self._context, self._us = Context(sink, reader), reader.us

    async def event(self, name: str, data: Any) -> None:
        if name == "MESSAGE_CREATE":
            await self.message(data)
        elif name == "MESSAGE_UPDATE":
            if not isinstance(data, dict) or data.get("edited_timestamp"):  # Without one, it is a preview or a pin.
                await self.message(data, is_edit=True)
        elif name.startswith("MESSAGE_DELETE"):
            await self._deleted(data)
        else:
            await self._reacted(data, removed=name == "MESSAGE_REACTION_REMOVE")

    async def message(self, data: Any, place: Place | None = None, *, is_edit: bool = False) -> None:
        """`place` is given for one out of the history, and is looked up for a live one."""
        cursor: Cursor | None = None
        try:
            key, channel = snowflakes.checked(data["id"]), snowflakes.checked(data["channel_id"])
            is_live = place is None
            is_new_chat = is_live and not (is_edit or data.get("guild_id") or self._progress.knows(channel))
            if not is_edit:
                cursor = self._progress.move(channel, int(key), live=is_live)
            place = place or await self._place_of(data)
            said = await self._reader.read(data, place) if data["author"]["id"] != self._us else None
        except MISSHAPEN:
            await self._set_aside(data, cursor)
            return
        if is_new_chat:
            await self._unheard(key, place)
        if said is None or _is_blank_chatter(said.message):
            if cursor:  # Our own first message is how a direct chat that we opened becomes known.
                await self._sink.advance(cursor)
            return
        await self._enqueue(data, said, place, cursor, is_live=is_live)

    async def _enqueue(
        self, data: Json, said: Received[Json], place: Place, cursor: Cursor | None = None, *, is_live: bool = False
    ) -> None:
        sink, message = self._sink, said.message if is_live else with_more_coming(said.message)
        is_new = not await sink.knows(message.key)
        if is_new or message.edited_at:
            earlier, reference = await self._context.of(data, message, place)
            for each in earlier:
                await sink.take(sink.mailbox, each)
            message = replace(message, refers_to=reference)
        if is_new:
            message = await Fetcher(self._reader.settings.api_url).with_files(message, said.files)
        await sink.take(sink.mailbox, message, cursor)

    async def _unheard(self, message_id: str, place: Place) -> None:
        """A bot cannot list its direct chats, so only now can it read what was said in this one while it was away."""
        for data in await self._context.before(place.id, message_id, _MOST_UNHEARD):
            try:
                is_wanted = data["author"]["id"] != self._us and snowflakes.time_of(data["id"]) >= self._sink.since
                said = await self._reader.read(data, place) if is_wanted else None
            except MISSHAPEN:
                await self._set_aside(data)
                continue
            if said:
                await self._enqueue(data, said, place)

    async def _place_of(self, data: Json) -> Place:
        channel, guild = data["channel_id"], data.get("guild_id")
        if guild is None:
            return Place(channel, "direct", channel)
        known = await self._reader.directory.place(channel)
        return known or Place(channel, "group", channel, snowflakes.checked(guild))

    async def _deleted(self, data: Any) -> None:
        try:
            keys = [snowflakes.checked(key) for key in (data["ids"] if "ids" in data else [data["id"]])]
        except MISSHAPEN:
            await self._set_aside(data)
            return
        for key in keys:
            await self._sink.deleted(key)
            if await self._sink.knows(copy := starter_key(key)):
                await self._sink.deleted(copy)

    async def _reacted(self, data: Any, *, removed: bool) -> None:
        try:
            key, by = snowflakes.checked(data["message_id"]), snowflakes.checked(data["user_id"])
            name = words.storable(data["emoji"]["name"] or "unknown")
            emoji = f":{name}:" if data["emoji"].get("id") else name
        except MISSHAPEN:
            await self._set_aside(data)
            return
        if by != self._us:
            await self._sink.reacted(key, emoji, by, removed=removed)

    async def _set_aside(self, data: Any, cursor: Cursor | None = None) -> None:
        await self._sink.take(self._sink.mailbox, unreadable(json.dumps(data, sort_keys=True).encode()), cursor)


def _is_blank_chatter(message: Incoming) -> bool:
    """In a thread it is kept, since it may be meant for the bot."""
    return message.text == WITHHELD and message.place == "group" and not message.mentions_us
