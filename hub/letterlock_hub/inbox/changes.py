"""What happens to a chat message after it was written: edits, deletion and reactions."""

from dataclasses import dataclass

from letterlock_connectors.contract import Incoming
from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import digests, threads
from letterlock_hub.conversations.messages import Message, id_of, id_sent_by, messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.store import Table, Transaction
from letterlock_hub.tasks import lifecycle, queueing
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.task_messages import of_task

MOST_EMOJI = 50
MOST_REACTORS = 100
WITHHELD = "edit_withheld"


@dataclass
class EarlyDeletion:
    """A deletion that overtook its message."""

    fingerprint: bytes


early_deletions = Table("early_deletions", EarlyDeletion, key=["fingerprint"])


def edit(tx: Transaction, message_id: str, incoming: Incoming, *, withheld: bool) -> Message | None:
    """Return the message if this was news. An edit that a filter objects to is `withheld`: the old words stay."""
    message = _lock(tx, message_id)
    if incoming.problem or message.deleted_at or (incoming.edited_at or 0) <= (message.edited_at or 0):
        return None
    if incoming.text == message.text:
        return None
    flags = [flag for flag in message.flags if flag != WITHHELD] + [WITHHELD] * withheld
    if FORWARDED in incoming.flags and FORWARDED not in flags:  # Slack adds a linked message as an edit.
        flags.append(FORWARDED)
    messages.update(tx, message, edited_at=incoming.edited_at, flags=flags)
    if withheld:
        ledger.record(tx, "message.edited", message, withheld=True)
    else:
        reword(tx, message, incoming.text, None if incoming.fresh_text == incoming.text else incoming.fresh_text)
        digests.record(tx, "message.edited", message)
    return message


def reword(tx: Transaction, message: Message, text: str, fresh_text: str | None = None) -> None:
    messages.update(tx, message, text=text, fresh_text=fresh_text, characters=len(text))


def lock_deletions(tx: Transaction, channel: Channel) -> None:
    """Take this before any conversation's lock."""
    tx.exclude_others(f"deletions of {channel.id}")


def delete(tx: Transaction, channel: Channel, key: str) -> None:
    lock_deletions(tx, channel)
    if message := _named(tx, channel, key):
        blank_out(tx, message)
        _withdraw_task(tx, message)
    elif not early_deletions.get(tx, fingerprint := threads.scoped_digest(channel.id, channel.account, key)):
        early_deletions.insert(tx, EarlyDeletion(fingerprint))


def _withdraw_task(tx: Transaction, message: Message) -> None:
    """A task whose messages are all gone before any agent saw them asks for nothing."""
    if message.direction != "in" or message.task_id is None:
        return
    task = tasks.lock(tx, message.task_id)
    if task.claims or task.state not in ("ready", "blocked"):
        return
    if all(each.deleted_at for each in of_task(tx, task)):
        lifecycle.end(tx, task, "complete", "deleted")
        queueing.promote(tx, conversations.lock(tx, message.conversation_id))


def was_deleted(tx: Transaction, channel: Channel, fingerprint: bytes) -> bool:
    """For a message that is about to be stored."""
    lock_deletions(tx, channel)
    if early := early_deletions.get(tx, fingerprint):
        early_deletions.delete(tx, early)
    return early is not None


def blank_out(tx: Transaction, message: Message) -> None:
    """Its raw bytes stay, for operators."""
    if message.deleted_at is None:
        reword(tx, message, "")
        messages.update(tx, message, deleted_at=tx.now, attachments=[], choices=[])
        ledger.record(tx, "message.deleted", message)


def react(tx: Transaction, channel: Channel, key: str, emoji: str, by: str, *, removed: bool) -> None:
    if (message := _named(tx, channel, key)) is None:
        return
    reactions = {name: [each for each in who if (name, each) != (emoji, by)] for name, who in message.reactions.items()}
    if not removed and (emoji in reactions or len(reactions) < MOST_EMOJI):
        reactions[emoji] = sorted([*reactions.get(emoji, []), by])[:MOST_REACTORS]
    if (reactions := {name: who for name, who in reactions.items() if who}) != message.reactions:
        messages.update(tx, message, reactions=reactions)
        ledger.record(tx, "message.reacted", message, removed=removed or None)


def id_named(tx: Transaction, channel: Channel, key: str) -> str | None:
    """Of the message that the provider calls `key`, whether it came in or went out."""
    message_id = id_of(tx, threads.scoped_digest(channel.id, channel.account, key))
    message_id = message_id or id_of(tx, threads.scoped_digest(channel.id, channel.account, threads.SENT + key))
    if message_id is None and (action_id := threads.action_named(tx, channel.id, channel.account, [key])):
        message_id = id_sent_by(tx, action_id)
    return message_id


def _named(tx: Transaction, channel: Channel, key: str) -> Message | None:
    message_id = id_named(tx, channel, key)
    return _lock(tx, message_id) if message_id else None


def _lock(tx: Transaction, message_id: str) -> Message:
    conversations.lock(tx, messages.must_get(tx, message_id).conversation_id)
    return messages.must_get(tx, message_id)
