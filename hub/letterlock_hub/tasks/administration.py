"""What an operator or the task's agent may do to a task from outside its lease. Each takes it locked."""

from typing import Any

from letterlock_hub import ledger
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Conflict
from letterlock_hub.identity import principals
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import corrections, dependencies, endings, lifecycle, priorities, queueing, responsible, undo
from letterlock_hub.tasks.states import ENDED, Blocker
from letterlock_hub.tasks.table import Task, tasks, topic
from letterlock_hub.tasks.transitions import offer


def retry(tx: Transaction, task: Task, conversation: Conversation | None, *, is_sent_back: bool = False) -> None:
    """Give an ended or escalated task fresh attempts and its old place back, or hurry one that keeps failing."""
    if (task.retrying_since or task.reason == "over_budget") and task.state in ("ready", "blocked"):
        hurry(tx, task, conversation)
        return
    if task.state not in ENDED and task.reason != "escalated":
        raise Conflict(f"The task is {task.state}. Only one that has ended or was escalated can be retried.")
    if task.reason == "merged":
        raise Conflict(f"Its messages went to {task.parent_id}, so there is nothing left of it to retry.")
    if failed := lifecycle.failed_dependency(tx, task):
        raise Conflict(f"{lifecycle.needs(failed)} Retry that one, or unlink it.")
    # Only a reply is to be written again, so the keys of its jobs and other replies hold, unless steps were undone.
    next_round = task.round if is_sent_back and task.undo_id is None else task.round + 1
    undo.before_retry(tx, task)
    tasks.update(tx, task, overtaken=False, failures=0)
    corrections.gather(tx, task)
    responsible.refresh(tx, task)
    blocker: Blocker | None = (
        "dependency" if lifecycle.is_held_up(tx, task) else queueing.make_way(tx, task, conversation)
    )
    if task.lock and task.state in ENDED:  # An escalated job has kept its lock.
        blocker = "lock"
    afresh: dict[str, Any] = {"round": next_round, "forgiven": 0, "releases": 0, "result": None, "expires_at": None}
    afresh |= {"due_at": task.due_from(tx.now), "priority": priorities.under(tx, task, task.agent)}
    offer(tx, task, "retry", "sent_back" if is_sent_back else "retried", blocker=blocker, **afresh)
    lifecycle.settle_lock(tx, task)
    dependencies.reopen_dependents(tx, task)


def hurry(tx: Transaction, task: Task, conversation: Conversation | None) -> None:
    tasks.update(tx, task, due_at=min(task.due_at, tx.now))
    ledger.record(tx, "task.hurried", task)
    tx.wake(topic(task.workspace_id, task.agent))
    queueing.promote(tx, conversation)


def cancel(tx: Transaction, task: Task, conversation: Conversation | None, *, abandoned: bool) -> None:
    """It is `abandoned` if its agent cancels an undo, or a task whose people wait for an answer."""
    if task.state == "cancelled":
        return
    if task.state in ENDED:
        raise Conflict(f"The task is already {task.state}, so there is nothing to cancel.")
    lifecycle.end(tx, task, "cancel", "abandoned" if abandoned else "cancelled")
    queueing.promote(tx, conversation)


def assign(tx: Transaction, task: Task, conversation: Conversation | None, agent: str) -> None:
    """Give the task to another agent. Whoever is working on it loses the lease."""
    principals.require_agent(tx, task.workspace_id, agent)
    if task.agent == agent:
        return
    if task.state == "running":
        endings.requeue(tx, task, conversation, "task.revoked", "assigned", 0)
    queueing.hand_to(tx, task, agent)
