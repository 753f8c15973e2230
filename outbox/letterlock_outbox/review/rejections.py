"""Reject a held action, or send it back to its agent. What is written in its place waits for a person too."""

from letterlock_client.models import Rejection
from letterlock_hub import ledger
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Conflict, StaleDigest
from letterlock_hub.store import Transaction, param
from letterlock_hub.tasks import endings, rewriting
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import answers, table
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.review import pausing, staleness
from letterlock_outbox.review.policy import Hold

REWRITTEN = Hold("rewritten", "A reviewer sent an earlier draft back, so a person approves this one.")

_c = actions.c
_APPROVED_SINCE = actions.query(
    _c.task_id == param("task"),
    _c.position >= param("first"),
    _c.id != param("action"),
    _c.approver_id.is_not(None),
    limit=1,
)


def reject(tx: Transaction, action_id: str, wanted: Rejection) -> Action:
    action, conversation = table.lock(tx, action_id)
    if wanted.digest not in (None, staleness.digest(action)):
        raise StaleDigest
    if action.reason == "rejected":
        if wanted.retry and not action.sent_back:
            raise Conflict("The action has been rejected already, without `retry`. Retry its task instead.")
    elif action.state != "held":
        raise Conflict(f"The {action.noun} is {action.state}. Only a held one can be rejected.")
    elif wanted.retry:
        _send_back(tx, action, conversation, wanted.reason)
    else:
        give_up(tx, action, "reject", "rejected", wanted.reason)
    return action


def why_not_to_send_back(action: Action) -> str | None:
    if action.task_id is None:
        return "It answers no task, so there is nothing to give back."
    if not action.is_reply:
        return "It is a notice, a progress message or an edit, and only a reply can be written again."
    return "A part of it has gone out already." if action.sent_at else None


def _send_back(tx: Transaction, action: Action, conversation: Conversation, guidance: str | None) -> None:
    if why_not := why_not_to_send_back(action):
        raise Conflict(f"{why_not} Reject it without `retry`, or edit it.")
    assert action.task_id is not None
    task = rewriting.heir_of(tx, action.task_id)
    ends_a_pause = task.reason == "escalated" and not task.asked_for_no_pause
    actions.update(tx, action, sent_back=True)
    give_up(tx, action, "reject", "rejected", guidance)
    rewriting.give_back(tx, task, conversation, action.id)
    if ends_a_pause:
        pausing.set_paused(tx, conversation, paused=False)


def add_guidance(tx: Transaction, action: Action, conversation: Conversation, guidance: str) -> bool:
    """For a draft that was sent back. Return False if its agent has already written another, or given up."""
    task = rewriting.heir_of(tx, action.task_id or "")
    if action.rewrite_id or task.state not in ("blocked", "ready", "running"):
        return False
    actions.update(tx, action, detail="\n".join(filter(None, [action.detail, guidance])))
    ledger.record(tx, "action.guided", action)
    if task.state == "running":
        endings.requeue(tx, task, conversation, "task.interrupted", "sent_back", 0)
    return True


def note_rewrite(tx: Transaction, task: Task, reply: Action) -> None:
    """A holding reply does not take the place of an answer."""
    for draft in answers.to_rewrite(tx, task) if reply.is_reply else ():
        if draft.interim or not reply.interim:
            actions.update(tx, draft, rewrite_id=reply.id)


def hold(tx: Transaction, task: Task | None, action: Action) -> Hold | None:
    """Until a rewrite is approved, every reply of the task is held. Or cancelling the rewrite would end the review."""
    if not action.is_reply or not (drafts := answers.sent_back(tx, task or tasks.must_get(tx, action.task_id))):
        return None
    rewrite = actions.get(tx, drafts[-1].rewrite_id) if drafts[-1].rewrite_id else None
    if rewrite and tx.first(_APPROVED_SINCE, task=action.task_id, first=rewrite.position, action=action.id):
        return None
    return REWRITTEN
