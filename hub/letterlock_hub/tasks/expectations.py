"""Match one verified mail from a named sender to the task that expects it, whatever `allow` and the mail's kind say.

A job that an agent or an operator made may expect, and so may the task of a responsible person's direct chat. Anything
else that a message led to could be obeying a stranger, and would hand them someone else's sign-up code.
"""

import sqlalchemy as sa

from letterlock_client.models import Expectation, Waiting, Waking
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.messages import Message, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import Forbidden, LimitReached
from letterlock_hub.store import Query, Transaction, is_in, param
from letterlock_hub.tasks import expected_senders, lifecycle, queueing, responsible, table, task_messages, waits, waking
from letterlock_hub.tasks.matches import Match, matches, of_task
from letterlock_hub.tasks.table import Task, tasks

LOOK_BACK_MESSAGES = 10_000
REASON = "expected"

# A mail that a filter set aside, is older than the channel's `since` or is unreadable stays set aside.
_OVERRULED = ("not_allowed", "not_verified", "auto_reply", "list", "bot", "bounce")
_NOT_TRUSTED = (
    "Only two kinds of task may expect a mail: a job that was created with an agent's or an operator's own token, and "
    "one that a linked operator wrote in a chat. Escalate this task, or wait for a message in its own conversation."
)
_NOT_ALONE = (
    "Others may read this chat, and an expected mail is for its responsible person alone. "
    "Tell them to ask you in their direct chat with you, outside any thread."
)

_m, _w = messages.c, waking.waits.c
_EXPECTING = waking.waits.query(
    *expected_senders.MAY_COVER,
    sa.exists().where(tasks.c.id == _w.id, tasks.c.agent == param("agent")),
    order_by=[_w.began_at, _w.id],
)
_ANY_EXPECTING = waking.waits.query(_w.workspace_id == param("workspace"), _w.expects.is_not(None), limit=1)
_recent = messages.sql.alias("recent").c
_RECENT = (
    sa.select(_recent.id)
    .where(_recent.workspace_id == param("workspace"), _recent.id > param("after"))
    .order_by(_recent.id.desc())
    .limit(LOOK_BACK_MESSAGES)
)
_CAME_EARLY = Query(
    sa.select(_m.id, _m.conversation_id)
    .where(
        _m.id.in_(_RECENT),
        is_in(_m.direction, "in"),
        _m.provider_time >= param("since"),
        _m.sender_address.like(param("sender"), escape="/"),
        sa.exists().where(conversations.c.id == _m.conversation_id, conversations.c.agent == param("agent")),
        ~sa.exists().where(matches.c.id == _m.id),
    )
    .order_by(_m.id),
    tuple,
)


def lock(tx: Transaction, workspace_id: str, *, shared: bool = False) -> None:
    """Take it before any other lock. It keeps a mail and its expectation from committing unseen by each other."""
    tx.exclude_others(f"expectations:{workspace_id}", shared=shared)


def lock_to_receive(tx: Transaction, workspace_id: str) -> None:
    lock(tx, workspace_id, shared=True)


def begin(tx: Transaction, task: Task, own: Conversation | None, how: Expectation) -> None:
    """A mail counts from the task's first claim on, since the sign-up that causes it comes before this call."""
    expected_senders.require_one_owner(how.from_)
    if refusal := _why_it_may_not(tx, task, own):
        raise Forbidden(refusal)
    if len(of_task(tx, task)) >= queueing.MOST_MESSAGES if own else not queueing.has_room(task, 1):
        raise LimitReached("This task can take no more mail. Complete it, and go on in a new one.")
    waits.set_aside(tx, task, Waiting(expects=how.from_), how.timeout, how.step)
    queueing.promote(tx, own)
    sender = expected_senders.as_like(how.from_)
    # Ids sort by time. The provider's clock may count whole seconds.
    since = {"after": task.id.replace("tsk_", "msg_"), "since": int(task.started_at or 0)}
    for message_id, conversation_id in tx.all(
        _CAME_EARLY, workspace=task.workspace_id, agent=task.agent, sender=sender, **since
    ):
        conversation, message = conversations.lock(tx, conversation_id), messages.must_get(tx, message_id)
        channel = channels.get(tx, conversation.channel_id)
        if channel and _qualifies(channel, conversation, message) and _is_wanted(task, message):
            _reclaim(tx, task, conversation, message)
            match(tx, task, message)
            return


def task_for(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> Task | None:
    """Return, locked, the task that has expected a new mail the longest, and still may."""
    if not (_qualifies(channel, conversation, message) and tx.once(_any_expects, channel.workspace_id)):
        return None
    sender = expected_senders.patterns_for(message.sender_address)
    for row in tx.all(_EXPECTING, workspace=channel.workspace_id, agent=conversation.agent, **sender):
        task, own = table.lock_by_id(tx, row.id)
        if task.agent == conversation.agent and _is_wanted(task, message) and not _why_it_may_not(tx, task, own):
            return task
    return None


def match(tx: Transaction, task: Task, message: Message) -> None:
    matches.insert(tx, Match(message.id, task.workspace_id, task.id))
    ledger.record(tx, "message.drawn", message, task=task.id)
    own = conversations.lock(tx, task.conversation_id) if task.conversation_id else None
    if own is None:  # A conversation's task counts only what it is to answer.
        queueing.grow(tx, task, 0, message.characters)
    waking.wake(tx, task, own, Waking(kind="expected", messages=[message.id]))


def _any_expects(tx: Transaction, workspace_id: str) -> bool:
    return tx.first(_ANY_EXPECTING, workspace=workspace_id) is not None


def _why_it_may_not(tx: Transaction, task: Task, own: Conversation | None) -> str | None:
    if own is None:
        return _NOT_TRUSTED if task.parent_id else None
    if responsible.responsible_for(tx, task) is None:
        return _NOT_TRUSTED
    person = task_messages.addressed(tx, task)[0].sender_address
    return None if threads.is_direct(tx, own, person) else _NOT_ALONE


def _is_wanted(task: Task, message: Message) -> bool:
    is_fresh = message.provider_time >= int(task.started_at or 0)  # A mailbox may be catching up on old mail.
    pattern = waking.wanted(task).expects
    return is_fresh and pattern is not None and expected_senders.covers(pattern, message.sender_address)


def _qualifies(channel: Channel, conversation: Conversation, message: Message) -> bool:
    return (
        conversation.thread is None
        and message.ask_id is None
        and (message.status == "accepted" or message.reason in _OVERRULED)
        and (message.sender_verified or channel.connector.trusts_senders(channel.settings))
    )


def _reclaim(tx: Transaction, task: Task, conversation: Conversation, message: Message) -> None:
    """Make it as if the mail had come after the expectation, unless the mail's own task has run or grown."""
    if message.task_id is None:
        position = conversation_rows.advance(tx, conversation)
        messages.update(tx, message, status="accepted", reason=REASON, detail=None, position=position, task_id=task.id)
        return
    own, _ = table.lock(tx, message.task_id, conversation.id)
    if own.claims == 0 and own.message_count == 1 and own.state in ("ready", "blocked") and not own.has_dependents:
        messages.update(tx, message, reason=REASON, task_id=task.id)
        lifecycle.end(tx, own, "merge", "merged", parent_id=task.id)
        queueing.promote(tx, conversation)
