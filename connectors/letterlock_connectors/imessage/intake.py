"""Hand rows of the Messages database to the sink: what people wrote, and what the account itself sent."""

from dataclasses import replace
from typing import Any

from letterlock_connectors.chat.bursts import with_more_coming
from letterlock_connectors.chat.events import Reaction
from letterlock_connectors.chat.files import NOT_FETCHED
from letterlock_connectors.contract import Incoming, Part, Person, Sink
from letterlock_connectors.imessage import files, likeness, names, reading
from letterlock_connectors.imessage.api import Api, Failure
from letterlock_connectors.imessage.history import History, parsed
from letterlock_connectors.imessage.settings import IMessageSettings
from letterlock_connectors.imessage.wire import Message, Row, Server
from letterlock_connectors.support.text import one_line

_OURS_SECONDS = 1800.0
"""For this long after an attempt, the same words in its chat are the hub's. The server may send them late, or twice."""


class Intake:
    server: Server

    def __init__(self, api: Api, sink: Sink, settings: IMessageSettings) -> None:
        self._api, self._history, self._sink, self._settings = api, History(api), sink, settings
        self._read_until = 0.0
        self._fields: dict[int, Any] = {}
        self._messages: dict[int, Message] = {}
        self.held_chats: set[str] = set()
        """Those in which a message waits for its files, so that later ones wait behind it."""

    async def load(self, rows: list[Row], read_until: float) -> None:
        """Fetch the rows that are handed over next. Those dated up to `read_until` have been handed over before."""
        self._read_until = read_until
        self._fields = await self._history.in_full(row.number for row in rows)
        read = ((number, parsed(Message, self._fields[number])) for number in sorted(self._fields))
        self._messages = {number: message for number, message in read if message and message.chats}

    async def enqueue(self, row: Row, *, may_wait: bool) -> bool:
        """Return False if the row is to come again."""
        if (message := self._messages.get(row.number)) is None:
            if may_wait and row.number not in self._fields:
                return False
            await self._set_aside(row)
        elif message.chat in self.held_chats:
            return False
        elif message.item_type:  # A notice, such as that someone joined.
            pass
        elif message.is_unsent:
            await self._sink.deleted(message.guid)
        elif reaction := reading.reaction(message):
            await self._react(message, reaction)
        elif message.is_from_me:
            return await self._sent(message, may_wait)
        else:
            return await self._received(message, may_wait)
        return True

    async def _set_aside(self, row: Row) -> None:
        """It is in no chat, or in a shape that is not known here."""
        fields = self._fields.get(row.number) or await self._history.named(row.guid)
        if isinstance(fields, dict) and fields.get("isFromMe") is not True and not fields.get("itemType"):
            await self._sink.take(self._sink.mailbox, reading.unreadable(row, fields))

    async def _react(self, message: Message, reaction: Reaction) -> None:
        # The hub would not know a repeat, and its author may have been erased since.
        if message.is_from_me or not reaction.by or message.at <= self._read_until:
            return
        if not (message.is_imessage or self._settings.trust_sms):  # Anyone could send it in another's name.
            return
        if not reaction.removed:  # A person has one tapback on a message, and a new one comes with no removal.
            for other in set(reading.TAPBACKS.values()) - {reaction.emoji}:
                await self._sink.reacted(reaction.key, other, reaction.by, removed=True)
        await self._sink.reacted(reaction.key, reaction.emoji, reaction.by, removed=reaction.removed)

    async def _received(self, message: Message, may_wait: bool) -> bool:
        sink, incoming = self._sink, self._incoming(message)
        if not (incoming.text and incoming.sender.address):
            if not may_wait:
                await self._set_aside(message)
            return not may_wait
        is_known = await sink.knows(message.guid)
        if is_known and not incoming.edited_at:
            return True
        fetched = incoming if is_known else await self._with_files(incoming, message, may_wait)
        try:
            answered = await self._answered(message)
        except Failure:
            answered = None
            if may_wait and message.is_in_group:  # Only that message shows whether this one is meant for the account.
                fetched = None
        if fetched is None:
            self.held_chats.add(message.chat)
            return False
        if answered:
            await self._give_context(*answered)
        handles = self.server.handles.union(self._settings.own_handles)
        is_for_us = bool(handles & message.mentioned or (answered and answered[0].is_from_me))
        can_type = self.server.has_private_api and message.is_imessage
        incoming = replace(
            fetched,
            mentions_us=message.is_in_group and is_for_us,
            reply=replace(
                incoming.reply,
                context={"typing_in": message.chats[0].guid} if can_type else {},
                sender=min(handles, default=""),
            ),
            # In a chat with oneself each send comes in again, and an agent would answer its own answers.
            passed_over="own_account" if incoming.sender.address in handles else None,
        )
        if self._is_followed(message):
            incoming = with_more_coming(incoming)
        await sink.take(sink.mailbox, incoming, answers=[] if is_known else await self._answers_to(message))
        return True

    def _is_followed(self, message: Message) -> bool:
        later = (each for each in self._messages.values() if each.number > message.number and not each.is_from_me)
        return any(each.handle == message.handle and each.chat == message.chat for each in later)

    async def _with_files(self, incoming: Incoming, message: Message, may_wait: bool) -> Incoming | None:
        """Return None to wait for them."""
        if may_wait and not files.are_on_the_mac(message.files):
            return None
        fetched = await files.with_files(self._api, incoming, message.files)
        may_come = NOT_FETCHED in fetched.flags and len(message.files) <= files.MOST_FILES
        return None if may_come and may_wait else fetched

    async def _answered(self, message: Message) -> tuple[Message, Any] | None:
        """The first message of the chain that this one replies to, with its JSON."""
        if not message.thread_originator_guid:
            return None
        fields = await self._history.named(message.thread_originator_guid)
        first = parsed(Message, fields)
        # The sender names it, and must not pull another chat's message into this one.
        return (first, fields) if first and first.chats and first.chat == message.chat else None

    async def _give_context(self, earlier: Message, fields: Any) -> None:
        sink = self._sink
        comes_by_itself = earlier.at >= sink.since and not earlier.is_from_me
        if comes_by_itself or not _says_something(earlier) or await sink.knows(earlier.guid):
            return
        incoming = await files.with_files(self._api, self._incoming(earlier, fields), earlier.files)
        await sink.take(sink.mailbox, replace(incoming, is_context=True))

    async def _answers_to(self, message: Message) -> list[Incoming]:
        """In a backlog, the owner's next message in the chat."""
        for later in self._messages.values():
            is_next = later.is_from_me and later.number > message.number and later.chat == message.chat
            if is_next and _says_something(later) and not await self._parts_like(later):
                return [self._incoming(later)]
        return []

    async def _sent(self, message: Message, may_wait: bool) -> bool:
        parts = await self._parts_like(message)
        if message.error and any(message.guid in part.ids for part in parts):
            await self._sink.take(self._sink.mailbox, reading.bounce(message, self._fields[message.number]))
        elif message.error:  # If it is the hub's, its acceptance may be about to be recorded.
            return not (may_wait and any(not part.ids for part in parts))
        elif not parts and _says_something(message):
            await self._sink.observe(self._sink.mailbox, self._incoming(message))
        return True

    async def _parts_like(self, message: Message) -> list[Part]:
        """Messages may send by SMS what was meant as an iMessage, so both of a person's threads count."""
        handle = names.bare(message.chat)
        threads = [message.chat] if message.is_in_group else [handle, names.SMS + handle]
        tried = [part for thread in threads for part in await self._sink.tried(thread, message.at - _OURS_SECONDS)]
        return [part for part in tried if message.guid in part.ids or likeness.may_be(message, part)]

    def _incoming(self, message: Message, fields: Any = None) -> Incoming:
        incoming = reading.incoming(message, fields or self._fields[message.number])
        account = Person(one_line(self.server.detected_imessage or "").lower())
        return replace(incoming, sender=account) if message.is_from_me else incoming


def _says_something(message: Message) -> bool:
    is_void = message.item_type or message.error or message.is_unsent or reading.reaction(message)
    return not is_void and bool(reading.text_of(message))
