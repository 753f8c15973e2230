"""Messages that made no task: how a person learns of them, and admits them."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from letterlock_client.models import Admission
from letterlock_hub import attention
from letterlock_hub.channels import configure, senders
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import parties
from letterlock_hub.conversations.messages import IS_QUARANTINED, IS_UNREADABLE, SPAM, Message, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import Conflict, Invalid
from letterlock_hub.inbox import admission, exchanges, receiving, unseen
from letterlock_hub.store import Transaction, param
from letterlock_hub.tasks.arrivals import Arrival

MOST_ADMITTED = 200
"""Of the mail of a sender or a group that is remembered. The rest stays on the attention list."""

Reread = Callable[[Transaction, Channel, Conversation, Message], dict[str, Any]]
"""Gives the reply path that a stored message would get now."""

_c = messages.c
_FROM = (_c.workspace_id == param("workspace"), _c.sender_address == param("sender"), _c.channel == param("channel"))
_QUARANTINED_FROM = messages.query(IS_QUARANTINED, *_FROM, order_by=[_c.id])
_TOO_EARLY = messages.query(*_FROM, _c.reason == "before_since", limit=1)

ATTENTION = [
    attention.Source(
        attention.Kind("sender_quarantined", "quarantine", "A message is in quarantine", command="message admit {}"),
        "The channel does not allow this sender, or a filter held the message. Admit it, or dismiss this.",
        messages,
        since=_c.received_at,
        where=IS_QUARANTINED & ~exchanges.IS_IN_DOUBT,
    ),
    attention.Source(
        attention.Kind(
            "message_unreadable",
            "quarantine",
            "A message could not be read",
            "It made no task. Download it to see what it was.",
            command="message raw {}",
        ),
        "It could not be read, so it made no task. Fetch its raw bytes to see what it was.",
        messages,
        since=_c.received_at,
        where=IS_UNREADABLE,
    ),
    unseen.ATTENTION,
    *exchanges.ATTENTION,
]


def admit(tx: Transaction, seen: Message, reread: Reread, asked: Admission) -> list[Arrival]:
    """Release a message that is quarantined or set aside, as though it arrived now. Doing it again changes nothing."""
    if asked.remember or asked.group:
        configure.lock(tx)
    conversation = conversations.lock(tx, seen.conversation_id)
    message = messages.must_get(tx, seen.id)
    if message.direction == "out" or (message.status == "ignored" and not _waits(message)):
        raise Conflict("This message is not quarantined, nor set aside. It cannot be admitted.")
    if (channel := channels.get(tx, conversation.channel_id)) is None:
        raise Conflict("This message's channel was deleted, so nobody could answer it.")
    wanted = _remember(tx, channel, conversation, message) if asked.remember else []
    wanted += _remember_group(tx, channel, conversation, message) if asked.group else []
    in_order = sorted({each.id: each for each in (message, *wanted)}.items())
    return [arrival for _, each in in_order for arrival in _admit(tx, channel, each, reread)]


def _remember(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> list[Message]:
    """Take the sender's mail from now on. Return the other messages of theirs that would have been taken."""
    address, others = message.sender_address, []
    is_set_aside = message.reason == SPAM or (
        message.kind in admission.SET_ASIDE and message.kind not in channel.rules.accept
    )
    if is_set_aside and base_address(address) == base_address(conversation.mailbox):
        raise Invalid(("remember", "the mailbox would answer its own mail; admit the message without it"))
    if not is_set_aside or admission.why_not_allowed(channel, address, verified=True):
        configure.allow_sender(tx, channel, address)
    if is_set_aside:
        configure.accept_sender(tx, channel, address)
        theirs = _counted(tx, channel, lambda mail: mail.sender == address)
        others = [each for each in theirs if each.reason == each.kind or (each.reason == SPAM and each.sender_verified)]
    return _allowed(channel, others + _barred(tx, channel, address))


def let_in(tx: Transaction, channel: Channel, address: str, reread: Reread) -> list[Arrival]:
    """Allow a sender, and release what was quarantined for want of that. The caller holds the channels' lock."""
    configure.allow_sender(tx, channel, address)
    waiting = _allowed(channel, _barred(tx, channel, address))[-MOST_ADMITTED:]
    return [arrival for each in waiting for arrival in _admit(tx, channel, each, reread)]


def came_too_early(tx: Transaction, channel: Channel, address: str) -> bool:
    """Whether the sender wrote before the channel's `since`. It reads every message, so it is for rare use."""
    return tx.first(_TOO_EARLY, workspace=channel.workspace_id, sender=address, channel=channel.name) is not None


def _barred(tx: Transaction, channel: Channel, address: str) -> list[Message]:
    quarantined = tx.all(_QUARANTINED_FROM, workspace=channel.workspace_id, sender=address, channel=channel.name)
    return [each for each in quarantined if each.reason in ("not_allowed", "not_verified")]


def _allowed(channel: Channel, found: list[Message]) -> list[Message]:
    return [each for each in found if not admission.why_not_allowed(channel, each.sender_address, each.sender_verified)]


def _remember_group(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> list[Message]:
    """Anyone can write a group's headers, so `allow` stays as it is."""
    if (group := message.origin.get("group")) is None or parties.is_chat(conversation):
        raise Invalid(("group", "nobody wrote this message to a group; admit it with `remember` to take its sender"))
    configure.accept_sender(tx, channel, senders.GROUP + group)
    posts = _counted(tx, channel, lambda mail: mail.group == group)
    return [each for each in posts if not admission.why_not_allowed(channel, each.sender_address, each.sender_verified)]


def _counted(tx: Transaction, channel: Channel, is_wanted: Callable[[unseen.Counted], bool]) -> list[Message]:
    """Leave out what a filter held, which has the filter's words in its `detail`."""
    found = islice(filter(is_wanted, unseen.counted(tx, channel, unseen.MOST_COUNTED)), MOST_ADMITTED)
    return [message for each in found if (message := messages.must_get(tx, each.id)).detail is None]


def _waits(message: Message) -> bool:
    return message.status == "quarantined" or (message.status == "ignored" and message.reason in admission.SET_ASIDE)


def _admit(tx: Transaction, channel: Channel, seen: Message, reread: Reread) -> list[Arrival]:
    conversation = conversations.lock(tx, seen.conversation_id)
    message = messages.must_get(tx, seen.id)
    if not _waits(message) or conversation.channel_id != channel.id:
        return []
    if message.status == "ignored" and not message.reply["to"]:
        message.reply = reread(tx, channel, conversation, message)
    return [receiving.accept(tx, channel, conversation, message)]
