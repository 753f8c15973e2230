"""`/new` in a chat: later tasks' history begins there. Nothing is removed, and open tasks go on as they were."""

import re
from dataclasses import dataclass, replace

from letterlock_client.models import MessageStatus
from letterlock_connectors.contract import Incoming
from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations.messages import CHATTER, CHOICE
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.identity import operator_links
from letterlock_hub.store import Transaction

REASON = "new_command"


@dataclass(frozen=True)
class Command:
    is_granted: bool
    rest: Incoming
    """The message as it is stored."""
    verdict: tuple[MessageStatus, str | None]


def command_in(incoming: Incoming) -> re.Match[str] | None:
    if incoming.thread is None or incoming.is_context or incoming.kind != "human":
        return None
    if not {CHOICE, FORWARDED}.isdisjoint(incoming.flags):
        return None
    # Slack keeps whatever starts with a slash from the bot.
    name = re.escape(incoming.reply.sender)
    pattern = rf"\s*+(?:{name}[\s,:]*+)?[/!]new(?:\s*{name})?(?:\s++|\Z)"
    return re.match(pattern, incoming.fresh_text, re.IGNORECASE)


def read(
    tx: Transaction, channel: Channel, incoming: Incoming, status: MessageStatus, reason: str | None
) -> Command | None:
    """A group's history is everyone's, so there only a linked operator may cut it."""
    if not (status == "accepted" or reason == CHATTER) or (found := command_in(incoming)) is None:
        return None
    sender = incoming.sender
    is_granted = incoming.place == "direct" or (
        sender.verified and operator_links.of_person(tx, channel.id, sender.address) is not None
    )
    words = incoming.fresh_text[found.end() :]
    if not is_granted and status != "accepted":  # It may be meant for another bot.
        return None
    if not (words or incoming.files):
        return Command(is_granted, incoming, ("ignored", REASON))
    rest = replace(incoming, text=incoming.text.removeprefix(found[0]), fresh_text=words)
    return Command(is_granted, rest, ("accepted", None))


def begin(tx: Transaction, conversation: Conversation) -> None:
    """At the position of a locked conversation."""
    conversations.update(tx, conversation, history_from=conversation.position)
    ledger.record(tx, "conversation.restarted", conversation)
