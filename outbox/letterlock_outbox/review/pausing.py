"""What a pause or a person's answer does to an agent's unsent actions. Each function takes the conversation locked."""

from collections.abc import Collection

from letterlock_hub.channels.table import channels
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import corrections, endings, takeover
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import answers
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up, requeue
from letterlock_outbox.review import approvals, policy

STALE = policy.Hold("stale", "A message came while a pause held it. Check that it is still right.")

_OPEN = actions.query(
    actions.c.conversation_id == param("conversation"),
    is_in(actions.c.state, *OPEN_ACTIONS),
    order_by=[actions.c.position],
)


def unsent_replies(tx: Transaction, conversation: Conversation) -> list[Action]:
    """Agents' replies of which nothing is known to have gone out."""
    return [
        action
        for action in tx.all(_OPEN, conversation=conversation.id)
        if action.task_id and not (action.sent_at or action.amends_id)
    ]


def unsent_answers(tx: Transaction, conversation: Conversation) -> list[Action]:
    """Those of them that a person's answer would take the place of. A scheduled follow-up is none."""
    return [action for action in unsent_replies(tx, conversation) if not _is_scheduled_follow_up(tx, action)]


def _is_scheduled_follow_up(tx: Transaction, action: Action) -> bool:
    """Such as a reminder, after "I will remind you"."""
    if tasks.must_get(tx, action.task_id).is_unprompted:
        return True
    return action.send_at is not None and (action.follow_up or answers.follows_a_reply(tx, action))


def escalate(tx: Transaction, task: Task, conversation: Conversation | None, why: str, *, pause: bool = True) -> None:
    endings.escalate(tx, task, conversation, why, pause=pause)
    if conversation:
        follow(tx, conversation)


def set_paused(tx: Transaction, conversation: Conversation, *, paused: bool) -> None:
    (takeover.pause if paused else takeover.resume)(tx, conversation)
    follow(tx, conversation)


def follow(tx: Transaction, conversation: Conversation) -> None:
    """Hold or release the conversation's actions, according to whether it is paused now."""
    for action in tx.all(_OPEN, conversation=conversation.id):
        if action.progress and ((conversation.paused and action.state == "queued") or action.reason == "paused"):
            give_up(tx, action, "cancel", "paused", "It would be out of date by the time that the pause ends.")
        elif conversation.paused:
            if action.state == "queued" and action.is_bound_by_policy and not action.despite_pause:
                approvals.hold(tx, action, policy.PAUSED)
        elif action.state == "held" and action.reason == policy.PAUSED.reason:
            if action.stale_count and not action.interim and corrections.listens(channels.get(tx, action.channel_id)):
                approvals.hold(tx, action, STALE, **approvals.VOID)
            else:
                requeue(tx, action, "release")
        elif action.despite_pause:  # It was approved during this pause, and not the next.
            actions.update(tx, action, despite_pause=False)


def person_answered(
    tx: Transaction, conversation: Conversation, through: int, recipients: Collection[str], by: str
) -> None:
    """The agent's answer to the same messages must not follow a person's. A reply to anyone else still goes.

    `through` is the position of the newest message that they answered.
    """
    takeover.answered_elsewhere(tx, conversation, through)
    for action in unsent_answers(tx, conversation):
        if tasks.must_get(tx, action.task_id).newest > through or not set(action.to) <= set(recipients):
            continue
        if action.state in ("queued", "held"):
            approvals.overtake(tx, action, f"A person answered the same people first, {by}.")
        else:
            actions.update(tx, action, overtaken=True)
