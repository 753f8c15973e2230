"""Messages, in and out. Nothing private is ever one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_client.models import Direction, MessageStatus
from letterlock_connectors.contract import Incoming, MessageKind
from letterlock_hub.conversations import files
from letterlock_hub.conversations.files import Listed
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.ids import new_id
from letterlock_hub.store import Query, Statement, Table, Transaction, belongs_to, is_in, param, partial_index
from letterlock_hub.store.paging import Conditions

HISTORY_LENGTH = 50
LAST_POSITION = 2**31 - 1
HISTORY_CHARACTERS = 1_000_000


@dataclass
class Message:
    id: str
    workspace_id: str
    conversation_id: str
    channel: str
    position: int
    direction: Direction
    status: MessageStatus
    reason: str | None
    detail: str | None
    task_id: str | None
    action_id: str | None
    fingerprint: bytes | None
    """Equal for every redelivery to one mailbox."""
    raw_blob: str | None
    received_at: float
    provider_time: float
    """When the provider took it, which after downtime is long before the hub did."""
    characters: int
    kind: MessageKind
    sender_address: str
    sender_name: str
    sender_verified: bool
    to: list[str]
    cc: list[str]
    subject: str
    attachments: list[Listed]
    flags: list[str]
    reply: dict[str, Any]
    """The connector's `ReplyPath`."""
    origin: dict[str, str]
    # The large columns come last, where SQLite need not read past them for the others.
    fresh_text: str | None
    """Null when it equals `text`."""
    text: str
    reactions: dict[str, list[str]] = field(default_factory=dict)
    edited_at: float | None = None
    deleted_at: float | None = None
    traceparent: str | None = None
    refers_to_id: str | None = None
    """The message of this conversation that it points at."""
    is_routine: bool = False
    """It is set aside and nobody need be told, as with an absence notice that answers our mail."""
    choices: list[str] = field(default_factory=list)
    """The answers that a message of ours offered."""
    ask_id: str | None = None
    """The question in whose exchange it came. It is an answer to that only if its `reason` says so."""


class Envelope(NamedTuple):
    """A message without its body."""

    id: str
    position: int
    direction: Direction
    status: MessageStatus
    task_id: str | None
    kind: MessageKind
    subject: str
    sender_address: str
    sender_verified: bool
    to: list[str]
    cc: list[str]
    reply: dict[str, Any]


CHATTER = "chatter"
SPAM = "spam"
STOP = "stop"
ANSWER = "answer"
CHOICE = "choice"
"""The flag of a message that is a press of a button."""
UNREADABLE_PREFIX = "unreadable_"
_UNREADABLE = "status = 'ignored' AND substr(reason, 1, 11) = 'unreadable_'"
_SET_ASIDE = "status <> 'accepted'"

messages = Table(
    "messages",
    Message,
    belongs_to("conversation_id", "conversations"),
    # A message is stored once however often it comes.
    partial_index("messages_once", "fingerprint", where="fingerprint IS NOT NULL", unique=True),
    sa.Index("messages_of_conversation", "conversation_id", "position"),
    partial_index("messages_of_action", "action_id", where="action_id IS NOT NULL"),
    sa.Index("messages_of_workspace", "workspace_id", "id"),
    partial_index("messages_quarantined", "workspace_id", "id", where="status = 'quarantined'"),
    partial_index("messages_quarantined_from", "workspace_id", "sender_address", where="status = 'quarantined'"),
    partial_index("messages_unreadable", "workspace_id", where=_UNREADABLE),
    partial_index("messages_not_accepted", "workspace_id", "id", where=_SET_ASIDE),
    partial_index("messages_of_ask", "ask_id", where="ask_id IS NOT NULL"),
    added_from="refers_to_id",
    in_sets=True,
)

_c = messages.c
IS_ACCEPTED = is_in(_c.status, "accepted")
IS_HISTORY = IS_ACCEPTED | is_in(_c.reason, CHATTER)
IS_QUARANTINED = is_in(_c.status, "quarantined")
IS_SET_ASIDE: sa.ColumnElement[bool] = sa.literal_column(f"(messages.{_SET_ASIDE})")
IS_UNREADABLE: sa.ColumnElement[bool] = sa.literal_column(f"({_UNREADABLE})")


IN_CONVERSATION = _c.conversation_id == param("conversation")
_LATEST_INBOUND = messages.query(
    IN_CONVERSATION, IS_ACCEPTED, is_in(_c.direction, "in"), order_by=[_c.position.desc()], limit=1
)
_INBOUND_BETWEEN = messages.query(
    IN_CONVERSATION,
    IS_ACCEPTED,
    is_in(_c.direction, "in"),
    _c.position.between(param("first"), param("last")),
    _c.sender_address == sa.func.coalesce(sa.cast(param("sender"), sa.Text), _c.sender_address),
    order_by=[_c.position.desc()],
    limit=10,
)
_LATEST_FROM = messages.query(
    IN_CONVERSATION,
    is_in(_c.direction, "in"),
    _c.sender_address == param("sender"),
    order_by=[_c.position.desc()],
    limit=1,
)
_NEWEST_SEEN = messages.query(
    IN_CONVERSATION,
    is_in(_c.direction, "in"),
    ~is_in(_c.status, "ignored"),
    (_c.position <= param("cited")) | (_c.provider_time < param("before")),
    order_by=[_c.position.desc()],
    limit=1,
)
_ID_OF = Statement(sa.select(_c.id).where(_c.fingerprint == param("fingerprint")))
_SENT_BY = Statement(sa.select(_c.id).where(_c.action_id == param("action")))
_ANY_ACCEPTED = Statement(sa.select(_c.id).where(IN_CONVERSATION, IS_ACCEPTED).order_by(_c.position.desc()).limit(1))


