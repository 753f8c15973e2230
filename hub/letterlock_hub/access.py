"""What each token may see. Whatever is left out here is answered as not found.

An operator sees the workspace. An agent sees its own tasks, and the conversations that are its own or in which
it has an open task. A task token sees its task, that task's conversation, its expected mail, and its follow-ons.
It reads its contacts' answers in its claim, may fetch their files, and sees nothing else of those conversations.
Of a mail thread, it sees only what is no secret from its senders: see `letterlock_hub.conversations.parties`.
It may also read its sender's earlier conversations: see `letterlock_hub.people.recall`.
Only an operator sees a message that was quarantined or ignored, apart from a group's chatter in a claim's history.
"""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import ConversationFilter, MessageFilter, Page, TaskFilter
from letterlock_hub import narrowing
from letterlock_hub.conversations.files import Attachment, attachments
from letterlock_hub.conversations.messages import IS_ACCEPTED, IS_HISTORY, IS_SET_ASIDE, Message, messages
from letterlock_hub.conversations.parties import Sight
from letterlock_hub.conversations.table import NO_AGENT, Conversation, conversations
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.people import recall
from letterlock_hub.store import Transaction, is_in, paging
from letterlock_hub.store.paging import Conditions
from letterlock_hub.tasks import asks, matches, task_messages
from letterlock_hub.tasks.matches import is_matched_to
from letterlock_hub.tasks.states import OPEN_TASKS
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.visibility import visible_tasks


def task(tx: Transaction, caller: Caller, task_id: str) -> Task:
    return paging.find(tx, tasks, "task", tasks.c.id == task_id, *visible_tasks(caller))


def conversation(tx: Transaction, caller: Caller, conversation_id: str) -> Conversation:
    c = conversations.c
    return paging.find(tx, conversations, "conversation", c.id == conversation_id, *visible_conversations(caller))


def readable_conversation(tx: Transaction, caller: Caller, conversation_id: str) -> Conversation:
    """For reading alone, which a task token may also do in its sender's earlier conversations."""
    if conversation_id != caller.conversation_id and conversation_id in _earlier(tx, caller):
        return conversations.must_get(tx, conversation_id)
    return conversation(tx, caller, conversation_id)


def sight_in(tx: Transaction, caller: Caller, conversation_id: str) -> Sight:
    """Within a conversation that the caller may read."""
    is_earlier = caller.conversation_id not in (None, conversation_id)
    return _earlier(tx, caller)[conversation_id] if is_earlier else sight(tx, caller)


def sees(tx: Transaction, caller: Caller, conversation_id: str) -> bool:
    with suppress(NotFound):
        return caller.is_operator or bool(conversation(tx, caller, conversation_id))
    return False


def sight(tx: Transaction, caller: Caller) -> Sight:
    """Within a conversation that the caller sees."""
    return task_messages.sight_of(tx, tasks.must_get(tx, caller.task_id)) if caller.conversation_id else Sight()


def message(tx: Transaction, caller: Caller, message_id: str) -> Message:
    return paging.find(tx, messages, "message", messages.c.id == message_id, *_visible_messages(tx, caller))


def attachment(tx: Transaction, caller: Caller, attachment_id: str) -> Attachment:
    c = attachments.c
    where = [c.id == attachment_id, paging.broad(c.workspace_id == caller.workspace_id)]
    if not caller.is_operator:
        own = c.task_id == caller.task_id if caller.task_id else c.uploader_id == caller.principal_id
        in_history = [*_visible_messages(tx, caller, IS_HISTORY), messages.c.deleted_at.is_(None)]
        if caller.task_id:
            is_standing = (messages.c.id == c.message_id) & messages.c.deleted_at.is_(None)
            own |= sa.exists().where(is_standing, asks.is_answer_for(caller.task_id))
        where.append(own | sa.exists().where(messages.c.id == c.message_id, *in_history))
    return paging.find(tx, attachments, "attachment", *where)


def task_page(tx: Transaction, caller: Caller, wanted: TaskFilter) -> Page[Any]:
    c = tasks.c
    where = [
        *visible_tasks(caller),
        *paging.matching([(c.agent, wanted.agent), (c.conversation_id, wanted.conversation)]),
        *paging.matching([(c.parent_id, wanted.parent)]),
        *paging.not_before(c.created_at, wanted.since),
        *paging.not_before(c.changed_at, wanted.updated_since),
    ]
    if wanted.state:
        where.append(is_in(c.state, wanted.state))
    if wanted.channel is not None:
        where.append(
            sa.exists().where(conversations.c.id == c.conversation_id, conversations.c.channel == wanted.channel)
        )
    return paging.page(tx, tasks, wanted, *where, size=sa.func.length(c.input) + sa.func.length(c.result))


