"""A person's decision on a held action. An approval is bound to the digest, so it covers exactly what they saw."""

from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Conflict, StaleDigest
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.principals import link_stands, principals
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions import table
from letterlock_outbox.actions.table import Action
from letterlock_outbox.actions.transitions import give_up, move, requeue
from letterlock_outbox.review import policy, staleness
from letterlock_outbox.review.policy import Hold

VOID = {"approver_id": None, "approver": None, "approved_at": None, "despite_pause": False}


def approve(tx: Transaction, caller: Caller, action_id: str, digest: str) -> Action:
    action, conversation = table.lock(tx, action_id)
    if digest != staleness.digest(action):
        raise StaleDigest
    if action.approver_id is not None:  # Even if a later pause holds it again: only resuming ends that.
        return action
    if action.state != "held":
        raise Conflict(f"The {action.noun} is {action.state}. Only a held one can be approved.")
    if channel := channels.get(tx, action.channel_id):
        policy.require_permitted(tx, channel, action)
    requeue(
        tx,
        action,
        "approve",
        due_at=policy.due_at(tx, channel, action.send_at) if channel and action.tries == 0 else action.due_at,
        approver_id=caller.principal_id,
        approver=caller.actor,
        approved_at=tx.now,
        despite_pause=conversation.paused,
        resent=action.resent or action.restored,  # Proof that it went out before the restore still stops it.
        restored=False,
    )
    return action


def still_stands(tx: Transaction, channel: Channel, conversation: Conversation, action: Action) -> bool:
    """Check, at the moment of sending, the authority that an action was queued on. Its lease plays no part."""
    decision = policy.decision(tx, channel, action)
    if action.overtaken:
        overtake(tx, action)
    elif action.is_notification and action.author_id != action.author and not link_stands(tx, action.author_id):
        give_up(tx, action, "cancel", "cancelled", "Its operator's link ended before it was sent.")
    elif action.asked_by_id and not action.sent_at and _has_ended(tx, action.asked_by_id):
        give_up(tx, action, "cancel", "task_ended", "The task that asks it ended before it was sent.")
    elif not action.notice and principals.get(tx, action.author_id) is None:
        give_up(tx, action, "fail", "author_deleted", "Its author was deleted before it was sent.")
    elif decision.permission == "deny":
        why = f"The {decision.whose}'s policy changed to deny it before it was sent."
        give_up(tx, action, "fail", "policy_denied", why)
    elif not approver_stands(tx, action):
        return False
    elif decision.permission == "hold" and action.approver_id is None:
        hold(tx, action, decision.hold)
    elif conversation.paused and action.is_bound_by_policy and not action.despite_pause:
        hold(tx, action, policy.PAUSED)
    return action.state == "queued"


def _has_ended(tx: Transaction, task_id: str) -> bool:
    return (task := tasks.get(tx, task_id)) is None or task.state in ENDED


def approver_stands(tx: Transaction, action: Action) -> bool:
    """If not, the action is held again."""
    if action.approver_id is None or principals.get(tx, action.approver_id):
        return True
    hold(tx, action, Hold("approver_deleted", "Its approver was deleted before it was sent.", action.passage), **VOID)
    return False


def overtake(tx: Transaction, action: Action, why: str = "Another answer or a stop came before it was sent.") -> None:
    give_up(tx, action, "cancel", "overtaken", why)


def hold(tx: Transaction, action: Action, why: Hold, **changes: object) -> None:
    move(tx, action, "hold", why.reason, why.detail, passage=why.passage or action.passage, **changes)
    staleness.catch_up(tx, action)
