"""Take a person out of the rows that stay in a shared conversation. Each function takes the conversation locked.

Only what the hub keeps about a message changes. Its words and its raw bytes are its writer's, and stay as they came.
"""

from typing import Any, Final

from letterlock_hub import ledger
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.messages import Message, id_sent_by, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.store import Transaction, param
from letterlock_hub.tasks import queueing
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.task_messages import of_task
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import answers, parts
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import move
from letterlock_outbox.review import pausing
from letterlock_outbox.writing import submit
from letterlock_service.erasure.part import ACTIONS_OF_TASK
from letterlock_service.erasure.person import Person

REASON: Final = "erased"

_FIRST_MESSAGE = messages.query(
    messages.c.conversation_id == param("conversation"), order_by=[messages.c.position], limit=1
)


def from_conversation(tx: Transaction, person: Person, conversation: Conversation) -> None:
    participants = {
        address: verified for address, verified in conversation.participants.items() if not person.has(address)
    }
    threads.forget_subjects(tx, conversation, person.has)
    if changes := _changed(conversation, participants=participants, invited=person.others(conversation.invited)):
        conversations.update(tx, conversation, **changes)


def from_message(tx: Transaction, person: Person, message: Message) -> bool:
    """Return whether it named the person."""
    reply = person.taken_out_of(message.reply)
    if message.reply.get("to") and not reply["to"]:  # Its writer had asked for the answer to go to the person.
        reply["to"] = [message.sender_address]
    origin = {name: value for name, value in message.origin.items() if not person.has(value)}
    people = {"to": person.others(message.to), "cc": person.others(message.cc), "reply": reply, "origin": origin}
    if changes := _changed(message, **people, detail=person.blanked_in(message.detail)):
        messages.update(tx, message, **changes)
        _record_readdressing(tx, message, changes)
    return bool(changes)


def _record_readdressing(tx: Transaction, message: Message, changes: dict[str, Any]) -> None:
    """The search index has its recipients, and learns of changes only from the ledger."""
    if "to" in changes or "cc" in changes:
        ledger.record(tx, "message.readdressed", message)


def from_action(tx: Transaction, keys: Vault, person: Person, action: Action, changes: dict[str, Any]) -> None:
    """Apply `changes_to` it. Not while it is `sending`, since its outcome may name the person again."""
    was_intact = action.digest == submit.digest(keys, action)
    actions.update(tx, action, **changes)
    if message_id := id_sent_by(tx, action.id):
        message = messages.must_get(tx, message_id)
        messages.update(tx, message, to=action.to, cc=action.cc, task_id=action.task_id)
        _record_readdressing(tx, message, changes)
    for part in parts.of(tx, action):
        payload = person.taken_out_of(part.payload)
        if part.state != "sent" and payload != part.payload and not any(payload.values()):
            parts.parts.delete(tx, part)  # It was the repeat for a recipient whom the provider had put off.
        else:
            parts.parts.update(tx, part, payload=payload)
    if was_intact and action.digest != submit.digest(keys, action):  # A new digest must not cover up tampering.
        _renew_digest(tx, keys, action)
    if action.state in OPEN_ACTIONS and parts.current(tx, action) is None:
        move(tx, action, "accept")


def changes_to(person: Person, action: Action, *, loses_task: bool) -> dict[str, Any]:
    lists = ("to", "cc", "bcc", "refused", "late")
    wanted: dict[str, Any] = {name: person.others(getattr(action, name)) for name in lists}
    if (left := person.others(action.content.recipients)) != action.content.recipients:
        wanted |= {"correspondent": base_address(left[0]), "recipient_count": len(left)}
    if action.reason == "partly_refused" and not wanted["refused"]:
        wanted["reason"] = None
    if loses_task:
        wanted |= {"task_id": None, "manifest_id": None}
    return _changed(action, **wanted, detail=person.blanked_in(action.detail))


def _renew_digest(tx: Transaction, keys: Vault, action: Action) -> None:
    """The ledger must have an approval for what an action now says. The owner who erases gives it to an unsent one."""
    actions.update(tx, action, digest=submit.digest(keys, action))
    ledger.record(tx, "action.readdressed", action, digest=action.digest)
    if action.approver_id and action.state in OPEN_ACTIONS:
        ledger.record(tx, "action.approved", action, state=action.state, reason=REASON, digest=action.digest)
    elif action.approver_id:
        actions.update(tx, action, approver_id=None)


def from_task(tx: Transaction, person: Person, task_id: str) -> None:
    """For a task that has lost some of its messages. Its span of positions stays, since its keys depend on that."""
    left = of_task(tx, task := tasks.lock(tx, task_id))

    def kept(message_ids: list[str]) -> list[str]:
        return [each for each in message_ids if (message := messages.get(tx, each)) and not person.owns(message)]

    tasks.update(
        tx,
        task,
        message_count=len(left),
        characters=sum(message.characters for message in left),
        title=task.title if left[0].position == task.turn else left[0].subject[: queueing.TITLE_CHARACTERS],
        edited=kept(task.edited),
        corrections=[each | {"messages": kept(each["messages"])} for each in task.corrections],
    )


def account_for_lost_reply(tx: Transaction, task_id: str) -> None:
    """A task that stays may have been answered only to the person."""
    task = tasks.get(tx, task_id)
    if task and task.reason == "replied" and all(action.interim for action in tx.all(ACTIONS_OF_TASK, task=task.id)):
        tasks.update(tx, tasks.lock(tx, task.id), reason=REASON)


def retitle(tx: Transaction, conversation: Conversation) -> None:
    """Its subject was that of whatever opened it."""
    first = answers.opener_of(tx, conversation) or tx.first(_FIRST_MESSAGE, conversation=conversation.id)
    if first is None or first.position > 1:
        conversations.update(tx, conversation, subject=first.subject if first else "")


def carry_on(tx: Transaction, conversation: Conversation, cancelled: list[Task]) -> None:
    """Pass the turn on, and end a pause that nothing but the person's escalation had asked for."""
    was_theirs = any(task.reason == "escalated" and task.paused_conversation for task in cancelled)
    if was_theirs and not any(
        task.reason == "escalated" and not task.asked_for_no_pause for task in queueing.open_tasks(tx, conversation)
    ):
        pausing.set_paused(tx, conversation, paused=False)
    queueing.promote(tx, conversation)


def _changed(row: object, **wanted: Any) -> dict[str, Any]:
    return {name: value for name, value in wanted.items() if getattr(row, name) != value}
