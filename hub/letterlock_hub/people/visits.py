"""The conversations in which a proven sender has written to us alone."""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_connectors.contract import Incoming
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import parties
from letterlock_hub.conversations.messages import Message
from letterlock_hub.people import addresses
from letterlock_hub.store import RowWrite, Statement, Table, Transaction, Upsert, param


@dataclass
class Visit:
    conversation_id: str
    sender: str
    workspace_id: str
    message_id: str
    """Their latest such message that was accepted or, until there is one, their first."""


visits = Table(
    "visits",
    Visit,
    sa.Index("visits_of_sender", "workspace_id", "sender", "message_id"),
    key=["conversation_id", "sender"],
)

_ADD = RowWrite(visits.sql, visits.c.keys(), if_new=True)
_RENEW = Statement(Upsert(visits.sql, "message_id"))
_SENDERS = Statement(
    sa.select(visits.c.sender).where(visits.c.conversation_id == param("conversation")).order_by(visits.c.sender)
)


def note(tx: Transaction, channel: Channel, message: Message, incoming: Incoming) -> None:
    """A contact's answer does not count, since its exchange is about somebody else."""
    is_private = parties.is_private(message) if incoming.thread is None else incoming.place == "direct"
    if is_private and parties.is_proven(message) and not (incoming.is_context or message.ask_id):
        sender = addresses.sender_on(channel, message.sender_address)
        visit = Visit(message.conversation_id, sender, message.workspace_id, message.id)
        tx.run(_RENEW if message.status == "accepted" and message.position > 1 else _ADD, **vars(visit))


def senders_in(tx: Transaction, conversation_id: str) -> list[str]:
    return [sender for (sender,) in tx.tuples(_SENDERS, conversation=conversation_id)]
