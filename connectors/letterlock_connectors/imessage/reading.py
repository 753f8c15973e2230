"""Translate one message of the Messages database."""

from typing import Any

from letterlock_connectors.chat.events import Reaction
from letterlock_connectors.contract import Bounce, Incoming, Person, Reference, ReplyPath
from letterlock_connectors.imessage import faults
from letterlock_connectors.imessage.wire import Message, Row
from letterlock_connectors.support.text import one_line, storable_json

TAPBACKS = {"love": "❤️", "like": "👍", "dislike": "👎", "laugh": "😂", "emphasize": "‼️", "question": "❓"}

SPLIT_SECONDS = 2.0
"""Messages stores a link's preview or a file apart from the words that were sent with it, up to so much later."""

# The server names only the six above, and does not say which emoji or sticker another is.
_OTHER_REACTIONS = {"sticker": "sticker", "2006": "emoji", "3006": "-emoji", "2007": "sticker", "3007": "-sticker"}


def reaction(message: Message) -> Reaction | None:
    kind = str(message.associated_message_type)
    is_known = kind.removeprefix("-") in TAPBACKS or kind in _OTHER_REACTIONS
    if not (is_known and message.associated_message_guid):
        return None
    kind = _OTHER_REACTIONS.get(kind, kind)
    key = message.associated_message_guid.rpartition("/")[2].removeprefix("bp:")  # As in p:0/GUID, for its first part.
    by = message.handle.address if message.handle else ""
    return Reaction(key, TAPBACKS.get(name := kind.removeprefix("-"), name), by, removed=kind.startswith("-"))


def text_of(message: Message) -> str:
    text = "\n".join(filter(None, [(message.subject or "").strip(), message.words]))
    if text or message.files:
        return text or "[file]"
    return "[iMessage app]" if message.balloon_bundle_id else ""


def incoming(message: Message, fields: Any) -> Incoming:
    """For one of the account's own, the sender is left empty."""
    chat, text, handle = message.chat, text_of(message), None if message.is_from_me else message.handle
    return Incoming(
        raw=storable_json(fields),
        key=message.guid,
        ids=(message.guid,),
        sender=Person(handle.address, verified=message.is_imessage) if handle else Person(""),
        kind="auto_reply" if message.is_auto_reply else "human",
        to=(chat,) if message.is_in_group or message.is_from_me else (),
        subject=one_line(message.chats[0].display_name or ""),
        text=text,
        fresh_text=text,
        cites=(message.thread_originator_guid,) if message.thread_originator_guid else (),
        refers_to=Reference(message.thread_originator_guid) if message.thread_originator_guid else None,
        thread=chat,
        room=chat,
        place="group" if message.is_in_group else "direct",
        edited_at=message.date_edited / 1000 if message.date_edited else None,
        reply=ReplyPath(to=(chat,)),
        provider_time=message.at,
        more_within=SPLIT_SECONDS if _may_be_split(message) else 0,
    )


def _may_be_split(message: Message) -> bool:
    has_link = "URLBalloon" in (message.balloon_bundle_id or "") or "://" in message.words
    return has_link or bool(message.files and not message.words)


def bounce(message: Message, fields: Any) -> Incoming:
    detail = faults.not_delivered(message.error or 0)
    return Incoming(
        raw=storable_json(fields),
        key=f"failed:{message.guid}",
        sender=Person(""),
        kind="bounce",
        text=detail,
        fresh_text=detail,
        thread=message.chat,
        place="group" if message.is_in_group else "direct",
        bounce=Bounce((message.guid,), detail=detail),
    )


def unreadable(row: Row, fields: Any) -> Incoming:
    return Incoming(storable_json(fields), row.guid, Person(""), provider_time=row.at, problem="event")
