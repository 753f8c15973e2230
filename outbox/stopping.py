"""A stop word ends what its sender has open in a conversation, and nothing of anyone else's.

Each function takes the conversation locked.
"""

from dataclasses import dataclass, field

from hub.conversations import takeover
from hub.conversations.messages import Message
from hub.conversations.table import Conversation
from hub.store import Transaction, param
from hub.tasks import aftermath, corrections, endings, regrouping, table, turns
from hub.tasks.table import ENDED, Task, tasks
from hub.vault import Vault
from outbox import drafts, notices, pausing, review
from outbox.states import Action, actions, move

REASON = "stopped"

_c = tasks.c
_FOLLOW_ONS = tasks.query(
    _c.parent_id == param("task"), _c.conversation_id.is_(None), _c.undoes_id.is_(None), order_by=[_c.id.desc()]
)


@dataclass
class _Open:
    own: list[Task] = field(default_factory=list)
    shared: list[Task] = field(default_factory=list)
    """They hold other people's messages too, and can start afresh without this sender's."""
    unsent: list[Action] = field(default_factory=list)


def can_stop(tx: Transaction, conversation: Conversation, sender: str) -> bool:
    found = _open_for(tx, conversation, sender)
    return bool(found.own or found.shared or any(_can_cancel(each) and each.is_reply for each in found.unsent))


def stop(tx: Transaction, keys: Vault, conversation: Conversation, message: Message) -> None:
    found, why = _open_for(tx, conversation, message.sender_address), f"Its sender asked to stop, in {message.id}."
    stopped = [*found.own, *(_split_off(tx, conversation, task, message.sender_address) for task in found.shared)]
    ends_a_pause = any(task.reason == "escalated" and task.paused_conversation for task in stopped)
    for task in stopped:
        _cancel(tx, task.id, why)
    for action in found.unsent:
        if _can_cancel(action):
            move(tx, action, "cancelled", REASON, why)
        else:
            actions.update(tx, action, overtaken=True)
    # With nothing left on the attention list, nobody would come to resume it.
    if ends_a_pause and not any(task.reason == "escalated" for task in turns.unclaimed(tx, conversation)):
        takeover.resume(tx, conversation)
        pausing.follow(tx, conversation)
    turns.promote(tx, conversation)
    task = stopped[-1] if stopped else tasks.must_get(tx, found.unsent[-1].task_id)
    notices.send(tx, keys, conversation, task, "stop", [message])


def _open_for(tx: Transaction, conversation: Conversation, sender: str) -> _Open:
    found = _Open()
    for task in turns.open_tasks(tx, conversation):
        # Whoever drew a secret from the agent must not be able to end the alarm.
        is_alarm = task.reason == "escalated" and task.detail == review.ALARM
        if sender in (senders := corrections.senders(tx, task)) and not is_alarm:
            if len(senders) == 1:
                found.own.append(task)
            elif not (task.under_way or task.replied):
                found.shared.append(task)
    for action in pausing.unsent_replies(tx, conversation):
        if action.notice != "stop" and corrections.senders(tx, tasks.must_get(tx, action.task_id)) == {sender}:
            found.unsent.append(action)
    return found


def _split_off(tx: Transaction, conversation: Conversation, shared: Task, sender: str) -> Task:
    theirs = [message for message in drafts.messages_of(tx, shared) if message.sender_address == sender]
    apart = table.create(tx, turns.blank(tx, conversation, shared.title, theirs[0].position, "earlier_task"))
    regrouping.transfer(tx, theirs, shared, apart)
    if shared.state == "running":
        endings.requeue(tx, shared, conversation, "task.interrupted", "sender_withdrew", 0)
    return apart


def _cancel(tx: Transaction, task_id: str, why: str) -> None:
    """With its follow-on jobs, which would otherwise go on to do what was stopped."""
    if (task := tasks.lock(tx, task_id)).state not in ENDED:
        aftermath.end(tx, task, "cancelled", "task.cancelled", reason=REASON, detail=why)
    # The latest first, or a job would fail for want of the one before it.
    for job in tx.all(_FOLLOW_ONS, task=task.id) if task.children else ():
        _cancel(tx, job.id, why)


def _can_cancel(action: Action) -> bool:
    return action.state in ("held", "queued")
