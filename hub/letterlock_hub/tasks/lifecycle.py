"""End a task and, in the same transaction, open its undo and update the tasks that depend on it or wait for it."""

from collections import deque
from typing import Any

from letterlock_client.models import Waking
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import links, locks, table, undo, waking
from letterlock_hub.tasks.states import ENDED, Ending, Reason
from letterlock_hub.tasks.table import Task
from letterlock_hub.tasks.transitions import move, offer

GIVEN_UP = ("failed", "cancelled")
UNSTARTED = ("dependency", "lock")
"""The reasons for which a job is held back before it may start."""


def end(tx: Transaction, task: Task, event: Ending, reason: Reason | None, **changes: Any) -> None:
    """Takes the task locked. The caller then calls `queueing.promote`."""
    _close(tx, task, event, reason, **changes)
    ended = deque([task] if task.has_dependents else ())  # Not by recursion: a chain may be of any length.
    while ended:
        for link in links.needing(tx, ended.popleft()):
            other, conversation = table.lock_by_id(tx, link.task_id)
            if link.kind == "waits":
                states = links.states(tx, other, "waits").values()
                if states and set(states) <= ENDED:
                    waking.wake(tx, other, conversation, Waking(kind="tasks"))
            elif other.reason in UNSTARTED:
                if failed := failed_dependency(tx, other):
                    _close(tx, other, "fail", "dependency_failed", detail=needs(failed))
                    ended.append(other)
                elif other.reason == "lock":
                    settle_lock(tx, other)
                elif not is_held_up(tx, other):
                    offer(tx, other, "unblock", due_at=other.due_from(tx.now))


def settle_lock(tx: Transaction, job: Task) -> None:
    """Give a job's lock to the first in its line, if the lock is free or its holder has to give way."""
    if job.lock is None:
        return
    locks.guard(tx, job)
    if (first := locks.first_in_line(tx, job)) is None:
        return
    must_wait = is_held_up(tx, first)
    if holder := locks.holder(tx, job):
        # An earlier job is back after a retry. The holder may even depend on it, and would then hold the lock for ever.
        if must_wait or holder.lock_turn < first.lock_turn:
            return
        holder = table.tasks.lock(tx, holder.id)
        if not (holder.reason == "dependency" or (holder.state == "ready" and holder.started_at is None)):
            return
        move(tx, holder, "block", "lock")
    if must_wait:
        move(tx, first, "block", "dependency")
    else:
        offer(tx, first, "unblock", due_at=first.due_from(tx.now))
    if first.id == job.id:
        vars(job).update(vars(first))


def failed_dependency(tx: Transaction, task: Task) -> str | None:
    states = links.states(tx, task, "depends") if task.depends_on else {}
    return next((task_id for task_id, state in states.items() if state in GIVEN_UP), None)


def is_held_up(tx: Transaction, task: Task) -> bool:
    return bool(task.depends_on) and any(state != "done" for state in links.states(tx, task, "depends").values())


def lost_a_dependency(tx: Transaction, task: Task) -> bool:
    """An erased task stays in `depends_on`, without a link, and nothing says how it ended."""
    return len(links.states(tx, task, "depends")) < len(task.depends_on)


def needs(failed_id: str) -> str:
    return f"It depends on {failed_id}, which failed or was cancelled."


def _close(tx: Transaction, task: Task, event: Ending, reason: Reason | None, **changes: Any) -> None:
    if task.state == "waiting":
        waking.stop(tx, task)
    lease_until = task.lease_expires_at if event == "cancel" else None
    move(tx, task, event, reason, **changes)
    if task.state != "done":
        undo.open_for(tx, task, lease_until)
    settle_lock(tx, task)
