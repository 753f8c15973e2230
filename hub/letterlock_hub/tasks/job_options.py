"""When a job may run, how urgent it is, and how it is retried."""

from letterlock_client.models import NewTask
from letterlock_hub.errors import Invalid
from letterlock_hub.identity import workspaces
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task


def apply(tx: Transaction, job: Task, new: NewTask, own: Task | None) -> None:
    """Fill in a job that is not stored yet. `own` is the task of the token that makes it."""
    if new.run_at is not None and new.delay is not None:
        raise Invalid(("delay", "cannot be given together with `run_at`"))
    if new.delay is not None:
        job.run_at = job.due_at = tx.now + new.delay
    elif new.run_at is not None:
        job.run_at = workspaces.moment(tx, job.workspace_id, new.run_at, "run_at")
        job.due_at = max(job.run_at, tx.now)
    job.retry = new.retry
