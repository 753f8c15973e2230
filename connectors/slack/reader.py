"""Hand one event, or one message of history, to the sink. When a call here returns, it may be acknowledged."""

import asyncio
import hashlib
from contextlib import nullcontext
from typing import Any

from connectors.contract import Incoming, Person, ReplyPath, Sink
from connectors.slack import cursors, files, ids, text, wire
from connectors.slack.api import Api
from connectors.slack.directory import Bot, names_of
from connectors.slack.wire import Changed, Deleted, Message, Reaction, Said

SLACKBOT = "USLACKBOT"
MOST_DOWNLOADS = 3
_NOTICES = ("channel_", "group_", "bot_add", "bot_remove", "pinned_", "unpinned_", "reminder_", "huddle_", "assistant_")
"""Prefixes of the subtypes that Slack itself writes, such as `channel_join`."""


class Reader:
    def __init__(self, api: Api, bot: Bot, sink: Sink) -> None:
        self._api, self._bot, self._sink = api, bot, sink
        self._downloads = asyncio.Semaphore(MOST_DOWNLOADS)

    async def event(self, payload: Any) -> None:
        if isinstance(payload, dict) and payload.get("type") == "app_rate_limited":
            return  # The next catch-up reads what Slack held back.
        source = payload.get("event", payload) if isinstance(payload, dict) else payload
        try:
            event = wire.read_event(payload.get("event") if isinstance(payload, dict) else None)
        except ValueError:
            await self.unreadable(wire.raw_of(source))
            return
        match event:
            case Said():
                if event.thread_ts and event.thread_ts != event.ts:
                    await cursors.follow(self._sink, event.channel, event.thread_ts)
                await self._message(event.channel, event, source)
            case Changed():
                await self._change(event, source)
            case Deleted():
                await self._sink.deleted(ids.key_of(event.channel, event.deleted_ts))
            case Reaction(item=item) if item.channel and item.ts and event.user != self._bot.user:
                key, removed = ids.key_of(item.channel, item.ts), event.type == "reaction_removed"
                await self._sink.reacted(key, f":{event.reaction}:", event.user, removed=removed)

    async def past(self, room: str, source: Any) -> None:
        try:
            message = Message.model_validate(source)
        except ValueError:
            await self.unreadable(wire.raw_of(source))
        else:
            await self._message(room, message, source)

    async def unreadable(self, raw: bytes) -> None:
        key = f"unreadable:{hashlib.sha256(raw).hexdigest()}"
        await self._sink.take(self._sink.mailbox, Incoming(raw, key, Person(""), problem="event"))

    async def _change(self, change: Changed, source: Any) -> None:
        message = change.message
        is_same = (change.previous_message or {}).get("text") == source["message"].get("text")
        # A link's preview comes as a change too. `edited.ts` is in whole seconds, too coarse for two quick edits.
        if message.subtype == "tombstone" or (message.edited and not is_same):
            await self._message(change.channel, message, source, edited_at=float(change.ts))

    async def _message(self, room: str, message: Message, source: Any, edited_at: float | None = None) -> None:
        if message.subtype == "tombstone":  # What is left of a deleted message that has replies.
            await self._sink.deleted(ids.key_of(room, message.ts))
            return
        if self._bot.wrote(message.user, message.bot_id) or message.subtype.startswith(_NOTICES):
            return
        if (author := message.user or message.bot_id) is None:
            await self.unreadable(wire.raw_of(source))
            return
        async with self._downloads if message.files else nullcontext():  # Files are held in memory until stored.
            await self._store(room, author, message, source, edited_at)

    async def _store(self, room: str, author: str, message: Message, source: Any, edited_at: float | None) -> None:
        key = ids.key_of(room, message.ts)
        is_known = await self._sink.knows(key)
        if is_known and not message.edited:
            return
        markup = text.markup_of(message)
        wanted = [*filter(None, [message.user]), *text.mentioned(markup)[: text.MOST_LOOKUPS]]
        names = {self._bot.user: self._bot.name} | await names_of(self._api, self._bot, wanted)
        body = wire.storable(text.readable(markup, names))
        fetched, flags = await files.fetch(self._api, () if is_known else message.files)
        root = ids.root_of(room, message.ts, message.thread_ts)
        incoming = Incoming(
            raw=wire.raw_of(source),
            key=key,
            sender=Person(author, wire.storable(names.get(author, message.username)), verified=True),
            kind="bot" if message.bot_id or author == SLACKBOT else "human",
            text=body,
            fresh_text=body,
            files=fetched,
            flags=flags,
            ids=(key,),
            cites=(ids.key_of(room, root),) if root and root != message.ts else (),
            thread=ids.conversation_of(room, root),
            room=room,
            place="direct" if ids.is_direct(room) else "thread",
            mentions_us=self._bot.user in (*text.mentioned(message.text), message.parent_user_id),
            edited_at=edited_at or (float(message.edited.ts) if message.edited else None),
            reply=ReplyPath(to=(room,), context={"thread_ts": root}, sender=wire.storable(f"@{self._bot.name}")),
            provider_time=float(message.ts),
        )
        await self._sink.take(self._sink.mailbox, incoming)
