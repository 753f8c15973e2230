"""Read the record of calls through connections, and decide those that are held."""

from base64 import b64encode
from typing import Any

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_hub.errors import Conflict, StaleDigest
from letterlock_hub.identity.caller import REVIEWERS, Caller
from letterlock_hub.store import Transaction, is_in, paging
from letterlock_hub.store.paging import Conditions
from letterlock_hub.tasks import leases
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.visibility import visible_tasks
from letterlock_outbox.actions import held
from letterlock_outbox.actions import table as action_rows
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.calls.table import CallRow, calls
from letterlock_outbox.delivery import reconcile
from letterlock_outbox.review import approvals, rejections
from letterlock_service.roles import ANYONE, WRITERS, requires

_c = calls.c


def find(tx: Transaction, caller: Caller, call_id: str) -> CallRow:
    return paging.find(tx, calls, "call", _c.id == call_id, *_visible(caller))


@requires(ANYONE)
def get(tx: Transaction, caller: Caller, call_id: str) -> wire.Call:
    """An answer was fetched on one person's behalf. So an agent reads it only with the token of that task."""
    return shown(tx, find(tx, caller, call_id), with_bodies=caller.role != "agent")


@requires(ANYONE)
def page(tx: Transaction, caller: Caller, wanted: wire.CallFilter) -> wire.Page[wire.Call]:
    where = [*_visible(caller), *paging.matching([(_c.task_id, wanted.task), (_c.connection, wanted.connection)])]
    if wanted.state:
        where.append(is_in(_c.state, wanted.state))
    found = paging.page(tx, calls, wanted, *where)
    return wire.Page(items=[shown(tx, each, with_bodies=False) for each in found.items], next=found.next)


@requires(REVIEWERS)
def approve(tx: Transaction, caller: Caller, call_id: str, approval: wire.Approval) -> wire.Call:
    approvals.approve(tx, caller, _held(tx, caller, call_id).id, approval.digest)
    return get(tx, caller, call_id)


@requires(REVIEWERS)
def reject(tx: Transaction, caller: Caller, call_id: str, wanted: wire.CallRejection) -> wire.Call:
    rejections.reject(tx, _held(tx, caller, call_id).id, wire.Rejection(reason=wanted.reason, digest=wanted.digest))
    return get(tx, caller, call_id)


@requires(REVIEWERS)
def resolve(
    tx: Transaction, caller: Caller, call_id: str, wanted: wire.Resolution, tries: str | None = None
) -> wire.Call:
    """`tries` is the count that the person saw. If it has changed, a colleague has had it made again meanwhile."""
    action = _held(tx, caller, call_id)
    if tries is not None and tries != str(action.tries):
        raise StaleDigest
    reconcile.resolve(tx, action.id, wanted.outcome)
    return get(tx, caller, call_id)


@requires(WRITERS)
def cancel(tx: Transaction, caller: Caller, call_id: str) -> wire.Call:
    if caller.task_id:
        leases.require_lease(tx, caller)
    action = _held(tx, caller, call_id)
    if action.state in ("held", "queued"):
        give_up(tx, action, "cancel", "cancelled")
    elif action.state != "cancelled":
        raise Conflict(f"The call is {action.state}, so it is too late to cancel it.")
    return get(tx, caller, call_id)


def shown(tx: Transaction, call: CallRow, *, with_bodies: bool) -> wire.Call:
    fields: dict[str, Any] = {"task": call.task_id, "headers": {}, "refs": []}
    fields |= dict.fromkeys(("detail", "digest", "approved_by")) | _text("body", None) | _text("answer", None)
    if action := actions.get(tx, call.id):
        fields |= held.summary(call, action).model_dump()
        fields |= {"digest": action.digest, "approved_by": action.approver, "tries": action.tries}
        if push := held.push_of(action):
            fields |= {"push_options": push["options"], "commits": push["commits"]}
        if action.state == "held" and (task := tasks.get(tx, call.task_id)) and task.state == "failed":
            fields["detail"] = f"Its task has failed, so check that this is still wanted. {action.detail or ''}".strip()
    if with_bodies and (row := held_calls.get(tx, call.id)):
        fields |= {"headers": row.headers, "is_answer_cut": row.is_cut} | _text("answer", row.answer)
        fields |= _text("body", None if fields["refs"] else row.body)
    return wire.Call.model_validate(vars(call) | fields)


def _text(name: str, content: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if content is None else content.decode(), f"{name}_encoding": "text"}
    except UnicodeDecodeError:
        return {name: b64encode(content or b"").decode(), f"{name}_encoding": "base64"}


def _held(tx: Transaction, caller: Caller, call_id: str) -> Action:
    """Locked."""
    if actions.get(tx, (call := find(tx, caller, call_id)).id) is None:
        raise Conflict(f"The call was never held, and is {call.state}. There is nothing to decide.")
    return action_rows.lock(tx, call.id)[0]


def _visible(caller: Caller) -> Conditions:
    if caller.task_id:
        return [_c.task_id == caller.task_id]
    of_own_task = [] if caller.is_operator else [sa.exists().where(tasks.c.id == _c.task_id, *visible_tasks(caller))]
    return [paging.broad(_c.workspace_id == caller.workspace_id), *of_own_task]
