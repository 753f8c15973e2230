"""End a task and, in the same transaction, open its undo and update the tasks that depend on it or wait for it."""

from collections import deque
from typing import Any

from letterlock_client.models import Waking
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import links, table, undo, waking
from letterlock_hub.tasks.states import ENDED, Ending, Reason
from letterlock_hub.tasks.table import Task
from letterlock_hub.tasks.transitions import move, offer

GIVEN_UP = ("failed", "cancelled")


def end(tx: Transaction, task: Task, event: Ending, reason: Reason | None, **changes: Any) -> None:
    """Takes the task locked. The caller then calls `queueing.promote`."""
    _close(tx, task, event, reason, **changes)
    ended = deque([task])  # Not by recursion: a chain may be of any length.
    while ended:
        for link in links.needing(tx, ended.popleft()):
            other, conversation = table.lock_by_id(tx, link.task_id)
            if link.kind == "waits":
                states = links.states(tx, other, "waits").values()
                if states and set(states) <= ENDED:
                    waking.wake(tx, other, conversation, Waking(kind="tasks"))
            elif other.reason == "dependency":
                if failed := failed_dependency(tx, other):
                    _close(tx, other, "fail", "dependency_failed", detail=needs(failed))
                    ended.append(other)
                elif not is_held_up(tx, other):
                    offer(tx, other, "unblock", due_at=tx.now)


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
