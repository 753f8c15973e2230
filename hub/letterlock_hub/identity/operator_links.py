"""An operator's chat account or mail address on one channel. A link lasts no longer than the operator's token."""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.store import Table, Transaction, param


@dataclass
class OperatorLink:
    id: str
    workspace_id: str
    operator_id: str
    token_hash: str
    channel_id: str
    mailbox: str
    address: str
    """The person, as the channel names the sender of a message."""
    thread: str
    """Their direct chat, or their mail address."""
    to: list[str]
    kinds: list[str]
    console_url: str
    read_through: int
    """The position in the ledger up to which it has been looked for news."""
    created_at: float


operator_links = Table(
    "operator_links",
    OperatorLink,
    sa.Index("operator_links_by_person", "channel_id", "address", unique=True),
    sa.Index("operator_links_by_operator", "operator_id", "channel_id", unique=True),
)

_c = operator_links.c
_ALL = operator_links.query(order_by=[_c.id])
_OF_PERSON = operator_links.query(_c.channel_id == param("channel"), _c.address == param("address"))
_OF_OPERATOR = operator_links.query(_c.operator_id == param("operator"), order_by=[_c.id])


def every_link(tx: Transaction) -> list[OperatorLink]:
    return tx.all(_ALL)


def of_person(tx: Transaction, channel_id: str, address: str) -> OperatorLink | None:
    return tx.first(_OF_PERSON, channel=channel_id, address=address)


def of_operator(tx: Transaction, operator_id: str) -> list[OperatorLink]:
    return tx.all(_OF_OPERATOR, operator=operator_id)


def add(tx: Transaction, link: OperatorLink) -> OperatorLink:
    """On one channel, an operator has one link and a person is one operator. So it takes the place of either."""
    tx.exclude_others(f"links on {link.channel_id}")
    for other in every_link(tx):
        is_a_rival = other.operator_id == link.operator_id or other.address == link.address
        if other.channel_id == link.channel_id and is_a_rival:
            end(tx, other)
    ledger.record(tx, "link.created", link, operator=link.operator_id, channel=link.channel_id, kinds=link.kinds)
    return operator_links.insert(tx, link)


def end(tx: Transaction, link: OperatorLink) -> None:
    operator_links.delete(tx, link)
    ledger.record(tx, "link.ended", link, operator=link.operator_id, channel=link.channel_id)


def end_all_of(tx: Transaction, owner_id: str) -> None:
    """Of an operator, or of a channel."""
    for link in every_link(tx):
        if owner_id in (link.operator_id, link.channel_id):
            end(tx, link)
