"""The calls to the provider that make up an action. Each waits for the one before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa

from letterlock_connectors.contract import Button, File, Outgoing, Part
from letterlock_connectors.loading.missing import MissingKind
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import files, threads
from letterlock_hub.conversations.files import Listed
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import CannotReply, Invalid
from letterlock_hub.store import Table, Transaction, belongs_to, is_in, param
from letterlock_outbox.actions import choices, table
from letterlock_outbox.actions.states import PartState
from letterlock_outbox.actions.table import Action, actions


@dataclass
class StoredPart:
    action_id: str
    number: int
    state: PartState
    remote_ids: list[str]
    is_text: bool
    target: int | None
    """In an amendment: which part of the first action this one rewords or removes."""
    removes: bool
    """On a part of the first action: it has been removed."""
    payload: dict[str, Any]


parts = Table("parts", StoredPart, belongs_to("action_id", "actions"), key=["action_id", "number"])

_OF_ACTION = parts.query(parts.c.action_id == param("action"), order_by=[parts.c.number])
_LATEST_ACTIONS = (
    sa.select(actions.c.id)
    .where(actions.c.conversation_id == param("conversation"))
    .order_by(actions.c.position.desc())
    .limit(200)
)
_LATEST_SENT = parts.query(parts.c.action_id.in_(_LATEST_ACTIONS), is_in(parts.c.state, "sent"))
_RIVALS = parts.query(
    parts.c.action_id.in_(_LATEST_ACTIONS.where(actions.c.tried_at > sa.cast(param("since"), sa.Double))),
    is_in(parts.c.state, "sending", "unknown", "sent"),  # One that a person declared sent has no ids either.
)
_IN_THREAD = sa.select(conversations.c.id).where(
    conversations.c.channel_id == param("channel"),
    conversations.c.thread.in_([sa.cast(param(name), sa.Text) for name in ("thread", "notified")]),
)
_TRIED_ACTIONS = sa.select(actions.c.id).where(
    actions.c.conversation_id.in_(_IN_THREAD),
    is_in(actions.c.state, "sending", "unknown") | (actions.c.tried_at >= sa.cast(param("since"), sa.Double)),
)
_TRIED = parts.query(parts.c.action_id.in_(_TRIED_ACTIONS))


def can_plan(channel: Channel) -> bool:
    return not isinstance(channel.connector, MissingKind)


def require_connector(channel: Channel) -> None:
    if not can_plan(channel):
        raise CannotReply("This channel's connector does not run, so nothing was sent. Try again later, or escalate.")


def plan(tx: Transaction, channel: Channel, conversation: Conversation, action: Action) -> list[StoredPart]:
    """For an action that has no parts yet.

    An amendment rewords the parts that stand, one for one, then adds what is more or removes what is left.
    """
    require_connector(channel)
    message = outgoing(tx, conversation, action, with_bytes=False)
    is_retraction = action.operation == "retract"
    planned = [] if is_retraction else channel.connector.split(channel.settings, message)
    old = standing(tx, action.amends_id) if action.amends_id else []
    if not planned and not old:
        raise Invalid(("text", "has nothing in it that this channel can show"))
    pairs = zip_longest(planned, [each for each in old if each.is_text or is_retraction])
    return [
        _insert(tx, conversation, action, number, part, target.number if target else None)
        for number, (part, target) in enumerate(pairs, 1)
    ]


def rehearse(tx: Transaction, channel: Channel, conversation: Conversation, action: Action) -> None:
    """Split it outside any write. A chat's kind keeps what it has rendered, so `plan` then holds up nobody."""
    channel.connector.split(channel.settings, outgoing(tx, conversation, action, with_bytes=False))


def plan_again(tx: Transaction, channel: Channel, conversation: Conversation, action: Action) -> None:
    for part in of(tx, action):
        parts.delete(tx, part)
    plan(tx, channel, conversation, action)


def append(tx: Transaction, conversation: Conversation, action: Action, part: Part) -> StoredPart:
    return _insert(tx, conversation, action, len(of(tx, action)) + 1, part, None)


def _insert(
    tx: Transaction, conversation: Conversation, action: Action, number: int, part: Part | None, target: int | None
) -> StoredPart:
    """Without a `part`, it removes its target."""
    removes, part = part is None, part or Part({})
    stored = StoredPart(action.id, number, "queued", list(part.ids), part.is_text, target, removes, part.payload)
    parts.insert(tx, stored)
    # Before the send, since an answer may come sooner than its outcome is recorded.
    threads.remember(tx, conversation, part.ids, action.id)
    return stored


