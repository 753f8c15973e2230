"""Hold a job back until other tasks are done. Its state is stored as they change, so no claim has to search."""

from collections import deque

from letterlock_client.models.waits import MOST_DEPENDENCIES
from letterlock_hub import ledger
from letterlock_hub.errors import Conflict, LimitReached
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import lifecycle, links
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.transitions import move, offer


def link(tx: Transaction, job: Task, needed: Task) -> None:
    """Takes both locked. Linking again changes nothing."""
    if needed.id in job.depends_on:
        return
    if job.conversation_id:
        raise Conflict("Only a job has dependencies. A task that holds a conversation waits for tasks instead.")
    # A failed dependency is replaced by linking the new one first, since unlinking first would let the job start.
    is_replacing = job.reason == "dependency_failed"
    if not (_is_unstarted(job) or is_replacing):
        raise Conflict(f"The task is {job.state}, so it is too late to hold it back.")
    if len(job.depends_on) >= MOST_DEPENDENCIES:
        raise LimitReached(f"A task may depend on {MOST_DEPENDENCIES} others. Put a task in between.")
    links.add(tx, job, [needed], "depends")
    tasks.update(tx, job, depends_on=[*job.depends_on, needed.id])
    ledger.record(tx, "task.linked", job, needs=needed.id)
    if not is_replacing:
        recompute_state(tx, job)


def unlink(tx: Transaction, job: Task, needed_id: str) -> None:
    """Takes the job locked. Unlinking again changes nothing."""
    if needed_id not in job.depends_on:
        return
    links.remove(tx, job, needed_id, "depends")
    tasks.update(tx, job, depends_on=[each for each in job.depends_on if each != needed_id])
    ledger.record(tx, "task.unlinked", job, needs=needed_id)
    if _revive(tx, job):
        reopen_dependents(tx, job)
    elif job.reason in lifecycle.UNSTARTED:
        recompute_state(tx, job)


def recompute_state(tx: Transaction, job: Task) -> None:
    """Fail, block or unblock an unstarted job, according to its dependencies."""
    if failed := lifecycle.failed_dependency(tx, job):
        lifecycle.end(tx, job, "fail", "dependency_failed", detail=lifecycle.needs(failed))
        return
    if lifecycle.is_held_up(tx, job):
        if job.state == "ready":
            move(tx, job, "block", "dependency")
    elif job.reason == "dependency":
        offer(tx, job, "unblock", due_at=job.due_from(tx.now))
    lifecycle.settle_lock(tx, job)


def reopen_dependents(tx: Transaction, task: Task) -> None:
    """For a task that is open again. Jobs that it had let go wait for it, and those that failed with it come back."""
    reopened = deque([task])
    while reopened:
        for each in links.needing(tx, reopened.popleft()):
            if each.kind != "depends":
                continue
            if (dependent := tasks.lock(tx, each.task_id)).state == "ready":
                move(tx, dependent, "block", "dependency")
                lifecycle.settle_lock(tx, dependent)
            elif _revive(tx, dependent):
                reopened.append(dependent)


def _revive(tx: Transaction, job: Task) -> bool:
    # A job that has an undo task needs its own retry, which checks how far the undo got.
    if job.reason != "dependency_failed" or job.undo_id or lifecycle.failed_dependency(tx, job):
        return False
    if lifecycle.lost_a_dependency(tx, job):  # Only a person can say that it may run without that task.
        return False
    if job.lock:
        move(tx, job, "retry_blocked", "lock", detail=None)
        lifecycle.settle_lock(tx, job)
    elif lifecycle.is_held_up(tx, job):
        move(tx, job, "retry_blocked", "dependency", detail=None)
    else:
        offer(tx, job, "retry", "retried", detail=None, due_at=job.due_from(tx.now))
    return True


def _is_unstarted(job: Task) -> bool:
    return job.state == "ready" or job.reason in lifecycle.UNSTARTED
