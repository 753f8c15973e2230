"""Open the task that takes back what a failed or cancelled one did. Each function takes that one locked."""

from letterlock_client.models.steps import CANNOT_UNDO
from letterlock_hub.errors import Conflict
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import responsible, steps
from letterlock_hub.tasks.queueing import TITLE_CHARACTERS
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.steps import Step
from letterlock_hub.tasks.table import Task, blank, tasks
from letterlock_hub.tasks.transitions import create

PREFIX = "Undo: "


def title_for(title: str) -> str:
    return (PREFIX + title)[:TITLE_CHARACTERS]


def open_for(tx: Transaction, task: Task, lease_until: float | None) -> None:
    """`lease_until` is set if the task was taken from a worker that does not know it yet."""
    if not (undoable := [step for step in steps.standing(tx, task) if step.undo]):
        return
    # If the task was assigned away, its new agent may not know these undos.
    undo = blank(tx, task.workspace_id, undoable[-1].agent)
    undo.title, undo.input, undo.time_limit = title_for(task.title), task.input, task.time_limit
    undo.parent_id, undo.undoes_id, undo.depth, undo.traceparent = task.id, task.id, task.depth, task.traceparent
    responsible.name(undo, responsible.responsible_for(tx, task))
    if lease_until and any(step.finished_at is None for step in undoable):
        # That worker may be in the middle of an effect, which an undo that came first would not find.
        undo.due_at = max(tx.now, lease_until)
    # It takes the task's place at its lock, so that the next job finds nothing half done.
    undo.priority, undo.lock, undo.lock_scope, undo.lock_turn = (
        task.priority,
        task.lock,
        task.lock_scope,
        task.lock_turn,
    )
    undo.run_at = undo.due_at if undo.lock else None
    create(tx, undo, "lock" if undo.lock else None)
    tasks.update(tx, task, undo_id=undo.id)


def carried(tx: Transaction, undo: Task) -> list[Step]:
    return steps.standing(tx, tasks.must_get(tx, undo.undoes_id))[::-1] if undo.undoes_id else []


def obstacle_to_retry(tx: Transaction, task: Task) -> str | None:
    """A task and its undo are never open together. This only reads."""
    if task.undoes_id and tasks.must_get(tx, task.undoes_id).undo_id != task.id:
        return f"{task.undoes_id} has been retried since, so this undo is out of date."
    if task.undo_id is None:
        return None
    if (undo := tasks.must_get(tx, task.undo_id)).state not in ENDED:
        return f"Its undo task, {undo.id}, is {undo.state}. Let that finish, or cancel it, and then retry."
    if undo.state != "done" and any(step.finished_at is None for step in steps.standing(tx, undo)):
        return f"Its undo task, {undo.id}, stopped in the middle of a step. Retry that one first."
    return None


def before_retry(tx: Transaction, task: Task) -> None:
    """Free the steps that were undone to run again."""
    undo = tasks.lock(tx, task.undo_id) if task.undo_id else None
    if obstacle := obstacle_to_retry(tx, task):
        raise Conflict(obstacle)
    if undo is None:
        return
    reached = {step.name: step for step in steps.standing(tx, undo)}
    # The effect of these is still there, so running them again would double it.
    kept = {name for name, step in reached.items() if isinstance(step.result, dict) and CANNOT_UNDO in step.result}
    for step in steps.standing(tx, task):
        if step.undo and step.name not in kept and (undo.state == "done" or step.name in reached):
            steps.steps.update(tx, step, undone=True)
    tasks.update(tx, task, undo_id=None)
