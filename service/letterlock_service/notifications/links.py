"""Link an operator to a chat or a mail address, and choose what they are told there."""

from typing import Any

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.channels import routing, table
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.errors import Conflict, Forbidden, Invalid, NotFound
from letterlock_hub.identity import link_codes, operator_links, principals
from letterlock_hub.identity.caller import OPERATORS, OWNERS, REVIEWERS, Caller
from letterlock_hub.identity.operator_links import OperatorLink
from letterlock_hub.identity.principals import Principal
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts
from letterlock_outbox.notifications import posting
from letterlock_outbox.notifications.posting import Text
from letterlock_outbox.notifications.table import DUE
from letterlock_service.notifications import matters, telling, texts
from letterlock_service.roles import requires

NEEDS_NO_LINK = "This chat needs no link, since the Attention page shows what needs you. Send the code in another chat."


@requires(OPERATORS)
def issue_code(
    tx: Transaction, caller: Caller, keys: Vault, name: str, new: wire.NewLinkCode, console_url: str
) -> wire.LinkCode:
    code, expires_at = link_codes.issue(tx, keys, _operator(tx, caller, name), list(new.kinds), console_url)
    chats = [channel.name for channel in usable(tx, caller, chats=True)]
    return wire.LinkCode.model_validate({"code": code, "expires_at": expires_at, "channels": chats})


@requires(REVIEWERS)
def add_mail(
    tx: Transaction, caller: Caller, keys: Vault, name: str, new: wire.NewMailLink, console_url: str
) -> wire.OperatorLink:
    """A viewer can send nothing, and so cannot name an address either."""
    operator, channel = _operator(tx, caller, name), _mail_channel(tx, caller, new.channel)
    try:
        address = channel.connector.recipient(new.address)
    except ValueError as error:
        raise Invalid(("address", str(error))) from None
    if routing.locate(tx, channel.kind, address):
        raise Invalid(("address", "is one of the hub's own mailboxes, which an agent reads; give the person's address"))
    other = operator_links.of_person(tx, channel.id, address)
    if other and other.operator_id != operator.id:
        raise Invalid(("address", "is already linked to another operator on this channel"))
    mailbox = channel.account.replace("*", channel.rules.agent or "letterlock")
    link = blank(tx, operator, channel, mailbox, address, address, [address], list(new.kinds), console_url)
    return shown(tx, begin(tx, keys, channel, link))


@requires(OPERATORS)
def listing(tx: Transaction, caller: Caller, name: str) -> list[wire.OperatorLink]:
    return [shown(tx, link) for link in _standing(tx, _operator(tx, caller, name))]


@requires(OPERATORS)
def overview(tx: Transaction, caller: Caller) -> dict[str, Any]:
    """For the console: every link that the caller may see, and the channels that could take another."""
    operators = (each for each in principals.everyone(tx, caller.workspace_id) if each.kind == "operator")
    seen = (each for each in operators if caller.role in OWNERS or each.id == caller.principal_id)
    return {
        "links": [shown(tx, link) for operator in seen for link in _standing(tx, operator)],
        "chats": [channel.name for channel in usable(tx, caller, chats=True)],
        "mailers": [channel.name for channel in usable(tx, caller, chats=False)],
    }


@requires(OPERATORS)
def change(
    tx: Transaction, caller: Caller, name: str, channel: str, wanted: wire.LinkChange, seen: list[str] | None = None
) -> wire.OperatorLink:
    """`seen` are the kinds that a form began with."""
    if (link := telling.lock(tx, _on_channel(tx, caller, name, channel).id)) is None:
        raise NotFound("link")
    if seen is not None and link.kinds not in (seen, wanted.kinds):
        raise Conflict(f"Nothing was saved, since this was changed meanwhile, to {texts.listed(link.kinds)}.")
    added = [kind for kind in wanted.kinds if kind not in link.kinds]
    operator_links.operator_links.update(tx, link, kinds=list(wanted.kinds))
    ledger.record(tx, "link.changed", link, kinds=link.kinds)
    matters.add_waiting(tx, link, added)
    return shown(tx, link)


