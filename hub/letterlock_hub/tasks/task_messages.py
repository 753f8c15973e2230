"""A task's messages, the history that it is shown beside them, and what its senders may know."""

from collections.abc import Sequence

import sqlalchemy as sa

from letterlock_hub.conversations.messages import (
    HISTORY_CHARACTERS,
    HISTORY_LENGTH,
    IN_CONVERSATION,
    IS_HISTORY,
    Envelope,
    Message,
    envelope_query,
    messages,
)
from letterlock_hub.conversations.parties import Mail, Readers, Sight, is_chat, is_private, is_proven, may_share, sight
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.store import Query, Statement, Transaction, is_in, paging, param
from letterlock_hub.store.paging import Conditions
from letterlock_hub.tasks.table import Task, tasks

SHORT_CHARACTERS = 20_000
"""The messages of such a task may be read together with those of many others, or on the event loop."""

_c = messages.c
_reader = tasks.sql.alias("reader").c
IS_UNREAD = sa.exists().where(
    _reader.id == _c.task_id, is_in(_reader.state, "ready", "blocked"), _reader.read_through < _c.position
)
"""The message's task is queued, and no agent has been given the message yet."""
IN_TASK = (
    IN_CONVERSATION,
    _c.position.between(param("first"), param("last")),
    _c.task_id == param("task"),
    is_in(_c.direction, "in"),
)
_OF_TASK = messages.query(*IN_TASK, order_by=[_c.position])
_IN_HISTORY = (
    IN_CONVERSATION,
    IS_HISTORY,
    _c.task_id.is_(None)
    | is_in(_c.direction, "out")
    | ((_c.task_id != param("task")) & ((_c.position < param("before")) | ~IS_UNREAD)),
)


def _history(*only: sa.ColumnElement[bool]) -> tuple[Statement, Query[Message]]:
    sizes = sa.select(_c.position, _c.characters).where(*_IN_HISTORY, *only).order_by(_c.position.desc())
    rows = messages.query(*_IN_HISTORY, *only, _c.position >= param("first"), order_by=[_c.position])
    return Statement(sizes.limit(HISTORY_LENGTH)), rows


_HISTORY = _history()
_ENVELOPES_OF_TASK = envelope_query(*IN_TASK)


def of_task(tx: Transaction, task: Task) -> list[Message]:
    """Oldest first. A job has none."""
    return tx.all(_OF_TASK, **span(task))


def read_ahead(tx: Transaction, task: Task) -> None:
    tx.read_ahead(_OF_TASK, **span(task))


def addressed(tx: Transaction, task: Task, own: list[Message] | None = None) -> list[Message]:
    """The messages whose senders it writes to: its own, after those that asked for its schedule."""
    return [*_asked_in(tx, task), *(of_task(tx, task) if own is None else own)]


def still_stored(tx: Transaction, message_ids: Sequence[str]) -> list[Message]:
    return [message for each in message_ids if (message := messages.get(tx, each))]


def readers(tx: Transaction, conversation: Conversation, task: Task, own: Sequence[Mail]) -> Readers:
    """A firing that no message asked for is taken to be for everyone, and so sees only what all of them have."""
    found = Readers.of([*_asked_in(tx, task), *own])
    return Readers(frozenset(conversation.participants)) if task.firing and not found.people else found


def _asked_in(tx: Transaction, task: Task) -> list[Message]:
    return still_stored(tx, task.firing["asked_in"]) if task.firing else []


def envelopes_of_task(tx: Transaction, task: Task) -> list[Envelope]:
    return tx.all(_ENVELOPES_OF_TASK, **span(task))


def span(task: Task) -> dict[str, object]:
    """The parameters that find a task's messages."""
    return {"conversation": task.conversation_id or "", "task": task.id, "first": task.turn, "last": task.newest}


def history(tx: Transaction, conversation_id: str, task_id: str, before: int, only: Conditions) -> list[Message]:
    """The latest of other tasks' messages, chatter and what the hub sent. From `before` on, none that is unread."""
    of_sizes, of_rows = _history(*only) if only else _HISTORY
    sizes = tx.tuples(of_sizes, conversation=conversation_id, task=task_id, before=before)
    if not (count := paging.fitting([characters for _, characters in sizes], HISTORY_CHARACTERS)):
        return []
    return tx.all(of_rows, conversation=conversation_id, task=task_id, before=before, first=sizes[count - 1][0])


def sight_of(tx: Transaction, task: Task) -> Sight:
    """What a task of a conversation may be shown."""
    conversation = conversations.must_get(tx, task.conversation_id)
    if is_chat(conversation):
        return Sight()
    return sight(tx, conversation, readers(tx, conversation, task, envelopes_of_task(tx, task)))


def may_join(tx: Transaction, conversation: Conversation, task: Task, joining: Sequence[Mail]) -> bool:
    if is_chat(conversation):
        return not any(is_after_new(conversation, task, each) for each in joining)
    own: list[Mail] = [*_asked_in(tx, task), *envelopes_of_task(tx, task)]
    # Its agent may have been given the sender's memory, which is not for a Reply-To of theirs either.
    had_a_memory = task.claims and own and all(is_proven(each) and is_private(each) for each in own)
    if had_a_memory and Readers.of(joining).people != Readers.of(own).people:
        return False
    return may_share(tx, conversation, own, joining)


def is_after_new(conversation: Conversation, task: Task, message: Mail) -> bool:
    """Whether a `/new` stands between the task and the message."""
    return task.history_from < conversation.history_from <= message.position


def since_new(position: int) -> Conditions:
    """On a conversation's messages. They leave out the confirmation of the `/new` at that position too."""
    is_confirmation = _c.task_id.is_(None) & _c.flags.contains('"notice"')
    return [_c.position >= position, ~is_confirmation] if position else []
