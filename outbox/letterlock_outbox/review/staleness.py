"""Stale actions: a message came while they were held or scheduled."""

import hashlib
from functools import partial

from letterlock_hub import ledger
from letterlock_hub.conversations import messages
from letterlock_hub.conversations.messages import LAST_POSITION, Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions import table
from letterlock_outbox.actions.table import Action, actions


def mark(tx: Transaction, conversation: Conversation, message: Message) -> None:
    """For a message that has just been accepted or edited. It takes the conversation locked."""
    for action in table.unsent_in(tx, conversation.id) if conversation.position > 1 else ():
        if is_waiting(tx, action):
            _passed_by(tx, action, message)


def catch_up(tx: Transaction, action: Action) -> None:
    """For an action that has just been held. A message may have come while it was due, and could not leave."""
    later = messages.latest_between(tx, action.conversation_id, action.position, LAST_POSITION)
    if later and not action.stale_count and is_waiting(tx, action):
        _passed_by(tx, action, later[-1])


def is_waiting(tx: Transaction, action: Action) -> bool:
    return (action.state == "held" or action.due_at > tx.now) and not (
        action.notice or action.amends_id or action.asked_by_id
    )


def digest(action: Action) -> str:
    """What an approval or an edit must name. The stored digest covers only the content, and is the ledger's."""
    if not action.stale_count:
        return action.digest
    return hashlib.sha256(f"{action.digest} {action.stale_count}".encode()).hexdigest()


def context(tx: Transaction, action: Action) -> tuple[list[Message], list[Message]]:
    """The messages that it answers, and those that were written or edited since."""
    task = tasks.get(tx, action.task_id) if action.task_id else None
    last = min(task.newest, action.position) if task else action.position
    between = partial(messages.latest_between, tx, action.conversation_id)
    before = between(0, last)
    answered = [each for each in between(task.turn, last) if each.task_id == task.id] if task else before[-1:]
    since = {each.position: each for each in before if (each.edited_at or 0) > action.created_at}
    # A group's talk must not push out what the people whom it answers have written.
    for sender in (None, *{each.sender_address for each in answered}):
        later = between(answered[-1].position + 1 if answered else last, LAST_POSITION, sender)
        since |= {each.position: each for each in later}
    return answered, [since[position] for position in sorted(since)]


def _passed_by(tx: Transaction, action: Action, message: Message) -> None:
    actions.update(tx, action, stale_count=action.stale_count + 1)
    if action.stale_count == 1:
        ledger.record(tx, "action.stale", action, message=message.id)
