"""The sentence that takes the place of a notification's first line, once its matter needs nobody."""

from letterlock_hub import ledger
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations.table import conversations
from letterlock_hub.identity import principals
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls import overruns
from letterlock_outbox.calls.spending import spending
from letterlock_outbox.calls.table import calls
from letterlock_outbox.notifications.table import Notification
from letterlock_service.wording import because

CHANGED = "Out of date: the draft was changed, or a new message came. A new notification shows how it stands."
ERASED = "This has been erased."
_APPROVED = "Approved by"
_AFTER_APPROVAL = {
    "held": ", but it is held again",
    "failed": ", but it could not be sent",
    "unknown": ", but nobody knows whether it went out",
    "cancelled": ", and then cancelled",
    "retracted": ", and then taken back",
}
_DOUBT_ENDED = {
    "sent": "It was sent after all.",
    "queued": "It is being sent again.",
    "sending": "It is being sent again.",
    "cancelled": "It was dropped, and will not be sent again.",
    "failed": "It could not be sent.",
}
_TASK_WENT_ON = {"done": "The task is done.", "cancelled": "The task was cancelled.", "failed": "The task has failed."}
_DISMISSED = "It was dismissed in the console."


def changed(notification: Notification) -> str:
    return CHANGED if notification.kind == "action_held" else "Out of date. A new notification shows how it stands."


def of(tx: Transaction, notification: Notification) -> str | None:
    """None while the ledger has yet to say who decided."""
    subject_id = notification.subject_id
    if notification.kind == "channel_failing":
        if (channel := channels.get(tx, subject_id)) is None:
            return "The channel was deleted."
        return _DISMISSED if channel.health == "failing" or channel.send_reason else "The channel works again."
    if subject_id.startswith("lap_"):
        return "The credential was replaced or removed, or this was dismissed."
    if subject_id.startswith("con_"):
        return _of_budget(tx, notification)
    if notification.kind == "over_budget" and (task := tasks.get(tx, subject_id)):
        return _DISMISSED if overruns.limits_of(tx, task) else _TASK_WENT_ON.get(task.state, "The task may go on.")
    if action := actions.get(tx, subject_id):
        return of_held(tx, action) if notification.kind == "action_held" else _DOUBT_ENDED.get(action.state, _DISMISSED)
    if task := tasks.get(tx, subject_id):
        is_as_it_was = task.state == "failed" if notification.kind == "task_failed" else task.reason == "escalated"
        return _DISMISSED if is_as_it_was else _TASK_WENT_ON.get(task.state, "The task is back with an agent.")
    return ERASED


def _of_budget(tx: Transaction, notification: Notification) -> str:
    if (row := spending.get(tx, notification.subject_id)) is None:
        return "The connection was deleted."
    if notification.kind == "model_unpriced":
        return _DISMISSED if row.unpriced_at else "The model has a price now, or needs none."
    return _DISMISSED if row.refused_at and tx.now < row.day_ends_at else "The connection takes calls again."


def of_held(tx: Transaction, action: Action) -> str | None:
    if action.approver:
        return f"{_APPROVED} {_name(action.approver)}{_after_approval(tx, action)}."
    if action.reason == "rejected":
        row = calls.get(tx, action.id) or action
        event = ledger.latest(tx, ledger.scope_of(row), action.id, ("action.rejected", "call.rejected"))
        return rejected(tx, action, _name(event.actor)) if event else None
    if action.state == "cancelled":
        return f"Cancelled{because(action.reason, of_a_call=action.is_call)}."
    if action.state == "failed":
        return f"It could not be sent{because(action.reason, of_a_call=action.is_call)}."
    return _DISMISSED if action.state == "held" else "It no longer needs an approval, and goes out by itself."


def _after_approval(tx: Transaction, action: Action) -> str:
    if action.is_call and action.state == "sent":
        if action.refused:
            return ", but the git server declined some of its refs"
        if (status := calls.must_get(tx, action.id).status or 0) >= 300:
            return f", and the service answered with {status}"
    return _AFTER_APPROVAL.get(action.state, "")


def rejected(tx: Transaction, action: Action, by: str) -> str:
    if not action.sent_back:
        return f"Rejected by {by}. Nothing was sent."
    conversation = conversations.must_get(tx, action.conversation_id)
    agent = tasks.must_get(tx, action.task_id).agent
    if principals.named(tx, action.workspace_id, "agent", agent) is None:
        return f"Sent back by {by}, but its agent was deleted. Give the task to another in the console."
    if conversation.paused:
        return f"Sent back by {by}, but its conversation is paused. Hand that back to the agent in the console."
    return f"Sent back to the agent by {by}."


def may_change(notification: Notification) -> bool:
    """Whoever approved a reply wants to know if it did not arrive."""
    return notification.outcome.startswith(_APPROVED)


def _name(actor: str) -> str:
    return actor.partition(":")[2] or actor
