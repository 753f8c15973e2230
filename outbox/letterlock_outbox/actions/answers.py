"""Whether a task is answered: it has a reply, newer than its newest message, that is final and not given up."""

import sqlalchemy as sa

from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions.table import BY_A_PERSON, Action, actions

ACTIONS_IN_A_CLAIM = 50


def _final(action: sa.FromClause, newer_than: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    c = action.c
    return sa.and_(c.position > newer_than, ~c.interim, ~is_in(c.state, "failed", "cancelled"))


_c = actions.c
_ANSWER = actions.query(
    _c.task_id == param("task"), _final(actions.sql, param("newest")), order_by=[_c.position], limit=1
)
_IS_UPDATE = _c.progress & (_c.amends_id.is_not(None) | is_in(_c.state, "cancelled"))
_EARLIER_REPLY = Statement(
    sa.select(_c.id)
    .where(_c.task_id == param("task"), _c.position < param("before"), _c.notice.is_(None))
    .where(is_in(_c.state, "queued", "sending", "sent"), _c.send_at.is_(None))
    .limit(1)
)
_OF_TASK = actions.query(
    _c.task_id == param("task"), ~_IS_UPDATE, order_by=[_c.position.desc()], limit=ACTIONS_IN_A_CLAIM
)
_OPENER = actions.query(_c.conversation_id == param("conversation"), _c.position == 1)
_FROM_PEOPLE = actions.query(
    _c.conversation_id == param("conversation"),
    _c.position > param("newest"),
    BY_A_PERSON,
    order_by=[_c.position],
    limit=5,
)
_LATEST_BY_ANOTHER = Statement(
    sa.select(_c.id)
    .where(_c.conversation_id == param("conversation"), _c.author_id != param("author"), ~_c.progress)
    .where(_c.notice.is_(None), _c.amends_id.is_(None), ~is_in(_c.state, "held", "failed", "cancelled"))
    .order_by(_c.position.desc())
    .limit(1)
)
_LATEST_STATE = Statement(
    sa.select(_c.state).where(_c.conversation_id == param("conversation")).order_by(_c.position.desc()).limit(1)
)
_answer = actions.sql.alias("answer")

IS_ANSWERED = sa.exists().where(
    _answer.c.conversation_id == tasks.c.conversation_id,
    _final(_answer, tasks.c.newest),
    (_answer.c.task_id == tasks.c.id) | _answer.c.author.startswith("operator:"),
) | sa.exists().where(conversations.c.id == tasks.c.conversation_id, conversations.c.answered_through >= tasks.c.newest)
"""By its own agent, or by a person: through the hub, or from the account itself."""


def opener_of(tx: Transaction, conversation: Conversation) -> Action | None:
    return tx.first(_OPENER, conversation=conversation.id)


def by_a_person(tx: Transaction, task: Task) -> list[Action]:
    """The first few things that operators wrote in the task's conversation after its messages."""
    return tx.all(_FROM_PEOPLE, conversation=task.conversation_id or "", newest=task.newest)


def latest_by_another(tx: Transaction, conversation_id: str, author_id: str) -> str | None:
    """The id of the latest message by anyone else that has left or is on its way."""
    action_id: str | None = tx.scalar(_LATEST_BY_ANOTHER, conversation=conversation_id, author=author_id)
    return action_id


def latest_state(tx: Transaction, conversation_id: str) -> str | None:
    """The state of the conversation's latest action."""
    state: str | None = tx.scalar(_LATEST_STATE, conversation=conversation_id)
    return state


def read_ahead(tx: Transaction, task: Task) -> None:
    tx.read_ahead(_ANSWER, task=task.id, newest=task.newest)


def answer_to(tx: Transaction, task: Task) -> Action | None:
    """A task that owes a rewrite has none, whatever else it has said."""
    if task.conversation_id is None or to_rewrite(tx, task):
        return None
    return tx.first(_ANSWER, task=task.id, newest=task.newest)


def sent_back(tx: Transaction, task: Task) -> list[Action]:
    """Without any that has been erased."""
    return [action for action_id in task.sent_back if (action := actions.get(tx, action_id))]


def to_rewrite(tx: Transaction, task: Task) -> list[Action]:
    return [action for action in sent_back(tx, task) if action.rewrite_id is None]


def follows_a_reply(tx: Transaction, action: Action) -> bool:
    return tx.scalar(_EARLIER_REPLY, task=action.task_id, before=action.position) is not None


def of_task(tx: Transaction, task: Task) -> list[Action]:
    """The latest, oldest first, without the updates of a progress message."""
    return tx.all(_OF_TASK, task=task.id)[::-1]
