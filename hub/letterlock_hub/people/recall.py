"""Whose memory a task has, and what is in it.

A task has one only if a single proven sender wrote all of its messages to us alone, so that a reply reaches nobody
else. That is judged afresh at each call, since a message may have joined.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_client.models import MOST_EARLIER_CONVERSATIONS, EarlierConversation
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import parties
from letterlock_hub.conversations.messages import IS_ACCEPTED, Message, envelopes, messages
from letterlock_hub.conversations.parties import Readers, Sight
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import NoMemory
from letterlock_hub.people import addresses, facts
from letterlock_hub.people.visits import senders_in, visits
from letterlock_hub.store import Statement, Transaction, param
from letterlock_hub.tasks import task_messages
from letterlock_hub.tasks.table import Task

_IN_A_GROUP = "Others take part in this task's conversation, or would get its reply."

_f, _v, _m, _c = facts.facts.c, visits.c, messages.c, conversations.c
_FACT, _EARLIER, _HERE = (sa.literal_column(f"'{name}'", sa.Text) for name in ("fact", "earlier", "here"))
_BLANK, _NEVER = sa.literal_column("''", sa.Text), sa.literal_column("0.0", sa.Integer)
_LATEST = (
    sa.select(_EARLIER.label("what"), _v.conversation_id, _m.subject, _m.channel, _m.received_at)
    .where(_v.workspace_id == param("workspace"), _v.sender.in_(addresses.SAME_PERSON))
    .where(_v.conversation_id != param("conversation"), _m.id == _v.message_id, IS_ACCEPTED)
    .where(_c.id == _v.conversation_id, _c.agent == param("agent"), ~_c.erasing)
    .order_by(_v.message_id.desc())
    .limit(sa.literal_column(str(MOST_EARLIER_CONVERSATIONS)))
)
# One statement, since every claim of a proven sender's task runs it.
_EVERYTHING = Statement(
    sa.union_all(
        sa.select(_FACT, _f.key, _f.value, _BLANK, _f.updated_at).where(*facts.OF_PERSON, _f.agent == param("agent")),
        sa.select(_LATEST.subquery()),
        sa.select(_HERE, _BLANK, _BLANK, _BLANK, _NEVER).where(
            _v.conversation_id == param("conversation"), _v.sender == sa.cast(param("sender"), sa.Text)
        ),
    )
)


@dataclass
class Recalled:
    sender: str
    memory: dict[str, Any] = field(default_factory=dict)
    earlier: list[EarlierConversation] = field(default_factory=list)
    """Newest first."""


def of_task(tx: Transaction, task: Task) -> Recalled | NoMemory:
    if task.conversation_id is None:
        return NoMemory("This task is a job, and has no sender.")
    conversation, channel = conversations.must_get(tx, task.conversation_id), channels.get(tx, task.channel_id)
    return of_messages(tx, task, conversation, channel, task_messages.addressed(tx, task))


def required(tx: Transaction, task: Task) -> Recalled:
    if isinstance(found := of_task(tx, task), NoMemory):
        raise found
    return found


def of_messages(
    tx: Transaction, task: Task, conversation: Conversation, channel: Channel | None, addressed: Sequence[Message]
) -> Recalled | NoMemory:
    if channel is None or not addressed:
        return NoMemory("This task has no sender, or its channel was deleted.")
    if not all(map(parties.is_proven, addressed)):
        return NoMemory("This task's sender is not proven to be the person whom they claim to be.")
    is_chat, senders = parties.is_chat(conversation), {message.sender_address for message in addressed}
    if len(senders) > 1 or not (is_chat or all(map(parties.is_private, addressed))):
        return NoMemory(_IN_A_GROUP)
    found = Recalled(addresses.sender_on(channel, senders.pop()))
    whose = {"workspace": task.workspace_id, "agent": task.agent, "sender": found.sender}
    rows = sorted(tx.tuples(_EVERYTHING, conversation=conversation.id, **whose), key=lambda row: (row[4], row[1]))
    if is_chat and not any(row[0] == "here" for row in rows):
        return NoMemory(_IN_A_GROUP)
    for what, name, text, channel_name, time in rows:
        if what == "fact":
            found.memory[name] = from_json(text)
        elif what == "earlier":
            found.earlier.insert(0, EarlierConversation(id=name, channel=channel_name, subject=text, written_at=time))
    return found


def earlier_sights(tx: Transaction, task: Task) -> dict[str, Sight]:
    """By the id of each earlier conversation, what a task may read there."""
    if isinstance(found := of_task(tx, task), NoMemory) or not found.earlier:
        return {}
    person = addresses.same_person(tx, task.workspace_id, found.sender)
    return {each.id: _sight(tx, conversations.must_get(tx, each.id), person) for each in found.earlier}


def addresses_in(tx: Transaction, conversation_id: str, person: set[str]) -> set[str]:
    """Those of a person's addresses from which they have written there in private."""
    return {addresses.bare(each) for each in senders_in(tx, conversation_id) if each in person}


def _sight(tx: Transaction, conversation: Conversation, person: set[str]) -> Sight:
    """Narrower than a task's sight of its own thread: a reply to someone else is never in it."""
    if parties.is_chat(conversation):
        return Sight()
    if not (theirs := addresses_in(tx, conversation.id, person)):
        return Sight(Readers(frozenset(person)))
    seen = [mail for mail in envelopes(tx, conversation.id) if parties.has_had(theirs, mail)]
    return Sight(Readers(frozenset(theirs)), seen)
