"""Translate one message. A misshapen one raises one of `MISSHAPEN`."""

import json
from datetime import datetime

from letterlock_connectors.chat.bursts import NEXT_SECONDS
from letterlock_connectors.chat.events import Received
from letterlock_connectors.contract import Incoming, Person, Reference, ReplyPath
from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_connectors.discord import snowflakes, words
from letterlock_connectors.discord.directory import Directory, Place
from letterlock_connectors.discord.rest import Json
from letterlock_connectors.discord.settings import DiscordSettings

MISSHAPEN = (KeyError, TypeError, ValueError, AttributeError)
WITHHELD = "[Discord withholds this text: the bot can read only messages that mention it]"

_REPLY = 19
_SPOKEN = (0, _REPLY, 20, 23)
"""Plain, a reply, and the answers to commands. The other types are notices, as of a pin or a new thread."""


class Reader:
    def __init__(self, directory: Directory, me: Json, settings: DiscordSettings) -> None:
        self.directory, self.us, self.settings = directory, str(me["id"]), settings
        self._me = me

    async def read(self, data: Json, place: Place) -> Received[Json] | None:
        """Return None for a notice."""
        if data["type"] not in _SPOKEN:
            return None
        key, author, edited = snowflakes.checked(data["id"]), data["author"], data.get("edited_timestamp")
        answered = (data.get("message_reference") or {}).get("message_id") if data["type"] == _REPLY else None
        attached = [file for part in (data, *words.forwarded(data)) for file in part.get("attachments", ())]
        text = await words.text_of(data, place, self.directory)
        if not (text or attached or self.settings.message_content or place.kind == "direct"):
            text = WITHHELD
        me = next((user for user in data.get("mentions", ()) if user["id"] == self.us), self._me)
        message = Incoming(
            raw=json.dumps(data).encode(),
            key=key,
            sender=Person(snowflakes.checked(author["id"]), words.name_of(author, data.get("member")), verified=True),
            kind="bot" if author.get("bot") or author.get("system") or data.get("webhook_id") else "human",
            text=text,
            fresh_text=text,
            ids=(key,),
            flags=(FORWARDED,) if words.forwarded(data) else (),
            cites=(snowflakes.checked(answered),) if answered else (),
            refers_to=Reference(answered) if answered else None,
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
            # A forward cannot hold its sender's own words. A long paste becomes a file, and files come together.
            more_within=NEXT_SECONDS if words.forwarded(data) else 0,
        )
        return Received(message, attached)

    async def _mentions_us(self, data: Json, place: Place) -> bool:
        answered = (data.get("referenced_message") or {}).get("author", {})
        if any(user.get("id") == self.us for user in (answered, *data.get("mentions", ()))):
            return True
        if not (place.guild and data.get("mention_roles")):
            return False
        # A bot has a role of its own name, which people pick as readily as the bot.
        roles = await self.directory.roles(place.guild)
        return any((roles.get(key, {}).get("tags") or {}).get("bot_id") == self.us for key in data["mention_roles"])
