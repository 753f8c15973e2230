"""Decide which channel an address belongs to, and which agent gets a new conversation."""

from collections.abc import Iterable, Iterator

from letterlock_client.models import Route
from letterlock_connectors.contract import Incoming
from letterlock_hub.channels.patterns import base_address, matches
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.identity import principals
from letterlock_hub.store import Transaction, param

_BY_ACCOUNT = channels.query(channels.c.kind == param("kind"), channels.c.account == param("account"))


def locate(tx: Transaction, kind: str, address: str) -> tuple[Channel, str] | None:
    """Return the channel and the mailbox that take mail for an address, if any does."""
    mailbox = base_address(address)
    for account in dict.fromkeys([address, mailbox]):
        if "*" not in account and (channel := tx.first(_BY_ACCOUNT, kind=kind, account=account)):
            return channel, account
    channel = tx.first(_BY_ACCOUNT, kind=kind, account=f"*@{mailbox.rpartition('@')[2]}")
    return (channel, mailbox) if channel and mailboxes_among(tx, channel, [address]) else None


def mailboxes_among(tx: Transaction, channel: Channel, addresses: Iterable[str]) -> list[str]:
    bases = dict.fromkeys(address if address == channel.account else base_address(address) for address in addresses)
    return [
        mailbox
        for mailbox in bases
        if matches(channel.account, mailbox)
        and _is_recipient(channel, mailbox)
        and _default_agent(tx, channel, mailbox)
    ]


def agent_for(tx: Transaction, channel: Channel, mailbox: str, message: Incoming) -> str:
    return routed(channel, mailbox, message) or _default_agent(tx, channel, mailbox) or mailbox.rpartition("@")[0]


def routed(channel: Channel, mailbox: str, message: Incoming) -> str | None:
    """Return the agent of the first route that takes the message."""
    for route in channel.rules.routes:
        if _takes(route, _addressed(channel, mailbox, message), message):
            return route.agent
    return None


def _default_agent(tx: Transaction, channel: Channel, mailbox: str) -> str | None:
    if "*" not in channel.account:
        return channel.rules.agent
    name = mailbox.rpartition("@")[0]
    if tx.once(principals.named, channel.workspace_id, "agent", name):
        return name
    named = (route.agent for route in channel.rules.routes if route.to and matches(route.to, mailbox))
    return channel.rules.agent or next(named, None)


def _is_recipient(channel: Channel, mailbox: str) -> bool:
    """Replies come from the mailbox, so it must be an address that can be written."""
    try:
        return "*" not in mailbox and channel.connector.recipient(mailbox) == mailbox
    except ValueError:
        return False


def _addressed(channel: Channel, mailbox: str, message: Incoming) -> Iterator[str]:
    """An alias or a tag shows only in the headers. On `*@domain`, the other addresses there get their own copy."""
    yield mailbox
    for address in (*message.to, *message.cc):
        if "*" not in channel.account or base_address(address) == mailbox:
            yield address


def _takes(route: Route, addressed: Iterator[str], message: Incoming) -> bool:
    return (
        (not route.to or any(matches(route.to, address) for address in addressed))
        and (not route.from_ or matches(route.from_, message.sender.address))
        and (not route.subject or matches(f"*{route.subject}*", message.subject))
        and (not route.room or matches(route.room, message.room or ""))
    )
