"""A conversation's queue of tasks. Each function takes the conversation locked.

Only the head of the queue is `ready` or `running`; the other tasks are `blocked`. The head is stored when it changes,
so a claim never has to work it out. An escalated task waits outside the queue. A task that keeps failing lets the
others go first while it waits for its next attempt.
"""

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import NOW, Transaction, is_in, param
from letterlock_hub.tasks import priorities, table, task_messages
from letterlock_hub.tasks.states import Blocker
from letterlock_hub.tasks.table import Task, tasks, topic
from letterlock_hub.tasks.transitions import create, move, offer

MOST_MESSAGES = 50
MOST_CHARACTERS = 1_000_000
TITLE_CHARACTERS = 200

_c = tasks.c
_IN_CONVERSATION = _c.conversation_id == param("conversation")
_BLOCKED = is_in(_c.state, "blocked")
_HEAD = tasks.query(_IN_CONVERSATION, is_in(_c.state, "ready", "running"), lock=True)
_SEEN_HEAD = tasks.query(_IN_CONVERSATION, is_in(_c.state, "ready", "running"))
_NEWEST = tasks.query(_IN_CONVERSATION, order_by=[_c.turn.desc()], limit=1, lock=True)
_IN_QUEUE = (_IN_CONVERSATION, _BLOCKED, ~is_in(_c.reason, "escalated"))
_FIRST = tasks.query(*_IN_QUEUE, order_by=[_c.turn], limit=1)
_HELD_BACK_UNTIL = sa.case((_c.retrying_since.is_not(None) & (_c.due_at > NOW), _c.due_at), else_=NOW)
_SOONEST = tasks.query(*_IN_QUEUE, order_by=[_HELD_BACK_UNTIL, _c.turn], limit=1)
_ALL_WAITING = tasks.query(_IN_CONVERSATION, is_in(_c.state, "waiting"), order_by=[_c.turn])
_ALL_BLOCKED = tasks.query(_IN_CONVERSATION, _BLOCKED, order_by=[_c.turn])


def enqueue(
    tx: Transaction, conversation: Conversation, message: Message, settle: float, *, apart: bool, only_a_burst: bool
) -> Task:
    """Find or open the task for an accepted message at the conversation's position.

    The message joins the newest task if that task was never claimed, and their senders may share a task. With
    `only_a_burst`, the message must also arrive before that task is due.
    """
    position, characters = conversation.position, message.characters
    newest = tx.first(_NEWEST, conversation=conversation.id) if position > 1 else None
    is_unread = newest and newest.claims == 0 and not newest.firing and newest.state in ("ready", "blocked")
    apart = apart or bool(only_a_burst and newest and tx.now >= newest.due_at)
    fits = newest and is_unread and has_room(newest, characters) and not apart
    if newest and fits and task_messages.may_join(tx, conversation, newest, [message]):
        grow(tx, newest, position, characters)
        return newest
    current = head(tx, conversation) if newest else None
    task = blank(tx, conversation, message.subject, position)
    task.due_at, task.message_count, task.characters = tx.now + settle, 1, characters
    task.traceparent = message.traceparent
    append(tx, conversation, task, current)
    return task


def append(tx: Transaction, conversation: Conversation, task: Task, current: Task | None) -> None:
    """Store a new task at the end of the queue, whose head is `current`."""
    create(tx, task, "paused" if conversation.paused else "earlier_task" if current else None)
    if current and _gives_way(tx, current):
        promote(tx, conversation)


def blank(tx: Transaction, conversation: Conversation, title: str, position: int) -> Task:
    task = table.blank(tx, conversation.workspace_id, conversation.agent)
    task.conversation_id, task.channel_id = conversation.id, conversation.channel_id
    task.turn, task.newest, task.title = position, position, title[:TITLE_CHARACTERS]
    task.history_from = conversation.history_from if position >= conversation.history_from else 0
    task.priority = priorities.under(tx, task, task.agent)
    return task


def grow(tx: Transaction, task: Task, newest: int, characters: int, count: int = 1, *, corrects: bool = False) -> None:
    """Add messages to the task's counts. They are unanswered, so the task no longer counts as answered."""
    corrected_at = [*task.corrected_at, task.newest] if corrects and not task.replied else []
    size = {"message_count": task.message_count + count, "characters": task.characters + characters}
    tasks.update(
        tx, task, newest=max(newest, task.newest), overtaken=False, replied=False, corrected_at=corrected_at, **size
    )
    tx.wake(topic(task.workspace_id, task.agent))  # A claim may have passed over it while it was locked.


def has_room(task: Task, characters: int, count: int = 1) -> bool:
    return task.message_count + count <= MOST_MESSAGES and task.characters + characters <= MOST_CHARACTERS


def make_way(tx: Transaction, task: Task, conversation: Conversation | None) -> Blocker | None:
    """Give a returning task its old place in the queue. Return what blocks it, or None if it is the head."""
    if conversation is None:
        return None
    if conversation.paused:
        return "paused"
    if (current := head(tx, conversation)) is None:
        return None
    if current.state == "ready" and _rank(tx, current) > (tx.now, task.turn):
        move(tx, current, "block", "earlier_task")
        if _rank(tx, next_in_queue(tx, conversation) or current) >= (tx.now, task.turn):
            return None
        promote(tx, conversation)  # An earlier task came back while the head ran.
    return "earlier_task"


def head(tx: Transaction, conversation: Conversation) -> Task | None:
    return tx.first(_HEAD, conversation=conversation.id)


def open_tasks(tx: Transaction, conversation: Conversation, *, lock: bool = True) -> list[Task]:
    """In order of arrival."""
    queries = (_HEAD if lock else _SEEN_HEAD, _ALL_BLOCKED, _ALL_WAITING)
    found = [task for query in queries for task in tx.all(query, conversation=conversation.id)]
    return sorted(found, key=lambda task: task.turn)


def waiting(tx: Transaction, conversation_id: str) -> list[Task]:
    return tx.all(_ALL_WAITING, conversation=conversation_id)


def unclaimed(tx: Transaction, conversation: Conversation) -> list[Task]:
    return [task for task in open_tasks(tx, conversation) if task.state != "running"]


def promote(tx: Transaction, conversation: Conversation | None) -> None:
    """Make the next task the head, if there is no head or the head keeps failing."""
    if conversation is None or conversation.paused or (task := next_in_queue(tx, conversation)) is None:
        return
    if current := head(tx, conversation):
        if not _gives_way(tx, current) or _rank(tx, current) < _rank(tx, task):
            return
        move(tx, current, "block", "retrying")
    offer(tx, task, "unblock", due_at=max(task.due_at, tx.now))


def next_in_queue(tx: Transaction, conversation: Conversation) -> Task | None:
    first = tx.first(_FIRST, conversation=conversation.id)
    # Only this second query reads the whole queue.
    return tx.first(_SOONEST, conversation=conversation.id, now=tx.now) if first and _gives_way(tx, first) else first


def hand_to(tx: Transaction, task: Task, agent: str) -> None:
    tasks.update(tx, task, agent=agent, priority=priorities.under(tx, task, agent))
    ledger.record(tx, "task.assigned", task, agent=agent)
    tx.wake(topic(task.workspace_id, agent))


def _gives_way(tx: Transaction, task: Task) -> bool:
    return task.retrying_since is not None and task.state != "running" and task.due_at > tx.now


def _rank(tx: Transaction, task: Task) -> tuple[float, int]:
    return task.due_at if _gives_way(tx, task) else tx.now, task.turn
