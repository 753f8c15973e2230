"""What a part that has gone out does to the conversation: it becomes a message, or changes one."""

from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import digests, files, threads
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations.messages import Message, id_sent_by, messages
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.ids import new_id
from letterlock_hub.inbox import changes
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.parts import StoredPart
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import move
from letterlock_outbox.delivery import filing


def mark(tx: Transaction, action: Action, conversation: Conversation, part: StoredPart, **of_part: object) -> None:
    """From its first part on, an action is a message of the conversation."""
    parts.parts.update(tx, part, state="sent", **of_part)
    is_first = action.sent_at is None
    if is_first:
        actions.update(tx, action, sent_at=tx.now)
    if action.amends_id:
        _amend(tx, action, actions.must_get(tx, action.amends_id), part)
    elif is_first and not (action.is_notification or action.is_call):
        channel = channels.get(tx, action.channel_id)
        if channel and channel.connector.files_copies(channel.settings) and action.proof != "found":
            actions.update(tx, action, to_file=True)
            tx.wake(filing.topic(action.channel_id))
        _record_message(tx, action, conversation)


def _amend(tx: Transaction, amendment: Action, original: Action, part: StoredPart) -> None:
    parts.carry_over(tx, original, part)
    if parts.current(tx, amendment) is not None or original.is_notification:
        return
    message = messages.must_get(tx, id_sent_by(tx, original.id))
    if amendment.operation == "retract":
        changes.blank_out(tx, message)
        move(tx, original, "retract")
    else:
        changes.reword(tx, message, amendment.text)
        messages.update(tx, message, edited_at=tx.now)
        digests.record(tx, "message.edited", message, action=amendment.id)


def _record_message(tx: Transaction, action: Action, conversation: Conversation) -> None:
    message_id, text = new_id("msg"), action.content.signed_text
    message = Message(
        id=message_id,
        workspace_id=action.workspace_id,
        conversation_id=conversation.id,
        channel=action.channel,
        position=conversation_rows.advance(tx, conversation),
        direction="out",
        status="accepted",
        reason=None,
        detail=None,
        task_id=action.task_id,
        action_id=action.id,
        fingerprint=None,
        raw_blob=None,
        received_at=tx.now,
        provider_time=tx.now,
        characters=len(text),
        kind="bot" if action.automatic else "human",
        sender_address=conversation.mailbox,
        sender_name=action.author.rpartition(":")[2],
        sender_verified=True,
        to=action.to,
        cc=action.cc,
        subject=action.subject,
        attachments=[files.attach(tx, action.workspace_id, message_id, file) for file in action.attachments],
        flags=["notice"] if action.notice else [],
        reply={},
        origin={},
        fresh_text=None if text == action.text else action.text,
        text=text,
        choices=action.choices,
    )
    messages.insert(tx, message)
    threads.remember_subject(tx, conversation, message)
    digests.record(tx, "message.sent", message, action=action.id)
