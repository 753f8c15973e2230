"""Move messages from one task of a conversation to another. It takes the conversation and both tasks locked."""

from collections.abc import Sequence

from hub import ledger
from hub.conversations import messages
from hub.conversations.messages import Message
from hub.store import Transaction
from hub.tasks import aftermath, turns
from hub.tasks.table import Task, tasks


def transfer(tx: Transaction, moved: Sequence[Message], source: Task, target: Task, *, corrects: bool = False) -> None:
    """A task that is left with no message is closed. Passing its turn on is left to the caller."""
    for message in moved:
        messages.messages.update(tx, message, task_id=target.id)
        ledger.record(tx, "message.moved", message, task=target.id)
    characters = sum(message.characters for message in moved)
    turns.grow(tx, target, max(message.position for message in moved), characters, len(moved), corrects=corrects)
    tasks.update(tx, target, turn=min(target.turn, moved[0].position))
    if left := messages.of_task(tx, source):
        size = {"message_count": len(left), "characters": sum(message.characters for message in left)}
        edited = [message.id for message in left if message.id in source.edited]
        tasks.update(tx, source, turn=left[0].position, newest=left[-1].position, edited=edited, **size)
    else:
        aftermath.end(tx, source, "cancelled", "task.merged", reason="merged", parent_id=target.id)
