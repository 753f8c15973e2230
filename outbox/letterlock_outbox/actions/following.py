"""Keep a held call's record, and a task that waits for it, in step with the call's action."""

from letterlock_client.models import Waking
from letterlock_hub.errors import Invalid, NotFound
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import table as task_rows
from letterlock_hub.tasks import waking
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions import held
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls import budgets, table
from letterlock_outbox.calls.table import CallRow, calls

_OUTCOMES = ("sent", "failed", "unknown", "cancelled")


def record(tx: Transaction, action: Action, ledger_type: str, **data: str | int | None) -> None:
    """Record an action's event as the call's. It takes the action locked, and so the call's task."""
    call = calls.must_get(tx, action.id)
    was, has_moved = call.state, call.state != action.state
    finished_at = (call.finished_at if not has_moved else tx.now) if action.state in _OUTCOMES else None
    calls.update(tx, call, state=action.state, reason=action.reason, finished_at=finished_at)
    status = call.status if has_moved and finished_at else None
    table.announce(tx, call, ledger_type.replace("action.", "call."), status=status, **data)
    if has_moved and finished_at and was not in _OUTCOMES:
        budgets.charge_held(tx, call)
    if has_moved and (came := _waking(call, action)) and task_rows.tasks.get(tx, call.task_id):
        task, conversation = task_rows.lock_by_id(tx, call.task_id)
        if task.state == "waiting" and waking.wanted(task).call == call.id:
            held.mark_noticed(tx, call.id)
            waking.wake(tx, task, conversation, came)


def come_already(tx: Transaction, task: Task, call_id: str) -> Waking | None:
    """For a wait that begins."""
    if (call := calls.get(tx, call_id)) is None or call.task_id != task.id:
        raise NotFound("call of this task")
    if (action := actions.get(tx, call_id)) is None:
        raise Invalid(("call", "was not held, so there is nothing to wait for"))
    held.mark_noticed(tx, call_id)
    return _waking(call, action)


def _waking(call: CallRow, action: Action) -> Waking | None:
    """An approved push goes on only when its task repeats it."""
    has_come = action.state in _OUTCOMES or (action.is_push and action.state == "queued")
    return Waking(kind="call", call=held.summary(call, action)) if has_come else None
