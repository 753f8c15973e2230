"""Hand one event, or one message of history, to the sink. When a call here returns, it may be acknowledged."""

import asyncio
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from letterlock_connectors.chat import events
from letterlock_connectors.chat.bursts import with_more_coming
from letterlock_connectors.chat.files import NOT_FETCHED
from letterlock_connectors.contract import Incoming, Person, Reference, ReplyPath, Sink
from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_connectors.slack import above, cursors, files, ids, text, wire
from letterlock_connectors.slack.above import Earlier
from letterlock_connectors.slack.api import Api
from letterlock_connectors.slack.directory import Bot, names_of
from letterlock_connectors.slack.wire import Changed, Deleted, Message, Reaction, Said

MOST_DOWNLOADS = 3
SHORTEST_PIECE = 3000
"""Slack splits a text of more than about 4,000 characters into several messages. Files come with their text."""
LONGEST_QUOTE = 4000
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
            await self._message(room, message, source, is_past=True)

    async def as_typed(self, room: str, message: Message) -> Incoming:
        return self._incoming(room, message, {}, await self._names([message]))

    async def unreadable(self, raw: bytes) -> None:
        await self._take(events.unreadable(raw))

    async def _change(self, change: Changed, source: Any) -> None:
        message, before = change.message, None
        with suppress(ValueError):
            before = text.markup_of(Message.model_validate({"ts": message.ts} | (change.previous_message or {})))
        # A link's preview comes as a change too. An app's update and a linked message come without `edited`.
        may_be_news = message.edited or message.bot_id or any(card.is_forward for card in message.attachments)
        if message.subtype == "tombstone" or (may_be_news and text.markup_of(message) != before):
            # `edited.ts` is in whole seconds, too coarse for two quick edits.
            await self._message(change.channel, message, source, edited_at=float(change.ts))

    async def _message(
        self, room: str, message: Message, source: Any, edited_at: float | None = None, *, is_past: bool = False
    ) -> None:
        key = ids.key_of(room, message.ts)
        if message.subtype == "tombstone":  # What is left of a deleted message that has replies.
            await self._sink.deleted(key)
            return
        if self._is_ours(message) or message.subtype.startswith(_NOTICES):
            return
        if not (message.user or message.bot_id):
            await self.unreadable(wire.raw_of(source))
            return
        is_known = await self._sink.knows(key)
        if is_known and not (message.edited or edited_at):
            return
        thread, is_whole = await self._thread_above(room, message)
        await self._store_earlier(room, thread)
        shared = [] if is_known else wire.files_of(message)
        async with self._downloads if shared else nullcontext():  # Files are held in memory until stored.
            incoming = self._incoming(room, message, source, await self._names([message]))
            if ids.is_direct(room) and incoming.refers_to and len(thread) == 1:
                # The message that this thread hangs from is in the direct chat's conversation, which is another.
                quote = self._text(first := thread[0].message, await self._names([first]))[:LONGEST_QUOTE]
                incoming = replace(incoming, refers_to=replace(incoming.refers_to, quote=quote))
            incoming = await files.with_files(self._api, incoming, shared)
            if is_past or len(incoming.text) >= SHORTEST_PIECE:
                incoming = with_more_coming(incoming)
            flags = incoming.flags if is_whole else (*incoming.flags, above.NOT_FETCHED)
            await self._take(replace(incoming, flags=flags, edited_at=edited_at or incoming.edited_at))

    async def _thread_above(self, room: str, message: Message) -> tuple[list[Earlier], bool]:
        """It is wanted only for a message that turns to the bot."""
        root = message.thread_ts or message.ts
        if root == message.ts or not (self._turns_to_us(message) or ids.is_direct(room)):
            return [], True
        return await above.thread_above(self._api, room, root, message.ts)

    async def _store_earlier(self, room: str, thread: list[Earlier]) -> None:
        if not (wanted := [each for each in thread if self._is_worth_reading(room, each.message)]):
            return
        names = await self._names([each.message for each in wanted])
        settled = ids.exactly(cursors.settled(await cursors.of_room(self._sink, room)))
        deadline = time.monotonic() + above.FILES_SECONDS
        for earlier, source in wanted:
            incoming = self._incoming(room, earlier, source, names)
            is_known = await self._sink.knows(incoming.key)
            # What catch-up still owes may be a request itself, and is best stored in its turn.
            is_news = not self._is_ours(earlier) and (not is_known or earlier.edited is not None)
            is_owed = is_news and ids.exactly(earlier.ts) > settled
            shared = [] if is_known else wire.files_of(earlier)
            incoming = await files.with_files(self._api, incoming, shared, deadline - time.monotonic())
            if is_owed and NOT_FETCHED in incoming.flags:
                continue  # Its own event, or catch-up, has more time for its files.
            if is_owed:
                await self._take(incoming)
            if not is_owed or incoming.kind == "bot":  # Another app's post is history only as context.
                await self._take(replace(incoming, is_context=True))

    def _is_ours(self, message: Message) -> bool:
        return self._bot.wrote(message.user, message.bot_id)

    def _is_worth_reading(self, room: str, message: Message) -> bool:
        """Of the bot's own posts, only one that begins a thread: another program may post alerts with its token."""
        if self._is_ours(message) and (ids.is_direct(room) or message.thread_ts not in (None, message.ts)):
            return False
        return bool(message.user or message.bot_id) and not message.subtype.startswith(("tombstone", *_NOTICES))

    def _turns_to_us(self, message: Message) -> bool:
        """A mention within a forward was meant for another place."""
        named = text.mentioned(text.markup_of(message, forwards=False))
        return self._bot.user in (message.parent_user_id, *named)

    async def _names(self, messages: list[Message]) -> dict[str, str]:
        mentioned = text.mentioned(" ".join(map(text.markup_of, messages)))[: text.MOST_LOOKUPS]
        wanted = [*(message.user for message in messages if message.user), *mentioned]
        return {self._bot.user: self._bot.name} | await names_of(self._api, self._bot, wanted)

    def _text(self, message: Message, names: dict[str, str]) -> str:
        return wire.storable(text.readable(text.markup_of(message), names))

    def _incoming(self, room: str, message: Message, source: Any, names: dict[str, str]) -> Incoming:
        key, author = ids.key_of(room, message.ts), message.user or message.bot_id or ""
        body = self._text(message, names)
        root, is_direct = ids.root_of(room, message.ts, message.thread_ts), ids.is_direct(room)
        first = ids.key_of(room, root) if root and root != message.ts else None
        mentions_us = self._turns_to_us(message)
        # A status line needs a thread or a message to stand under.
        context = {"thread_ts": root} if root else {"thread_ts": None, "status_ts": message.ts}
        return Incoming(
            raw=wire.raw_of(source),
            key=key,
            sender=Person(author, wire.storable(names.get(author, message.app_name)), verified=True),
            kind="bot" if message.bot_id or author == ids.SLACKBOT else "human",
            text=body,
            fresh_text=body,
            ids=(key,),
            flags=(FORWARDED,) if any(card.is_forward for card in message.attachments) else (),
            cites=(first,) if first else (),
            thread=ids.conversation_of(room, root),
            room=room,
            place="direct" if is_direct else "thread",
            mentions_us=mentions_us,
            refers_to=Reference(first) if first and (mentions_us or is_direct) else None,
            edited_at=float(message.edited.ts) if message.edited else None,
            reply=ReplyPath(to=(room,), context=context, sender=wire.storable(f"@{self._bot.name}")),
            provider_time=float(message.ts),
        )

    async def _take(self, incoming: Incoming) -> None:
        await self._sink.take(self._sink.mailbox, incoming)
