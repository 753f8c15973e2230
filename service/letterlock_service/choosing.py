"""Turn a press of one of a reply's `choices` into a message from the person who pressed it."""

from dataclasses import replace

from letterlock_connectors.contract import Click, Incoming, Reference
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import messages, threads
from letterlock_hub.conversations.messages import CHOICE
from letterlock_hub.conversations.table import conversations
from letterlock_hub.inbox import changes
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import choices
from letterlock_outbox.actions.table import actions

DOUBLE_TAP_SECONDS = 300.0
"""People press again when nothing seems to happen. After this long, the same choice is meant anew."""


def is_for(click: Click) -> bool:
    return click.value.startswith(choices.PREFIX)


def as_message(tx: Transaction, channel: Channel, mailbox: str, click: Click) -> Incoming | None:
    """Return None unless a message that still stands in the click's own conversation offers that choice."""
    pressed = click.message
    action_id = pressed.refers_to and threads.action_named(tx, channel.id, mailbox, [pressed.refers_to.key])
    action = actions.get(tx, action_id) if action_id else None
    if pressed.refers_to is None or action is None or action.state == "retracted":
        return None
    conversation = conversations.get(tx, action.conversation_id)
    label = next((each.label for each in choices.buttons(action.choices) if each.value == click.value), None)
    if label is None or conversation is None or pressed.thread is None or conversation.thread != pressed.thread:
        return None
    return replace(
        pressed,
        text=label,
        fresh_text=label,
        flags=(*pressed.flags, CHOICE),
        mentions_us=True,
        refers_to=Reference(pressed.refers_to.key),
    )


def is_double_tap(tx: Transaction, channel: Channel, chosen: Incoming) -> bool:
    """Whether the last thing that its sender said here is the same choice, a moment ago. It locks the conversation."""
    changes.lock_deletions(tx, channel)
    conversation = chosen.thread and threads.of_thread(tx, channel.id, chosen.thread)
    last = messages.latest_from(tx, conversation.id, chosen.sender.address) if conversation else None
    if last is None or CHOICE not in last.flags or tx.now - last.received_at > DOUBLE_TAP_SECONDS:
        return False
    offer_id = chosen.refers_to and changes.id_named(tx, channel, chosen.refers_to.key)
    return (last.text, last.refers_to_id) == (chosen.text, offer_id)
