"""A pairing code is a link code whose sender is also allowed to write to the channel. `letterlock up` prints one."""

from letterlock_client.models.notifications import NOTIFICATION_KINDS
from letterlock_connectors.contract import Incoming
from letterlock_hub import ledger
from letterlock_hub.channels import configure, table
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import threads
from letterlock_hub.identity import link_codes, operator_links, principals
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.identity.link_codes import LinkCode
from letterlock_hub.inbox import admission, set_aside, tombstones
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.notifications import posting
from letterlock_outbox.review import staleness
from letterlock_service import rereading
from letterlock_service.notifications import links, telling
from letterlock_service.roles import requires


@requires(OWNERS)
def issue_code(tx: Transaction, caller: Caller, keys: Vault, console_url: str) -> str:
    owner = principals.principals.must_get(tx, caller.principal_id)
    return link_codes.issue(tx, keys, owner, list(NOTIFICATION_KINDS), console_url, pairs=True)[0]


@requires(OWNERS)
def paired_with(tx: Transaction, caller: Caller, channel_name: str) -> str | None:
    """The address at which the caller is both linked and allowed."""
    channel = table.find(tx, caller.workspace_id, channel_name)
    for link in operator_links.of_operator(tx, caller.principal_id):
        is_here = link.channel_id == channel.id and telling.stands(tx, link)
        if is_here and not admission.why_not_allowed(channel, link.address, verified=True):
            return link.address
    return None


@requires(OWNERS)
def is_good(tx: Transaction, caller: Caller, keys: Vault, code: str) -> bool:
    return any(each.expires_at > tx.now for each in link_codes.found_in(tx, keys, caller.workspace_id, code))


def let_in(tx: Transaction, channel: Channel, used: LinkCode, address: str) -> str:
    """The caller holds the channels' lock. Return what the person is told first."""
    link_codes.end_pairing(tx, used)
    channel = channels.must_get(tx, channel.id)
    released = set_aside.let_in(tx, channel, address, rereading.reply_path)
    for arrival in released:
        staleness.mark(tx, arrival.conversation, arrival.message)
    how = "Write here" if channel.connector.limits.is_chat else "Write a new mail to this address, and not a reply,"
    words = f"Paired. {how} to talk to your agent."
    if released:
        words += " It now gets what you wrote before the code."
    if set_aside.came_too_early(tx, channel, address):
        words += " It does not get what you wrote before this channel was set up, so send that again."
    return f"{words}\n\n"


def take_mail(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, mail: Incoming) -> bool:
    """Return whether it was an attempt to pair, and so is no message for an agent. A quoted code is no attempt.

    A mail has a subject and a signature, so its code need not stand alone.
    """
    written = f"{mail.subject} {mail.fresh_text[: link_codes.READ_OF_A_MAIL]}"
    code = next((each for each in link_codes.found_in(tx, keys, channel.workspace_id, written) if each.pairs), None)
    if code is None or mail.kind != "human":
        return False
    fingerprint = threads.scoped_digest(channel.id, mailbox, mail.key)
    if not tombstones.known_as(tx, keys, fingerprint):
        configure.lock(tx)
        tombstones.add_message(tx, keys, fingerprint)
        if reason := _refusal(tx, keys, channel, mailbox, mail, code):
            ledger.record(tx, "channel.link_refused", channel, reason=reason)
    return True


def _refusal(
    tx: Transaction, keys: Vault, channel: Channel, mailbox: str, mail: Incoming, code: LinkCode
) -> str | None:
    address = mail.sender.address
    if not admission.is_believed(channel, mail.sender.verified) or address not in mail.reply.to or "*" in address:
        return "not_verified"
    if (caller := principals.authenticate(tx, code.token_hash)) is None:
        return "wrong_code"
    is_private = len({*mail.to, *mail.cc}) <= 1
    if is_private and link_codes.use_up(tx, code):
        tx.actor, owner = caller.actor, principals.principals.must_get(tx, caller.principal_id)
        link = links.blank(tx, owner, channel, mailbox, address, address, [address], code.kinds, code.console_url)
        links.begin(tx, keys, channel, link, let_in(tx, channel, code, address))
        return None
    why = "That code has expired or was used." if is_private else "Others got that code too, so it no longer works."
    posting.answer_mail(tx, keys, channel, mailbox, address, posting.Text(why, "Nothing was paired"))
    return "wrong_code" if is_private else "not_direct"
