"""The only code that changes a task's state. Each change is recorded in the ledger, in the same transaction."""

from copy import copy
from typing import Any, cast

from letterlock_hub import ledger, traces
from letterlock_hub.errors import Conflict
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import spans
from letterlock_hub.tasks.states import ENDED, LEDGER_TYPES, TRANSITIONS, Blocker, Cause, Move, Offer, Reason
from letterlock_hub.tasks.table import IN_GOOD_HEALTH, Task, newer_topic, tasks, topic

_IF_BLOCKED: dict[Offer, Move] = {"requeue": "requeue_blocked", "wake": "wake_blocked", "retry": "retry_blocked"}


def create(tx: Transaction, task: Task, blocker: Blocker | None = None) -> Task:
    offer(tx, task, None, blocker=blocker)
    return task


def offer(
    tx: Transaction,
    task: Task,
    event: Offer | None,
    reason: Reason | None = None,
    *,
    blocker: Blocker | None = None,
    **changes: Any,
) -> None:
    """Make a task `ready`, unless it has a `blocker`. No other function does. A new task comes with no event."""
    if event is None:
        task.state, task.reason = "blocked" if blocker else "ready", blocker
        tasks.insert(tx, task)
        ledger.record(
            tx, "task.created", task, state=task.state, reason=blocker, agent=task.agent, parent=task.parent_id
        )
    else:
        # The type of `move` keeps every other caller from making a task ready.
        move(tx, task, _IF_BLOCKED[event] if blocker else cast(Move, event), blocker or reason, **changes)
    if not blocker:
        tx.wake(topic(task.workspace_id, task.agent))


def move(
    tx: Transaction, task: Task, event: Move, reason: Reason | None = None, cause: Cause | None = None, **changes: Any
) -> None:
    """Apply an event to a locked task. To end a task, call `lifecycle.end`; to make it ready, call `offer`."""
    if (state := TRANSITIONS[task.state].get(event)) is None:
        wanted = next(targets[event] for targets in TRANSITIONS.values() if event in targets)
        raise Conflict(f"The task is {task.state}, so it cannot become {wanted}.")
    ledger_type = cause or LEDGER_TYPES[event]
    if state != "running":
        changes |= {"lease_id": None, "lease_expires_at": None, "manifest_id": None}
    if task.state == "waiting":
        changes["waits_for"] = None
    if task.state == "running" or state in ENDED:
        tx.wake(newer_topic(task.conversation_id or task.id))
    if (task.retrying_since or task.put_offs) and (state in ENDED or event in ("wait", "escalate")):
        changes |= IN_GOOD_HEALTH
    was = copy(task) if tx.tracer else None
    if was and was.traceparent is None:  # It was made before tracing was turned on.
        changes["traceparent"] = traces.open_for(tx, "create task", task, None, task=task.id, agent=task.agent)
    tasks.update(tx, task, state=state, reason=reason, changed_at=tx.now, **changes)
    if was:
        spans.moved(tx, was, task, ledger_type)
    ledger.record(tx, ledger_type, task, state=state, reason=reason, attempt=task.attempt or None)
