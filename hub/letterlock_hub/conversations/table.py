"""A conversation's row. Its lock orders everything that happens in the conversation."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub.channels.table import Channel
from letterlock_hub.ids import new_id
from letterlock_hub.store import Table, Transaction, partial_index

MOST_PARTICIPANTS = 500
NO_AGENT = ""
"""The `agent` of a conversation that only carries notifications to an operator. It never has a message or a task."""


@dataclass
class Conversation:
    id: str
    workspace_id: str
    channel_id: str
    channel: str
    mailbox: str
    thread: str | None
    """The provider's own name for it, where it has one."""
    agent: str
    subject: str
    participants: dict[str, bool]
    """Who may add to it, and whether they have been verified in it."""
    invited: list[str]
    """Whom our outreach addressed. Their answers are accepted whatever `allow` says."""
    paused: bool
    position: int
    """Counts arrivals and actions, so that "newer" never depends on a clock."""
    created_at: float
    updated_at: float
    answered_through: int = 0
    """The position of the newest message that a person has answered from the account itself."""
    erasing: bool = False
    """An erasure has begun on it, so nothing more joins it."""
    history_from: int = 0
    """The position of its latest `/new`."""


conversations = Table(
    "conversations",
    Conversation,
    sa.Index("conversations_of_workspace", "workspace_id", "id"),
    sa.Index("conversations_by_activity", "workspace_id", "updated_at", "id"),
    sa.Index("conversations_of_agent", "workspace_id", "agent", "updated_at", "id"),
    sa.Index("conversations_of_channel", "workspace_id", "channel", "updated_at", "id"),
    partial_index("conversations_by_thread", "channel_id", "thread", where="thread IS NOT NULL", unique=True),
    partial_index("conversations_paused", "workspace_id", where="paused"),
    added_from="history_from",
    in_sets=True,
)

# Spelled as in the partial index: SQLite would not take `paused = 1` for the same condition.
IS_PAUSED: sa.ColumnElement[bool] = sa.literal_column("conversations.paused")


def blank(tx: Transaction, channel: Channel, mailbox: str, agent: str, subject: str) -> Conversation:
    """A conversation that is not stored yet."""
    return Conversation(
        id=new_id("cnv"),
        workspace_id=channel.workspace_id,
        channel_id=channel.id,
        channel=channel.name,
        mailbox=mailbox,
        thread=None,
        agent=agent,
        subject=subject,
        participants={},
        invited=[],
        paused=False,
        position=0,
        created_at=tx.now,
        updated_at=tx.now,
    )


def invite(tx: Transaction, conversation: Conversation, addresses: Iterable[str]) -> None:
    invited = list(dict.fromkeys([*conversation.invited, *addresses]))[:MOST_PARTICIPANTS]
    conversations.update(tx, conversation, invited=invited)


def advance(tx: Transaction, conversation: Conversation, joining: Iterable[tuple[str, bool]] = ()) -> int:
    """Take the next position in a locked conversation, and add participants to it."""
    conversations.update(
        tx,
        conversation,
        position=conversation.position + 1,
        participants=widened(conversation.participants, joining),
        updated_at=tx.now,
    )
    return conversation.position


def widened(participants: dict[str, bool], joining: Iterable[tuple[str, bool]]) -> dict[str, bool]:
    wider = dict(participants)
    for address, verified in joining:
        if address in wider or (address and len(wider) < MOST_PARTICIPANTS):
            wider[address] = verified or wider.get(address, False)
    return wider
