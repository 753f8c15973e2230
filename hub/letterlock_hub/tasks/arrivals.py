"""Give an accepted message its task, and tell the attempt that it corrects. Each takes the conversation locked."""

from dataclasses import dataclass

from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import corrections, endings, queueing, restored, task_messages, waits
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, newer_topic, tasks, topic


@dataclass(frozen=True)
class Arrival:
    message: Message
    conversation: Conversation
    """Locked."""
    answers_action: str | None = None
    """An action of ours that this message cites, and so has seen."""
    is_edit: bool = False
    starts_afresh: bool | None = None
    """Set if it is a `/new`: whether that was granted."""


def task_for(
    tx: Transaction, channel: Channel, conversation: Conversation, message: Message, more_within: float = 0
) -> Task:
    """The task that waits for a message, or the sender's task that is to run again, or the last in the queue."""
    task = _find_or_open(tx, channel, conversation, message, settle := channel.settle_after(more_within))
    if task.message_count == 1 or task.state not in ("ready", "blocked") or channel.rules.settle is not None:
        return task
    if more_within:
        tasks.update(tx, task, due_at=max(task.due_at, tx.now + settle))
        return task
    due_at = max(tx.now, task.created_at + settle)
    if task.claims == 0 and task.due_at > due_at and corrections.senders(tx, task) == {message.sender_address}:
        tasks.update(tx, task, due_at=due_at)  # This is the end of what it waited for.
    return task


def _find_or_open(
    tx: Transaction, channel: Channel, conversation: Conversation, message: Message, settle: float
) -> Task:
    apart = False
    if conversation.position > 1:
        tx.wake(newer_topic(conversation.id))
        apart = restored.divides(tx, channel, message)
        if task := waits.hear(tx, conversation, message, settle, apart=apart):
            return task
        if not apart and (task := _corrected_by(tx, channel, conversation, message)):
            queueing.grow(tx, task, conversation.position, message.characters, corrects=True)
            return task
    only_a_burst = not corrections.listens(channel)
    return queueing.enqueue(tx, conversation, message, settle, apart=apart, only_a_burst=only_a_burst)


def edited(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> None:
    tx.wake(newer_topic(conversation.id))
    if message.task_id is None or (task := tasks.get(tx, message.task_id)) is None or not task.conversation_id:
        return
    task = tasks.lock(tx, task.id)
    if task.state == "ready":
        tx.wake(topic(task.workspace_id, task.agent))  # A claim may have passed over it while it was locked.
    if task.state == "running" and _interrupt(tx, channel, conversation, task):
        return
    if task.claims and task.state not in ENDED and message.id not in task.edited:
        tasks.update(tx, task, edited=[*task.edited, message.id])


def _corrected_by(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> Task | None:
    if not corrections.listens(channel):
        return None
    task = queueing.head(tx, conversation) or (
        queueing.next_in_queue(tx, conversation) if conversation.paused else None
    )
    if task is None or task.claims == 0 or (task.state == "running" and channel.rules.on_new_message != "interrupt"):
        return None
    if not (queueing.has_room(task, message.characters) and corrections.can_take_in(tx, channel, task)):
        return None
    is_its_sender = message.sender_address in corrections.senders(tx, task)
    if not is_its_sender or corrections.would_overtake(tx, task, conversation.position):
        return None
    if not task_messages.may_join(tx, conversation, task, [message]):
        return None
    return task if task.state != "running" or _interrupt(tx, channel, conversation, task) else None


def _interrupt(tx: Transaction, channel: Channel, conversation: Conversation, task: Task) -> bool:
    """A task that has replied or begun a step cannot start afresh. Its agent is shown the new message instead."""
    is_fresh = not (task.under_way or task.replied or task.overtaken)
    if channel.rules.on_new_message == "interrupt" and is_fresh and corrections.count_interruption(tx, task):
        endings.requeue(tx, task, conversation, "task.interrupted", "newer_message", channel.settle)
        return True
    return False
