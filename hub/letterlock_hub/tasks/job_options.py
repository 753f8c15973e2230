"""When a job may run, how urgent it is, and how it is retried."""

from letterlock_client.models import NewTask
from letterlock_hub.errors import Forbidden, Invalid
from letterlock_hub.identity import workspaces
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task, tasks


def apply(tx: Transaction, job: Task, new: NewTask, own: Task | None) -> None:
    """Fill in a job that is not stored yet. `own` is the task of the token that makes it."""
    if new.run_at is not None and new.delay is not None:
        raise Invalid(("delay", "cannot be given together with `run_at`"))
    if new.delay is not None:
        job.run_at = tx.now + new.delay
    elif new.run_at is not None:
        job.run_at = workspaces.moment(tx, job.workspace_id, new.run_at, "run_at")
    job.due_at = job.due_from(tx.now)  # A time in the past takes no place ahead of those that are waiting.
    if new.expires_in is not None:
        job.expires_at = job.due_at + new.expires_in
    job.priority, job.retry, job.lock = new.priority, new.retry, new.lock
    if own:
        _confine(tx, job, own)


def _confine(tx: Transaction, job: Task, own: Task) -> None:
    """An agent that obeys a hostile message must not be able to overtake other customers, or to hold them up."""
    if job.priority > max(own.priority, 0):
        raise Forbidden(f"A follow-on task's `priority` may not be above that of its parent, which is {own.priority}.")
    job.priority = min(job.priority, own.priority)
    if job.lock and job.lock == own.lock and not own.lock_scope and job.due_at > tx.now:
        raise Forbidden("A follow-on task under its parent's `lock` cannot be set for later, as others wait behind it.")
    if job.lock:
        job.lock_scope = own.lock_scope if job.lock == own.lock else _family(tx, own)


def _family(tx: Transaction, task: Task) -> str:
    """The conversation or the job from which a task's line of follow-ons began."""
    while not (task.conversation_id or task.lock_scope) and task.parent_id:
        if (parent := tasks.get(tx, task.parent_id)) is None:
            return task.parent_id
        task = parent
    return task.conversation_id or task.lock_scope or task.id
