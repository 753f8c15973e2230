"""A chat's task starts at once, but no later line can join it after a step. So its first step lets a burst end.

Each function takes a running task and its conversation, both locked.
"""

from typing import NamedTuple

from letterlock_connectors.chat.bursts import NEXT_SECONDS
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import parties
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import corrections, task_messages
from letterlock_hub.tasks.table import Task

LONGEST_SECONDS = 5.0
"""From the task's first message, so that a person who keeps writing still gets an answer."""
YOUNG_SECONDS = 15.0
"""An older task may have done too much to start again."""


class Pause(NamedTuple):
    seconds: float
    after: int
    """The position of the line that it follows."""


def channel_if_open(tx: Transaction, task: Task, conversation: Conversation | None) -> Channel | None:
    """The task's channel, if the rest of a burst may still join the task."""
    if task.under_way or not (conversation and parties.is_chat(conversation) and task.message_count):
        return None
    if tx.now > task.created_at + YOUNG_SECONDS:
        return None
    channel = channels.get(tx, task.channel_id)
    if channel is None or channel.rules.settle is not None or not corrections.listens(channel):
        return None
    return channel if corrections.can_take_in(tx, channel, task) else None


def pause(tx: Transaction, channel: Channel, task: Task, waited_after: int) -> Pause | None:
    lines = (*task_messages.of_task(tx, task), *corrections.newer(tx, task, channel))
    last = max(lines, key=lambda line: line.position, default=None)
    if last is None or last.position <= waited_after:
        return None
    seconds = min(last.received_at + NEXT_SECONDS, task.created_at + LONGEST_SECONDS) - tx.now
    return Pause(min(seconds, NEXT_SECONDS), last.position) if seconds > 0 else None
