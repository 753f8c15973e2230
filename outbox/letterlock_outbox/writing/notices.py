"""Tell a task's senders, in a fixed text, that it was stopped, was escalated or has failed.

A notice is an interim action of that task, written in the transaction that ends the attempt. Its words are an owner's
or the hub's, so it needs no approval and no pause holds it. A notice that cannot be made never undoes that ending.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import sqlalchemy as sa

from letterlock_client.models import NewAction
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import CannotReply
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks import corrections, endings, queueing, restored, table, task_messages
from letterlock_hub.tasks.table import Task
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import answers, parts
from letterlock_outbox.actions.table import actions
from letterlock_outbox.gate import screen
from letterlock_outbox.writing import drafts, submit
from letterlock_outbox.writing.drafts import Draft
from letterlock_outbox.writing.screening import Review

AUTHOR = "hub"

_c = actions.c
_GIVEN = Statement(
    sa.select(_c.id)
    .where(_c.task_id == param("task"), _c.notice == param("notice"), ~is_in(_c.state, "cancelled"))
    .where(_c.position > param("newest"))
    .limit(1)
)

Notice = Literal["stop", "escalation", "failure", "new"]

DEFAULTS: dict[Notice, str] = {
    "stop": "Stopped.",
    "escalation": "I have passed this on to a person, who will get back to you.",
    "failure": "Sorry, something went wrong and I could not finish this. Please try again later.",
    "new": "Starting afresh.",
}
STILL_OPEN = "An earlier request is still open, and goes on."
ONLY_OPERATORS = "In a group, only an operator can start afresh."


def expire(tx: Transaction, keys: Vault, seen: Task) -> None:
    task, conversation = table.lock(tx, seen.id, seen.conversation_id)
    if task.state == "running":
        endings.expire(tx, task, conversation)
        after_attempt(tx, keys, task, conversation)


def after_attempt(tx: Transaction, keys: Vault, task: Task, conversation: Conversation | None) -> None:
    """Call it, with both locked, whenever a task may have failed, or been escalated or abandoned."""
    if conversation is None or task.overtaken:
        return
    if task.reason == "escalated" and not _has_heard_of_an_escalation(tx, conversation, task):
        send(tx, keys, conversation, task, "escalation", task_messages.of_task(tx, task))
    is_given_up = task.state == "failed" or task.reason == "abandoned"
    if is_given_up and not (answers.answer_to(tx, task) or _was_given(tx, task, "failure")):
        send(tx, keys, conversation, task, "failure", task_messages.of_task(tx, task))


def confirm_new(
    tx: Transaction, keys: Vault, conversation: Conversation, message: Message, *, is_granted: bool
) -> None:
    """This notice belongs to no task. An owner's own wording stands alone, since it may be in another language."""
    is_open = any(task.turn < message.position for task in queueing.open_tasks(tx, conversation, lock=False))
    default = f"{DEFAULTS['new']} {STILL_OPEN}" if is_open else DEFAULTS["new"]
    wording = (lambda text: default if text == DEFAULTS["new"] else text) if is_granted else lambda _: ONLY_OPERATORS
    send(tx, keys, conversation, None, "new", [message], wording)


def send(
    tx: Transaction,
    keys: Vault,
    conversation: Conversation,
    task: Task | None,
    notice: Notice,
    answered: Sequence[Message],
    wording: Callable[[str], str] = str,
) -> None:
    channel = channels.get(tx, conversation.channel_id)
    if channel is None or not parts.can_plan(channel) or not (text := text_of(channel, notice)):
        return
    # A channel that lets no agent reply is meant to be silent. And the lost hub may have sent this before a restore.
    if channel.rules.policy.reply == "deny" or not answered or restored.came_before(channel, answered[-1]):
        return
    author = Caller(conversation.workspace_id, "task", AUTHOR, AUTHOR, "", task_id=task.id if task else None)
    try:
        paths = [message.reply for message in answered]
        new = NewAction(text=wording(text), interim=True, reply_all=False)
        action = drafts.compose(tx, author, channel, conversation, paths, new)
    except CannotReply:
        return
    action = replace(action, author=AUTHOR, notice=notice, signature="")
    if finding := screen.screen(tx, keys, action, []):
        ledger.record(tx, "action.refused", task or conversation, rule=finding.rule, notice=notice)
    elif channel.connector.split(channel.settings, parts.outgoing(tx, conversation, action, with_bytes=False)):
        submit.store(tx, keys, Draft(action, channel, conversation, None), Review(action.content))


def text_of(channel: Channel, notice: Notice) -> str:
    """Empty if the channel has turned it off."""
    chosen: str | bool | None = getattr(channel.rules.policy, f"{notice}_notice")
    if isinstance(chosen, str):
        return chosen.strip()
    return DEFAULTS[notice] if (channel.connector.limits.is_chat if chosen is None else chosen) else ""


def _has_heard_of_an_escalation(tx: Transaction, conversation: Conversation, task: Task) -> bool:
    """Whether its senders were told of this task's, or of another of theirs that still waits for a person."""
    escalated = (each for each in queueing.unclaimed(tx, conversation) if each.reason == "escalated")
    senders = corrections.senders(tx, task)
    return any(senders <= corrections.senders(tx, each) and _was_given(tx, each, "escalation") for each in escalated)


def _was_given(tx: Transaction, task: Task, notice: Notice) -> bool:
    return tx.scalar(_GIVEN, task=task.id, notice=notice, newest=task.newest) is not None
