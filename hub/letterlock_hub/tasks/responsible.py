"""On whose behalf a task is worked.

A task's row notes a person, for showing. Only `responsible_for` decides whose credential is lent, and it judges afresh
each time: a stranger's message may have joined, a link may have ended, and the operator may have been deleted.
"""

from collections.abc import Callable, Sequence

import sqlalchemy as sa

from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.parties import is_chat
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.identity import operator_links
from letterlock_hub.identity.principals import Principal, principals
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks import task_messages
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks

_c = tasks.c
# One for each partial index.
_RELEASE = [
    Statement(
        sa.update(tasks.sql)
        .where(_c.workspace_id == param("workspace"), is_in(_c.state, *states), _c.responsible_id == param("operator"))
        .values(responsible_id=sa.null(), responsible=sa.null())
    )
    for states in (["ready"], ["running"], ["blocked", "waiting"])
]


def responsible_for(tx: Transaction, task: Task) -> Principal | None:
    if task.conversation_id:
        conversation = conversations.get(tx, task.conversation_id)
        return _writer_of(tx, task, conversation, lambda: task_messages.addressed(tx, task))
    if task.responsible_id is None:
        return None
    if not _inherits(task):
        return principals.get(tx, task.responsible_id)
    # It has the person only if its parent had them when it was made, and has them still.
    person = responsible_for(tx, parent) if (parent := tasks.get(tx, task.parent_id)) else None
    return person if person and person.id == task.responsible_id else None


def name(task: Task, person: Principal | None) -> None:
    """Change the object, and not the stored row."""
    task.responsible_id, task.responsible = (person.id, person.name) if person else (None, None)


def refresh(tx: Transaction, task: Task) -> None:
    """Bring a locked task's row up to date."""
    _store(tx, task, responsible_for(tx, task))


def refresh_from(tx: Transaction, task: Task, conversation: Conversation, addressed: list[Message]) -> None:
    """As `refresh`, for a caller that has read the task's conversation and messages."""
    _store(tx, task, _writer_of(tx, task, conversation, lambda: addressed))


def _store(tx: Transaction, task: Task, person: Principal | None) -> None:
    if task.responsible_id != (person and person.id):
        tasks.update(tx, task, responsible_id=person and person.id, responsible=person and person.name)


def as_of_now(tx: Transaction, shown: Sequence[Task]) -> None:
    """For showing. A task that has ended keeps the person of its last claim."""
    for task in shown:
        if task.state not in ENDED and (task.conversation_id or _inherits(task)):
            name(task, responsible_for(tx, task))


def release(tx: Transaction, operator: Principal) -> None:
    """The operator is being deleted, so their open tasks are nobody's."""
    for statement in _RELEASE:
        tx.run(statement, workspace=operator.workspace_id, operator=operator.id)


def _inherits(job: Task) -> bool:
    """An operator may name a `parent` too, and is then responsible in their own right."""
    return job.responsible_id not in (None, job.creator_id) and job.schedule_id is None


def _writer_of(
    tx: Transaction, task: Task, conversation: Conversation | None, addressed: Callable[[], list[Message]]
) -> Principal | None:
    """The operator who wrote all of its messages, and all of those that asked for its schedule."""
    if conversation is None or not is_chat(conversation):
        return None
    written = addressed()
    senders = {message.sender_address for message in written}
    if len(senders) != 1 or not all(map(_is_own_words, written)):
        return None
    if (operator := operator_behind(tx, conversation.channel_id, senders.pop())) is None:
        return None
    if firing := task.firing:
        is_whole = firing["asked_in"] and {message.id for message in written}.issuperset(firing["asked_in"])
        return operator if is_whole and firing["responsible"] == operator.id else None
    return operator


def operator_behind(tx: Transaction, channel_id: str, address: str) -> Principal | None:
    """The operator who is linked to a chat's address or, on the console's chat page, whose id it is."""
    if address.startswith("opr_") and (channel := channels.get(tx, channel_id)) and channel.is_in_console:
        return principals.get(tx, address)
    link = operator_links.of_person(tx, channel_id, address)
    operator = principals.get(tx, link.operator_id) if link else None
    return operator if link and operator and operator.token_hash == link.token_hash else None


def _is_own_words(message: Message) -> bool:
    """An SMS is never verified."""
    return message.kind == "human" and message.sender_verified and FORWARDED not in message.flags
