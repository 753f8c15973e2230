"""A task's questions to its agent's contacts. Each is an exchange: one action, and the messages that name it.

The action and those messages are in the contact's conversation. Every change to a row is made under its task's lock.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_client.units import DAY
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.messages import ANSWER, Message, messages
from letterlock_hub.store import Table, Transaction, is_in, param, partial_index
from letterlock_hub.tasks.table import Task, tasks

LATE_SECONDS = DAY
"""For this long after its wait, a plain chat message may still be the answer to a question that has none."""
BURST_SECONDS = 30
"""For this long after an answer, a plain chat message may be the rest of it."""
MOST_LISTED = 50


@dataclass
class Ask:
    id: str
    """The id of the question's action."""
    workspace_id: str
    task_id: str
    origin_id: str
    """The conversation, or else the first job, that its task comes from."""
    conversation_id: str
    """The contact's."""
    contact: str
    sameness: str
    """A digest of what was asked."""
    asker: bytes
    """A digest of the customer and the contact, for counting."""
    address: bytes
    firm: bytes | None
    """The `key` of the contact's address and, if colleagues may answer, of its domain."""
    has_thread: bool
    """Its question began a conversation that is about nothing else."""
    round: int
    created_at: float
    listens_until: float = 0
    """Until then, a plain message in the contact's direct chat may belong to it."""
    left_at: float | None = None
    """Since when the contact may have the question."""
    answered_at: float | None = None
    """Of its latest answer."""
    unread_id: str | None = None
    """That answer, until its task has been claimed since."""
    repeats: int = 0
    """How often it was asked again after it had its outcome."""


asks = Table(
    "asks",
    Ask,
    sa.Index("asks_of_task", "task_id"),
    sa.Index("asks_of_origin", "origin_id"),
    sa.Index("asks_of_conversation", "conversation_id"),
    sa.Index("asks_of_asker", "asker", "created_at"),
    sa.Index("asks_listening", "address", "listens_until"),
    partial_index("asks_unread", "unread_id", where="unread_id IS NOT NULL"),
)

_c, _m = asks.c, messages.c
_OF_TASK = asks.query(_c.task_id == param("task"), order_by=[_c.id])
_OF_ORIGIN = asks.query(_c.origin_id == param("origin"), order_by=[_c.id.desc()], limit=MOST_LISTED)
_IN_CONVERSATION = asks.query(_c.conversation_id == param("conversation"), order_by=[_c.id.desc()], limit=MOST_LISTED)
_LISTENING = asks.query(_c.address.in_([param("one"), param("other")]), _c.listens_until > param("now"))
_MESSAGES = messages.query(_m.ask_id == param("ask"), order_by=[_m.id])
IS_AN_ANSWER = is_in(_m.reason, ANSWER)


def key(channel_id: str, address: str) -> bytes:
    return threads.scoped_digest(channel_id, "", address.lower())


def of_task(tx: Transaction, task: Task) -> list[Ask]:
    return tx.all(_OF_TASK, task=task.id) if task.asks else []


def of_origin(tx: Transaction, origin_id: str) -> list[Ask]:
    """The latest, newest first."""
    return tx.all(_OF_ORIGIN, origin=origin_id)


def in_conversation(tx: Transaction, conversation_id: str) -> list[Ask]:
    """The latest, newest first."""
    return tx.all(_IN_CONVERSATION, conversation=conversation_id)


def listening(tx: Transaction, one: bytes, other: bytes) -> list[Ask]:
    """Those to either address, oldest first. A chat names a person and their room apart."""
    return sorted(tx.all(_LISTENING, one=one, other=other, now=tx.now), key=lambda ask: ask.id)


def received(tx: Transaction, ask_id: str) -> list[Message]:
    """All that has come in its exchange, such as an absence notice or a bounce."""
    return tx.all(_MESSAGES, ask=ask_id)


def answers(tx: Transaction, ask: Ask) -> list[Message]:
    found = received(tx, ask.id) if ask.answered_at is not None else []
    return [message for message in found if message.reason == ANSWER]


def is_answer_for(task_id: str) -> sa.ColumnElement[bool]:
    return IS_AN_ANSWER & sa.exists().where(_c.id == _m.ask_id, _c.task_id == task_id)


def lineage(tx: Transaction, task: Task) -> list[Task]:
    """A task, and those that it follows on from, as far back as a conversation's."""
    found = [task]
    while not found[-1].conversation_id and found[-1].parent_id and (parent := tasks.get(tx, found[-1].parent_id)):
        found.append(parent)
    return found


def mark_read(tx: Transaction, task: Task) -> None:
    """For a task that is being claimed."""
    for ask in of_task(tx, task):
        if ask.unread_id:
            asks.update(tx, ask, unread_id=None)


def stop_waiting(tx: Transaction, ask_id: str) -> None:
    if (ask := asks.get(tx, ask_id)) and ask.listens_until > tx.now + LATE_SECONDS:
        asks.update(tx, ask, listens_until=tx.now + LATE_SECONDS)


def has_left(tx: Transaction, ask: Ask) -> None:
    """What the contact writes next is no longer the rest of an earlier answer."""
    asks.update(tx, ask, left_at=tx.now)
    for other in listening(tx, ask.address, ask.address):
        if other.id != ask.id and (other.answered_at is not None or other.task_id == ask.task_id):
            asks.update(tx, other, listens_until=0)