def _before(*only: sa.ColumnElement[bool]) -> Query[Message]:
    where = (IN_CONVERSATION, IS_HISTORY, _c.position < param("before"), *only)
    return messages.query(*where, order_by=[_c.position.desc()], limit=10)


def envelope_query(*where: sa.ColumnElement[bool]) -> Query[Envelope]:
    def load(row: Sequence[Any]) -> Envelope:
        return Envelope._make([*row[:-3], *map(from_json, row[-3:])])

    return Query(sa.select(*(_c[name] for name in Envelope._fields)).where(*where).order_by(_c.position), load)


_IN_HISTORY_BY_ID = messages.query(_c.id == param("id"), IS_HISTORY)
_CUT = {name: sa.func.substr(_c[name], 1, sa.cast(param("characters"), sa.Integer)) for name in ("fresh_text", "text")}
_BEGINNING = Query(sa.select(*(_CUT.get(each.name, each) for each in _c)).where(_c.id == param("id")), messages.load)
_BEFORE = _before()
_ENVELOPES = envelope_query(IN_CONVERSATION, IS_HISTORY)
_EVERY_ENVELOPE = envelope_query(IN_CONVERSATION)


def beginning(tx: Transaction, message_id: str, characters: int) -> Message | None:
    """The message, with no more than so much of its text."""
    return tx.first(_BEGINNING, id=message_id, characters=characters)


def any_accepted(tx: Transaction, conversation_id: str) -> bool:
    return tx.scalar(_ANY_ACCEPTED, conversation=conversation_id) is not None


def id_sent_by(tx: Transaction, action_id: str) -> str | None:
    found: str | None = tx.scalar(_SENT_BY, action=action_id)
    return found


def id_of(tx: Transaction, fingerprint: bytes) -> str | None:
    found: str | None = tx.scalar(_ID_OF, fingerprint=fingerprint)
    return found


def newest_seen(tx: Transaction, conversation_id: str, *, cited: int, before: float) -> Message | None:
    """The newest inbound message that an answer can be to: up to the position `cited`, or from `before` a time."""
    return tx.first(_NEWEST_SEEN, conversation=conversation_id, cited=cited, before=before)


def newest_first(tx: Transaction, conversation_id: str, only: Conditions | None = None) -> Iterator[Message]:
    """Every accepted and sent message, read a few at a time."""
    before, query = LAST_POSITION, _before(*only) if only else _BEFORE
    while some := tx.all(query, conversation=conversation_id, before=before):
        yield from some
        before = some[-1].position


def read_latest_ahead(tx: Transaction, conversation_id: str) -> None:
    tx.read_ahead(_LATEST_INBOUND, conversation=conversation_id)


def latest_inbound(tx: Transaction, conversation_id: str) -> list[Message]:
    """The newest accepted inbound message, in a list that is empty if there is none."""
    return tx.all(_LATEST_INBOUND, conversation=conversation_id)


def latest_from(tx: Transaction, conversation_id: str, sender: str) -> Message | None:
    """Whether or not it was accepted."""
    return tx.first(_LATEST_FROM, conversation=conversation_id, sender=sender)


def latest_between(
    tx: Transaction, conversation_id: str, first: int, last: int, sender: str | None = None
) -> list[Message]:
    """The last few accepted inbound messages within these positions, oldest first."""
    return tx.all(_INBOUND_BETWEEN, conversation=conversation_id, first=first, last=last, sender=sender)[::-1]


def envelopes(tx: Transaction, conversation_id: str, *, even_set_aside: bool = False) -> list[Envelope]:
    """Of every accepted and sent message, oldest first."""
    return tx.all(_EVERY_ENVELOPE if even_set_aside else _ENVELOPES, conversation=conversation_id)


def pointed_at(tx: Transaction, by: Sequence[Message], known: Sequence[Message]) -> list[Message]:
    """The history that these messages refer to, apart from what is `known`."""
    wanted = {message.refers_to_id for message in by} - {None, *(message.id for message in (*by, *known))}
    return [found for message_id in wanted if (found := tx.first(_IN_HISTORY_BY_ID, id=message_id))]


def blank(tx: Transaction, conversation: Conversation, incoming: Incoming, fingerprint: bytes) -> Message:
    """Store the bytes of a message, and return its row as an accepted one at the conversation's position."""
    message_id, workspace_id, reply = new_id("msg"), conversation.workspace_id, incoming.reply
    stored = [files.store(tx, workspace_id, file) for file in incoming.files]
    return Message(
        id=message_id,
        workspace_id=workspace_id,
        conversation_id=conversation.id,
        channel=conversation.channel,
        position=conversation.position,
        direction="in",
        status="accepted",
        reason=None,
        detail=None,
        task_id=None,
        action_id=None,
        fingerprint=fingerprint,
        raw_blob=files.keep(tx, workspace_id, incoming.raw),
        received_at=tx.now,
        provider_time=incoming.provider_time or tx.now,
        characters=len(incoming.text),
        kind=incoming.kind,
        sender_address=incoming.sender.address,
        sender_name=incoming.sender.name,
        sender_verified=incoming.sender.verified,
        to=list(incoming.to),
        cc=list(incoming.cc),
        subject=incoming.subject,
        attachments=[files.attach(tx, workspace_id, message_id, file) for file in stored],
        flags=list(incoming.flags),
        reply={
            "to": reply.to,
            "others": reply.others,
            "subject": reply.subject,
            "context": reply.context,
            "sender": reply.sender,
        },
        origin=incoming.origin,
        fresh_text=None if incoming.fresh_text == incoming.text else incoming.fresh_text,
        text=incoming.text,
        edited_at=incoming.edited_at,
    )