@requires(OPERATORS)
def end(tx: Transaction, caller: Caller, name: str, channel: str | None = None) -> None:
    """Without a `channel`, all of the operator's links end, and the codes that have not been used."""
    if channel is None:
        operator = _operator(tx, caller, name)
        link_codes.end_all_of(tx, operator)
        operator_links.end_all_of(tx, operator.id)
    else:
        operator_links.end(tx, _on_channel(tx, caller, name, channel))


def usable(tx: Transaction, caller: Caller, *, chats: bool) -> list[Channel]:
    found = (channel for channel in table.of_workspace(tx, caller.workspace_id) if not channel.is_in_console)
    return [channel for channel in found if parts.can_plan(channel) and channel.connector.limits.is_chat == chats]


def blank(
    tx: Transaction,
    operator: Principal,
    channel: Channel,
    mailbox: str,
    address: str,
    thread: str,
    to: list[str],
    kinds: list[str],
    console_url: str,
) -> OperatorLink:
    """A link that is not stored yet."""
    return OperatorLink(
        id=new_id("lnk"),
        workspace_id=operator.workspace_id,
        operator_id=operator.id,
        token_hash=operator.token_hash,
        channel_id=channel.id,
        mailbox=mailbox,
        address=address,
        thread=thread,
        to=to,
        kinds=kinds,
        console_url=console_url,
        read_through=ledger.latest_position(tx, operator.workspace_id),
        created_at=tx.now,
    )


def begin(tx: Transaction, keys: Vault, channel: Channel, link: OperatorLink, opening: str = "") -> OperatorLink:
    operator_links.add(tx, link)
    name = principals.principals.must_get(tx, link.operator_id).name
    words = f"{opening}You are linked as {name}. You will be told here of {texts.listed(link.kinds)}."
    if not channel.connector.limits.is_chat:
        words += " Replies to these mails decide nothing: follow their links."
    posting.post(tx, keys, channel, link, Text(f"{words}\n{link.console_url}/notifications", "You are linked"))
    matters.add_waiting(tx, link, link.kinds)
    tx.wake(DUE)
    return link


def _operator(tx: Transaction, caller: Caller, name: str) -> Principal:
    if name != caller.name and caller.role not in OWNERS:
        raise Forbidden("Only an owner may see or change another operator's links.")
    return principals.find(tx, caller.workspace_id, "operator", name)


def _standing(tx: Transaction, operator: Principal) -> list[OperatorLink]:
    return [link for link in operator_links.of_operator(tx, operator.id) if telling.stands(tx, link)]


def _on_channel(tx: Transaction, caller: Caller, name: str, channel_name: str) -> OperatorLink:
    links, channel = _standing(tx, _operator(tx, caller, name)), table.find(tx, caller.workspace_id, channel_name)
    if (link := next((each for each in links if each.channel_id == channel.id), None)) is None:
        raise NotFound("link")
    return link


def _mail_channel(tx: Transaction, caller: Caller, name: str | None) -> Channel:
    mail = usable(tx, caller, chats=False)
    if len(fitting := [channel for channel in mail if name in (None, channel.name)]) == 1:
        return fitting[0]
    if not mail:
        raise Invalid(("channel", "this workspace has no mail channel to send from; add one, or link a chat"))
    raise Invalid(("channel", f"must name the mail channel that sends: {', '.join(each.name for each in mail)}"))


def shown(tx: Transaction, link: OperatorLink) -> wire.OperatorLink:
    channel, operator = channels.must_get(tx, link.channel_id), principals.principals.must_get(tx, link.operator_id)
    more = {"operator": operator.name, "channel": channel.name, "decides": telling.may_decide(tx, channel, link)}
    return wire.OperatorLink.model_validate(vars(link) | more)