def of(tx: Transaction, action: Action) -> list[StoredPart]:
    return tx.all(_OF_ACTION, action=action.id)


def lock_all(tx: Transaction, action_ids: Sequence[str]) -> list[tuple[Action, Conversation, list[StoredPart]]]:
    """The actions of `table.lock_later`, each with its conversation and its parts."""
    locked = table.lock_later(tx, action_ids)
    for action_id in action_ids:
        tx.read_ahead(_OF_ACTION, action=action_id)
    return [(action, conversation, of(tx, action)) for action, conversation in locked()]


def first_ids(tx: Transaction, action_id: str) -> tuple[str, ...]:
    return tuple(part.remote_ids) if (part := parts.get(tx, action_id, 1)) else ()


def standing(tx: Transaction, action_id: str) -> list[StoredPart]:
    """The parts that its readers can see."""
    return [part for part in tx.all(_OF_ACTION, action=action_id) if part.state == "sent" and not part.removes]


def carry_over(tx: Transaction, original: Action, part: StoredPart) -> None:
    """Bring the first action's parts up to date with one that an amendment has sent."""
    if part.target is None:
        parts.insert(tx, replace(part, action_id=original.id, number=len(of(tx, original)) + 1))
    elif part.removes:
        parts.update(tx, parts.must_get(tx, original.id, part.target), removes=True)


def mark_removed(tx: Transaction, action_id: str, name: str) -> None:
    for part in standing(tx, action_id):
        if name in part.remote_ids:
            parts.update(tx, part, removes=True)


def claimed(tx: Transaction, conversation: Conversation) -> frozenset[str]:
    """The provider's names for the conversation's latest sent parts."""
    return frozenset(name for part in tx.all(_LATEST_SENT, conversation=conversation.id) for name in part.remote_ids)


def rivals(tx: Transaction, action: Action) -> tuple[Part, ...]:
    """The parts that were tried after this action in its conversation, and whose messages are not known."""
    stored = tx.all(_RIVALS, conversation=action.conversation_id, since=action.tried_at or action.created_at)
    return tuple(Part(part.payload, is_text=part.is_text) for part in stored if not part.remote_ids)


def tried(tx: Transaction, channel_id: str, thread: str, since: float) -> list[Part]:
    """Whatever became of their actions, since one that a person has dropped may have gone out all the same."""
    stored = tx.all(_TRIED, channel=channel_id, thread=thread, notified=threads.NOTIFICATIONS + thread, since=since)
    return [Part(part.payload, tuple(part.remote_ids), is_text=part.is_text) for part in stored]


def current(tx: Transaction, action: Action, planned: list[StoredPart] | None = None) -> StoredPart | None:
    """The first part that is not sent. `planned` are its parts, if the caller has them."""
    return next((part for part in planned or of(tx, action) if part.state != "sent"), None)


def in_doubt(tx: Transaction, action: Action) -> bool:
    return any(part.state in ("sending", "unknown") for part in of(tx, action))


def mark_current(tx: Transaction, action: Action, state: PartState) -> None:
    if part := current(tx, action):
        parts.update(tx, part, state=state)


def outgoing(tx: Transaction, conversation: Conversation, action: Action, *, with_bytes: bool) -> Outgoing:
    """All that a connector or a filter is told. Its words come from the action's `Content` alone, never from a task."""

    def file(listed: Listed) -> File:
        data = files.content_of(tx, action.workspace_id, listed["blob"]) if with_bytes else b""
        return File(listed["filename"], listed["content_type"], data)

    content = action.content
    channel = channels.get(tx, action.channel_id) if content.choices else None
    has_buttons = channel is not None and channel.connector.limits.buttons >= len(content.choices)
    return Outgoing(
        id=action.id,
        mailbox=conversation.mailbox,
        to=tuple(content.to),
        cc=tuple(content.cc),
        subject=content.subject,
        text=content.text
        if has_buttons
        else choices.listed_after(content.text, content.choices, literal=action.literal),
        files=tuple(map(file, content.attachments)),
        context=action.context,
        automatic=action.automatic,
        at=action.due_at,
        interim=action.interim,
        literal=action.literal,
        buttons=choices.buttons(content.choices) if has_buttons else tuple(Button(**each) for each in action.buttons),
        bcc=tuple(content.bcc),
        display_name=content.display_name,
        signature=content.added_signature,
    )
