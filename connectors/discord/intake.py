"""Hand Discord's messages, edits, deletions and reactions to the sink. What cannot be understood goes there raw."""

import hashlib
import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from connectors.contract import Cursor, Incoming, Person, ReplyPath, Sink
from connectors.discord import files, snowflakes, words
from connectors.discord.directory import Directory, Place
from connectors.discord.progress import Progress
from connectors.discord.rest import Json

_SPOKEN = (0, 19, 20, 23)
"""Plain, a reply, and the answers to commands. The other types are notices, as of a pin or a new thread."""
_MISSHAPEN = (KeyError, TypeError, ValueError, AttributeError)


class Intake:
    def __init__(self, sink: Sink, directory: Directory, progress: Progress, *, me: Json, api_url: str) -> None:
        self._sink, self._directory, self._progress = sink, directory, progress
        self._me, self._us, self._api_url = me, str(me["id"]), api_url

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
            if not is_edit:
                cursor = self._progress.move(channel, int(key), live=place is None)
            is_wanted = data["author"]["id"] != self._us and data["type"] in _SPOKEN
            message = await self._read(data, place or await self._place_of(data)) if is_wanted else None
            attached = [file for part in (data, *words.forwarded(data)) for file in part.get("attachments", ())]
        except _MISSHAPEN:
            await self._set_aside(data, cursor)
            return
        if message is None:
            if cursor:  # Our own first message is how a direct chat that we opened becomes known.
                await self._sink.advance(cursor)
            return
        if attached and not await self._sink.knows(key):
            fetched, flags = await files.fetch(attached, self._api_url)
            message = replace(message, files=fetched, flags=flags)
        await self._sink.take(self._sink.mailbox, message, cursor)

    async def _place_of(self, data: Json) -> Place:
        channel, guild = data["channel_id"], data.get("guild_id")
        if guild is None:
            return Place(channel, "direct", channel)
        return await self._directory.place(channel) or Place(channel, "group", channel, snowflakes.checked(guild))

    async def _read(self, data: Json, place: Place) -> Incoming:
        key, author, edited = data["id"], data["author"], data.get("edited_timestamp")
        answered = (data.get("message_reference") or {}).get("message_id") if data["type"] == 19 else None
        text = await words.text_of(data, place, self._directory)
        me = next((user for user in data.get("mentions", ()) if user["id"] == self._us), self._me)
        return Incoming(
            raw=json.dumps(data).encode(),
            key=key,
            sender=Person(snowflakes.checked(author["id"]), words.name_of(author, data.get("member")), verified=True),
            kind="bot" if author.get("bot") or author.get("system") or data.get("webhook_id") else "human",
            text=text,
            fresh_text=text,
            ids=(key,),
            cites=(snowflakes.checked(answered),) if answered else (),
            thread=place.id,
            room=place.room,
            place=place.kind,
            mentions_us=await self._mentions_us(data, place),
            edited_at=datetime.fromisoformat(edited).timestamp() if edited else None,
            reply=ReplyPath(
                to=(place.id,),
                context={} if place.kind == "direct" else {"answers": key},
                sender=f"@{words.name_of(me, me.get('member'))}",
            ),
            provider_time=snowflakes.time_of(key),
            origin={"guild": place.guild} if place.guild else {},
        )

    async def _mentions_us(self, data: Json, place: Place) -> bool:
        answered = (data.get("referenced_message") or {}).get("author", {})
        if any(user.get("id") == self._us for user in (answered, *data.get("mentions", ()))):
            return True
        if not (place.guild and data.get("mention_roles")):
            return False
        # A bot has a role of its own name, which people pick as readily as the bot.
        roles = await self._directory.roles(place.guild)
        return any((roles.get(key, {}).get("tags") or {}).get("bot_id") == self._us for key in data["mention_roles"])

    async def _deleted(self, data: Any) -> None:
        try:
            keys = [snowflakes.checked(key) for key in (data["ids"] if "ids" in data else [data["id"]])]
        except _MISSHAPEN:
            await self._set_aside(data)
            return
        for key in keys:
            await self._sink.deleted(key)

    async def _reacted(self, data: Any, *, removed: bool) -> None:
        try:
            key, by = snowflakes.checked(data["message_id"]), snowflakes.checked(data["user_id"])
            name = words.storable(data["emoji"]["name"] or "unknown")
            emoji = f":{name}:" if data["emoji"].get("id") else name
        except _MISSHAPEN:
            await self._set_aside(data)
            return
        if by != self._us:
            await self._sink.reacted(key, emoji, by, removed=removed)

    async def _set_aside(self, data: Any, cursor: Cursor | None = None) -> None:
        raw = json.dumps(data, sort_keys=True).encode()
        key = f"unreadable:{hashlib.sha256(raw).hexdigest()}"
        await self._sink.take(self._sink.mailbox, Incoming(raw, key, Person(""), problem="event"), cursor)
