"""Which actions each token may see: an operator all, an agent or a task token those of its own tasks."""

from typing import Any

import sqlalchemy as sa

from letterlock_client.models import ActionFilter, Page
from letterlock_hub.access import sight
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction, is_in, paging
from letterlock_hub.store.paging import Conditions
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.visibility import visible_tasks
from letterlock_outbox.actions.table import IS_A_MESSAGE, IS_CALL, Action, actions

_c = actions.c
NO_OBJECTION_TO_THE_WORDS = (
    *("policy", "paused", "stale", "unsent_text", "loop_brake", "no_reply_address"),
    *("edited", "rewritten", "agent_asked", "over_budget"),
)
"""Any other reason for a hold is the gate's or a filter's, or may stand in front of one of theirs."""


def action(tx: Transaction, caller: Caller, action_id: str, *, or_unsent: bool = False) -> Action:
    """With `or_unsent`, a task token also finds other tasks' replies that never left, and that it would have seen."""
    visible = sa.and_(*_visible(caller))
    if or_unsent and caller.conversation_id:
        is_reply = _c.task_id.is_not(None) & _c.amends_id.is_(None) & _c.notice.is_(None)
        never_left = is_in(_c.state, "held", "queued") | is_in(_c.reason, "superseded", "cancelled")
        visible |= (_c.conversation_id == caller.conversation_id) & is_reply & never_left & _c.sent_at.is_(None)
    found = paging.find(tx, actions, "action", _c.id == action_id, visible, ~IS_CALL)
    if found.task_id != caller.task_id and not sight(tx, caller).shows_reply(found.task_id, found.to):
        raise NotFound("action")
    return found


def may_read(caller: Caller, action: Action) -> bool:
    """What the gate or a filter held must not reach the conversation through the next task's model."""
    if not caller.conversation_id or action.task_id == caller.task_id:
        return True
    return action.passage is None and (action.state == "queued" or action.reason in NO_OBJECTION_TO_THE_WORDS)


def action_page(tx: Transaction, caller: Caller, wanted: ActionFilter) -> Page[Any]:
    where = [
        *_visible(caller),
        *paging.matching([(_c.conversation_id, wanted.conversation), (_c.channel, wanted.channel)]),
        *paging.matching([(_c.task_id, wanted.task)]),
        *paging.not_before(_c.created_at, wanted.since),
    ]
    where.append(IS_A_MESSAGE if wanted.conversation is None else ~IS_CALL)
    if wanted.state:
        where.append(is_in(_c.state, wanted.state))
    return paging.page(tx, actions, wanted, *where, size=sa.func.length(_c.text))


def _visible(caller: Caller) -> Conditions:
    if caller.task_id:
        if caller.conversation_id:
            return [_c.task_id == caller.task_id]
        # A job makes no actions, but an undo task retracts those of the task that it undoes.
        return [_c.task_id == sa.select(tasks.c.undoes_id).where(tasks.c.id == caller.task_id).scalar_subquery()]
    if caller.is_operator:
        return [paging.broad(_c.workspace_id == caller.workspace_id)]
    of_own_task = sa.exists().where(tasks.c.id == _c.task_id, *visible_tasks(caller))
    return [paging.broad(_c.workspace_id == caller.workspace_id), (_c.author_id == caller.principal_id) | of_own_task]
