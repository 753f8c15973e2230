"""The row of a task's latest wait, and how that wait ends. Each write takes the task and its conversation locked."""

from dataclasses import dataclass
from typing import Any, cast

from letterlock_client.models import Waiting, Waking
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Table, Transaction, belongs_to, partial_index
from letterlock_hub.tasks import asks, links, queueing, steps
from letterlock_hub.tasks.states import Reason
from letterlock_hub.tasks.table import Task
from letterlock_hub.tasks.transitions import offer


@dataclass
class WaitRow:
    id: str
    """The task's id."""
    workspace_id: str
    count: int
    claims: int
    """How often the task had been claimed when this wait began."""
    began_at: float
    step: str | None
    listens_in_id: str | None
    """The conversation whose messages join the task."""
    expects: str | None
    """The sender whose mail the task expects."""
    woken_by: Any = None


waits = Table(
    "waits",
    WaitRow,
    belongs_to("id", "tasks"),
    partial_index("waits_listening", "listens_in_id", where="listens_in_id IS NOT NULL"),
    partial_index("waits_expecting", "workspace_id", "expects", where="expects IS NOT NULL"),
)


def wanted(task: Task) -> Waiting:
    return Waiting.model_validate(task.waits_for or {})


def wake(tx: Transaction, task: Task, conversation: Conversation | None, waking: Waking, *, settle: float = 0) -> None:
    waking.tasks = links.outcomes(tx, wanted(task).tasks)
    waking.ask = waking.ask or wanted(task).ask
    row = stop(tx, task, keep_listening=waking.kind == "message")
    record(tx, task, row, waking)
    blocker = queueing.make_way(tx, task, conversation)
    offer(tx, task, "wake", cast(Reason, f"woken_by_{waking.kind}"), blocker=blocker, due_at=tx.now + settle)


def stop(tx: Transaction, task: Task, *, keep_listening: bool = False) -> WaitRow:
    """Let nothing more reach a waiting task."""
    row = waits.must_get(tx, task.id)
    waits.update(tx, row, expects=None, listens_in_id=row.listens_in_id if keep_listening else None)
    if wanted(task).tasks:
        links.remove_all(tx, task, "waits")
    if ask_id := wanted(task).ask:
        asks.stop_waiting(tx, ask_id)
    return row


def record(tx: Transaction, task: Task, row: WaitRow, waking: Waking) -> None:
    """Until the task is claimed again, more messages may be added to what woke it."""
    woken_by = waking.model_dump()
    waits.update(tx, row, woken_by=woken_by)
    if row.step and (step := steps.named(tx, task, row.step)):
        if step.finished_at is None:
            steps.finish(tx, task, step, woken_by)
        else:
            steps.steps.update(tx, step, result=woken_by)


def woken_by(tx: Transaction, task: Task) -> Waking | None:
    row = waits.get(tx, task.id) if task.under_way else None
    return Waking.model_validate(row.woken_by) if row and row.woken_by else None
