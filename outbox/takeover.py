"""When a person answers, the agent's answer to the same messages must not follow theirs."""

from collections.abc import Collection

from hub.conversations import takeover
from hub.conversations.table import Conversation
from hub.store import Transaction
from hub.tasks.table import tasks
from outbox import approvals, pausing
from outbox.states import actions


def person_answered(
    tx: Transaction, conversation: Conversation, through: int, recipients: Collection[str], by: str
) -> None:
    """`through` is the position of the newest message that they answered. A reply to anyone else still goes."""
    takeover.answered_elsewhere(tx, conversation, through)
    for action in pausing.unsent_answers(tx, conversation):
        if tasks.must_get(tx, action.task_id).newest > through or not set(action.to) <= set(recipients):
            continue
        if action.state in ("queued", "held"):
            approvals.overtake(tx, action, f"A person answered the same people first, {by}.")
        else:
            actions.update(tx, action, overtaken=True)
