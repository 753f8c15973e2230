"""A message that holds a link code. It links its sender only as a whole direct message, and reaches no agent."""

from letterlock_connectors.contract import Cursor, Incoming
from letterlock_hub import ledger
from letterlock_hub.channels import configure, cursors
from letterlock_hub.channels.table import Channel
from letterlock_hub.identity import link_codes, principals
from letterlock_hub.identity.link_codes import LinkCode
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.notifications import posting, recognising
from letterlock_service.notifications import links, pairing

MOST_GUESSES = 5
"""Of one sender. Their codes are then refused until they have tried none for as long as a code lasts."""
MOST_GUESSERS = 200

_GUESSES = "hub:link_guesses"


def take(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, message: Incoming) -> bool:
    """Return whether the message was an attempt to link, and so is no message for an agent."""
    found = link_codes.found_in(tx, keys, channel.workspace_id, message.fresh_text)
    is_alone = link_codes.stands_alone(message.fresh_text)
    if not (found or is_alone):
        return False
    if found and found[0].pairs:
        configure.lock(tx)  # Before the lock on its links, as when a channel is changed.
    if reason := _refusal(tx, keys, channel, mailbox, message, found, is_alone=is_alone):
        ledger.record(tx, "channel.link_refused", channel, reason=reason)
    return True


def void_codes(tx: Transaction, keys: Vault, channel: Channel, message: Incoming) -> None:
    """For a message that others can read."""
    for code in _codes_in(tx, keys, channel, message):
        link_codes.use_up(tx, code)


def take_mail(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, mail: Incoming) -> bool:
    """Return whether it was an attempt to pair. No other code links by mail, and none stays good."""
    found = _codes_in(tx, keys, channel, mail)
    is_taken = any(code.pairs for code in found) and pairing.take_mail(tx, keys, channel, mailbox, mail)
    for code in found:
        link_codes.use_up(tx, code)
    return is_taken


def _codes_in(tx: Transaction, keys: Vault, channel: Channel, message: Incoming) -> list[LinkCode]:
    return link_codes.found_in(
        tx, keys, channel.workspace_id, f"{message.subject} {message.text[: link_codes.READ_OF_A_MAIL]}"
    )


def _refusal(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    mailbox: str,
    message: Incoming,
    found: list[LinkCode],
    *,
    is_alone: bool,
) -> str | None:
    if message.place != "direct":
        void_codes(tx, keys, channel, message)
        return "not_direct"
    if not (message.sender.verified and message.kind == "human" and message.reply.to):
        return "not_verified"
    guesser = keys.digest("guesser", channel.id, message.sender.address)[:16]
    if (guesses := _guesses(tx, channel)).get(guesser, [0])[0] >= MOST_GUESSES:
        return "too_many_guesses"
    caller = principals.authenticate(tx, found[0].token_hash) if found else None
    if caller:
        code, operator = found[0], principals.principals.must_get(tx, caller.principal_id)
        if is_alone and link_codes.use_up(tx, code):
            tx.actor = caller.actor
            place = (mailbox, message.sender.address, recognising.chat_of(message), list(message.reply.to))
            link = links.blank(tx, operator, channel, *place, code.kinds, code.console_url)
            links.begin(tx, keys, channel, link, pairing.let_in(tx, channel, code, link.address) if code.pairs else "")
            return None
        # Only a code that was once real gets an answer, so that a stranger hears nothing from the bot.
        is_good = code.expires_at > tx.now
        why = "Send the code alone, with no other words." if is_good else "That code has expired or was used."
        posting.answer(tx, keys, channel, mailbox, message, f"Nothing was linked. {why}")
    guesses[guesser] = [guesses.pop(guesser, [0])[0] + 1, tx.now]
    cursors.advance(tx, channel.id, Cursor(_GUESSES, dict(list(guesses.items())[-MOST_GUESSERS:])))
    return "wrong_code" if is_alone else "not_alone"


def _guesses(tx: Transaction, channel: Channel) -> dict[str, list[float]]:
    """By sender: how many, and the time of the latest."""
    tx.exclude_others(f"links on {channel.id}")
    stored = cursors.position(tx, channel.id, _GUESSES) or {}
    return {guesser: each for guesser, each in stored.items() if each[1] > tx.now - link_codes.SECONDS}
