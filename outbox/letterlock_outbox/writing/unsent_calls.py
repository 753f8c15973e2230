"""What the end of a task does to its held calls and its unsent questions. Each function takes the task locked."""

from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions import held, questions, table
from letterlock_outbox.actions.states import Reason
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up

_UNSENT = ("held", "queued")


def has_any(tx: Transaction, task: Task) -> bool:
    return any(action.state in _UNSENT for action in held.of_task(tx, task))


def cancel_all(tx: Transaction, task: Task, reason: Reason = "cancelled") -> None:
    """A call in flight is not tried again."""
    for action in held.of_task(tx, task):
        if action.state in _UNSENT:
            cancel(tx, action, reason)
        elif action.state == "sending":
            actions.update(tx, action, overtaken=True)
    cancel_questions(tx, task, reason)


def cancel_questions(tx: Transaction, task: Task, reason: Reason) -> None:
    for seen in questions.of_task(tx, task):
        action, _ = table.lock(tx, seen.id)
        if action.state in _UNSENT and action.sent_at is None:
            give_up(tx, action, "cancel", reason, "Its task stopped waiting before it was sent.")
        elif action.state in ("sending", "unknown") and reason != "timed_out":
            actions.update(tx, action, overtaken=True)


def cancel(tx: Transaction, action: Action, reason: Reason = "cancelled") -> None:
    give_up(tx, action, "cancel", reason, f"Its task was {reason} before it was made.")