def conversation_page(tx: Transaction, caller: Caller, wanted: ConversationFilter) -> Page[Any]:
    """For `q` and `sender`, see `letterlock_hub.search`."""
    few = narrowing.few(tx, caller, wanted, narrowing.MOST_LISTED)
    return paging.page(tx, conversations, wanted, *narrowing.only(few, wanted_conversations(tx, caller, wanted)))


def wanted_conversations(tx: Transaction, caller: Caller, wanted: ConversationFilter) -> Conditions:
    c = conversations.c
    return [
        sa.or_(sa.and_(*visible_conversations(caller)), *(c.id == each for each in _earlier(tx, caller))),
        *paging.matching([(c.channel, wanted.channel), (c.agent, wanted.agent), (c.paused, wanted.paused)]),
        *paging.not_before(c.updated_at, wanted.since),
    ]


def messages_that_count(tx: Transaction, caller: Caller, wanted: ConversationFilter) -> Conditions:
    """Of a visible conversation's messages, those by which it may be found."""
    own = [_in_sight(tx, caller, is_listed=True)] if caller.task_id else []
    return [*own, *([] if caller.is_operator else [IS_ACCEPTED]), *_from(wanted.sender)]


def message_page(tx: Transaction, caller: Caller, wanted: MessageFilter) -> Page[Any]:
    """For `q`, see `letterlock_hub.search`."""
    return paging.page(tx, messages, wanted, *wanted_messages(tx, caller, wanted), size=messages.c.characters)


def wanted_messages(tx: Transaction, caller: Caller, wanted: MessageFilter) -> Conditions:
    c = messages.c
    is_narrow = wanted.conversation == caller.conversation_id if wanted.conversation else not wanted.q
    of_a_task = (
        [_in_sight(tx, caller, is_listed=True, own_only=is_narrow), IS_ACCEPTED] if caller.conversation_id else []
    )
    return [
        *(of_a_task or _visible_messages(tx, caller)),
        *paging.matching([(c.conversation_id, wanted.conversation), (c.channel, wanted.channel)]),
        *paging.matching([(c.direction, wanted.direction)]),
        *paging.not_before(c.received_at, wanted.since),
        *_from(wanted.sender),
        *([is_in(c.status, wanted.status)] if wanted.status else []),
        *([IS_SET_ASIDE] if wanted.status == "ignored" else []),
    ]


def visible_conversations(caller: Caller) -> Conditions:
    c = conversations.c
    if caller.task_id:
        return [c.id == (caller.conversation_id or "")]
    if caller.is_operator:
        return [paging.broad(c.workspace_id == caller.workspace_id), c.agent != NO_AGENT]
    is_open = is_in(tasks.c.state, *OPEN_TASKS)
    has_open_task = paging.any_row(tasks.c.conversation_id == c.id, tasks.c.agent == caller.name, is_open)
    # If no message is accepted, its subject and participants come from one that the agent may not see.
    held = messages.sql.alias("held").c
    is_its = held.conversation_id == c.id
    is_readable = paging.any_row(is_its, is_in(held.status, "accepted")) | ~paging.any_row(is_its)
    return [paging.broad(c.workspace_id == caller.workspace_id), (c.agent == caller.name) | has_open_task, is_readable]


def _visible_messages(tx: Transaction, caller: Caller, readable: sa.ColumnElement[bool] = IS_ACCEPTED) -> Conditions:
    c = messages.c
    if caller.task_id:
        return [_in_sight(tx, caller) if caller.conversation_id else is_matched_to(caller.task_id), readable]
    if caller.is_operator:
        return [paging.broad(c.workspace_id == caller.workspace_id)]
    in_own = paging.any_row(conversations.c.id == c.conversation_id, *visible_conversations(caller))
    return [paging.broad(c.workspace_id == caller.workspace_id), readable, in_own]


def _earlier(tx: Transaction, caller: Caller) -> dict[str, Sight]:
    return recall.earlier_sights(tx, tasks.must_get(tx, caller.task_id)) if caller.conversation_id else {}


def _in_sight(
    tx: Transaction, caller: Caller, *, is_listed: bool = False, own_only: bool = False
) -> sa.ColumnElement[bool]:
    """A task token's messages. A list begins at a `/new`, but a sender may still point at what came before."""
    if caller.conversation_id is None:
        return sa.false()
    own = tasks.must_get(tx, caller.task_id)
    places = [(caller.conversation_id, task_messages.sight_of(tx, own), own.history_from)]
    for other, seen in ({} if own_only else recall.earlier_sights(tx, own)).items():
        places.append((other, seen, conversations.must_get(tx, other).history_from))
    return sa.or_(
        *(
            sa.and_(messages.c.conversation_id == place, *seen.conditions, *task_messages.since_new(cut * is_listed))
            for place, seen, cut in places
        ),
        *(messages.c.id == each.id for each in matches.of_task(tx, own)),
    )


def _from(sender: str | None) -> Conditions:
    return paging.matching([(sa.func.lower(messages.c.sender_address), sender and sender.lower())])
