"""Decide whether a message is work and, if it is not, why. And whom it lets into its conversation."""

from contextlib import suppress
from dataclasses import replace

from letterlock_client.models import MessageStatus
from letterlock_connectors.contract import Incoming
from letterlock_hub.channels.patterns import matches
from letterlock_hub.channels.senders import GROUP
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import messages, parties
from letterlock_hub.conversations.messages import CHATTER, CHOICE, SPAM, UNREADABLE_PREFIX, Message
from letterlock_hub.conversations.table import Conversation, conversations, widened
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction

LONGEST_STOP = 1200
SET_ASIDE = ("list", "auto_reply", SPAM, "archived")
"""The reasons for ignoring a message that a person can overrule."""
FROM_THE_HUB, ANSWERS_US = "from_this_hub", "answers_our_mail"

RECIPIENTS_UNSIGNED = "recipients_unsigned"
# Anyone can have an address at these, under many a country's ending. The first four sign as Exchange does.
_PUBLIC = {"outlook", "hotmail", "live", "msn", "gmail", "googlemail", "yahoo", "aol", "icloud", "me", "gmx", "proton"}


def with_groups_heard(channel: Channel, incoming: Incoming) -> Incoming:
    """What a person wrote to one of the channel's groups is no list mail."""
    is_heard = "group" in incoming.origin and GROUP + incoming.origin["group"] in map(
        str.lower, channel.rules.accept_from
    )
    return replace(incoming, kind="human") if is_heard else incoming


ANSWERS_NOTIFICATION = "answers_notification"
"""Such a mail quotes another customer, whoever wrote it. So a person decides whether an agent may read it."""


def verdict(
    tx: Transaction,
    channel: Channel,
    conversation: Conversation | None,
    incoming: Incoming,
    objection: FilterResult | None,
) -> tuple[MessageStatus, str | None]:
    if (incoming.provider_time or tx.now) < channel.since:
        return "ignored", "before_since"
    if objection and objection.outcome == "block":
        return "ignored", objection.reason
    if incoming.passed_over == ANSWERS_NOTIFICATION and incoming.kind == "human":
        return "quarantined", ANSWERS_NOTIFICATION
    is_trusted_spam = incoming.passed_over == SPAM and incoming.sender.verified and _is_accepted_from(channel, incoming)
    if incoming.passed_over and not is_trusted_spam:
        return "ignored", incoming.passed_over
    if incoming.problem:
        return "ignored", UNREADABLE_PREFIX + incoming.problem
    if not _is_of_a_kind_taken(channel, incoming):
        return "ignored", incoming.kind
    barred = objection.reason if objection else why_barred(channel, conversation, incoming)
    if not _triggers(tx, channel, conversation, incoming):
        # It asks nothing of the agent, so it is not quarantined. It stays as history only if its sender is allowed.
        return "ignored", barred or CHATTER
    return ("quarantined", barred) if barred else ("accepted", None)


def _is_of_a_kind_taken(channel: Channel, incoming: Incoming) -> bool:
    if incoming.kind == "human" or incoming.kind in channel.rules.accept or FROM_THE_HUB in incoming.flags:
        return True
    is_absent = {"absence_notice", ANSWERS_US}.issubset(incoming.flags)
    return (
        incoming.kind in SET_ASIDE
        and not (is_absent or "own_mail" in incoming.flags)
        and _is_accepted_from(channel, incoming)
    )


def _is_accepted_from(channel: Channel, incoming: Incoming) -> bool:
    return any(matches(pattern, incoming.sender.address) for pattern in channel.rules.accept_from)


def explain_setting_aside(conversation: Conversation, message: Message) -> None:
    """Mark what is routine, and say why in its `detail`. It changes the row, and does not store it."""
    if message.reason in SET_ASIDE and (why := _why_routine(conversation, message)):
        message.is_routine, message.detail = True, f"{why} {message.detail or ''}".rstrip()


def _why_routine(conversation: Conversation, message: Message) -> str | None:
    if parties.is_chat(conversation) or message.kind == "bounce":
        return "Nobody is told of it."
    if "own_mail" in message.flags:
        return "It is a copy of the mailbox's own mail, so nobody is told of it."
    if ANSWERS_US in message.flags and not {"absence_notice", "auto_replied"}.isdisjoint(message.flags):
        return "It answers our own mail, so nobody is told of it."
    return None


def is_stop_word(channel: Channel, incoming: Incoming) -> bool:
    """Case, a mention of the bot and a full stop or exclamation mark at the end make no difference."""
    if not channel.connector.limits.is_chat or incoming.files or len(incoming.fresh_text) > LONGEST_STOP:
        return False
    if CHOICE in incoming.flags:  # The agent chose that word, as an answer to its own question.
        return False
    said = _bare(incoming.fresh_text.casefold().replace(incoming.reply.sender.casefold(), ""))
    return any(said == _bare(word.casefold()) for word in channel.rules.stop_words)


def _bare(text: str) -> str:
    return " ".join(text.split()).strip(" ,:").rstrip(" .!。！")


def why_barred(channel: Channel, conversation: Conversation | None, incoming: Incoming) -> str | None:
    if conversation and _was_invited(conversation, incoming):
        return None
    return why_not_allowed(channel, incoming.sender.address, incoming.sender.verified, incoming.room)


def why_not_allowed(channel: Channel, address: str, verified: bool, room: str | None = None) -> str | None:
    allow = channel.rules.allow
    if "*" in allow or (not allow and channel.is_in_console):
        return None
    if not any(matches(pattern, address) or (room and matches(pattern, room)) for pattern in allow):
        return "not_allowed"
    return None if is_believed(channel, verified) else "not_verified"


def is_believed(channel: Channel, verified: bool) -> bool:
    return verified or channel.connector.trusts_senders(channel.settings)


def confine_answer(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> None:
    """Keep the answer to an unproven mail from those who take no part. It changes the row, and does not store it.

    A Reply-To that the channel follows is left on a first mail, such as a contact form's, since no history precedes it.
    """
    _confine_copies(tx, conversation, message)
    if parties.is_chat(conversation) or is_believed(channel, message.sender_verified):
        return
    author = []
    with suppress(ValueError):
        author = [channel.connector.recipient(message.sender_address)]
    inside, to = {*conversation.participants, *author}, message.reply["to"]
    if not inside.issuperset(to) and messages.any_accepted(tx, conversation.id):
        to, message.flags = author, [*message.flags, "reply_to_ignored"]
    others = [address for address in message.reply["others"] if address in inside and address not in to]
    message.reply = message.reply | {"to": to, "others": others}


def let_in_by_answer(tx: Transaction, channel: Channel, conversation: Conversation, recipients: list[str]) -> list[str]:
    """All but those whom only unproven mail has named."""
    if parties.is_chat(conversation) or is_believed(channel, verified=False):
        return recipients
    unvouched = set(recipients) - conversation.participants.keys()
    for mail in messages.envelopes(tx, conversation.id) if unvouched else ():
        if mail.direction == "in" and mail.sender_verified:
            unvouched -= parties.privy_to(mail)
    return [address for address in recipients if address not in unvouched]


def _was_invited(conversation: Conversation, incoming: Incoming) -> bool:
    """In chat, outreach invites whoever is in the direct chat or the thread that it opened, but never a whole group."""
    in_what_it_opened = bool(conversation.invited) and incoming.thread is not None and incoming.place != "group"
    return in_what_it_opened or incoming.sender.address in conversation.invited


def _triggers(tx: Transaction, channel: Channel, conversation: Conversation | None, incoming: Incoming) -> bool:
    trigger = channel.rules.trigger
    if incoming.place == "direct" or incoming.mentions_us or trigger == "all":
        return True
    in_a_thread = trigger == "thread" and incoming.place == "thread"
    return in_a_thread and conversation is not None and messages.any_accepted(tx, conversation.id)


def named(channel: Channel, mailbox: str, message: Incoming | Message, *, verified: bool) -> list[tuple[str, bool]]:
    """Whom an accepted message lets into its conversation. Anyone can write a From, and name themselves in Cc."""
    is_vouched = is_believed(channel, verified) and RECIPIENTS_UNSIGNED not in message.flags
    named = (*message.to, *message.cc) if is_vouched else ()
    return [(address, False) for address in named if address != mailbox]


def _confine_copies(tx: Transaction, conversation: Conversation, message: Message) -> None:
    """If the signature omits To, Cc or Reply-To, have the answer go only to those who count."""
    # A channel that follows every Reply-To would otherwise be led further by a proven mail than by an unproven one.
    if "reply_to_unsigned" in message.flags and "reply_to_ignored" not in message.flags and message.sender_verified:
        author = channels.must_get(tx, conversation.channel_id).connector.recipient(message.sender_address)
        asked = [address for address in message.reply["to"] if address != author]
        if asked and _left_out_of_nothing(tx, conversation, message, asked) != asked:
            message.reply, message.flags = message.reply | {"to": [author]}, [*message.flags, "reply_to_ignored"]
    if RECIPIENTS_UNSIGNED in message.flags:
        message.reply = message.reply | {"others": _counting(tx, conversation, message, message.reply["others"])}


def let_in_copies(tx: Transaction, conversation: Conversation, message: Message) -> None:
    """Let the unsigned recipients who count take part in a locked conversation, if the message is accepted."""
    if RECIPIENTS_UNSIGNED in message.flags and message.status == "accepted" and message.sender_verified:
        named = [address for address in (*message.to, *message.cc) if address != conversation.mailbox]
        joining = [(address, False) for address in _counting(tx, conversation, message, named)]
        conversations.update(tx, conversation, participants=widened(conversation.participants, joining))


def firm_of(address: str) -> str | None:
    """Its domain, unless anyone can have an address there."""
    domain = address.rpartition("@")[2]
    return None if domain.partition(".")[0] in _PUBLIC else domain


def _counting(tx: Transaction, conversation: Conversation, message: Message, addresses: list[str]) -> list[str]:
    """The unsigned recipients who count.

    Exchange signs neither To, Cc, Reply-To nor References. So whoever holds one of its mails can send it again, into
    the sender's conversation and with their own address in Cc. A recipient therefore counts only if they are the
    sender's colleague or take part already, and only while the conversation holds nothing that they were left out of.
    """
    domain = firm_of(message.sender_address)
    known = [
        each for each in addresses if each in conversation.participants or (domain and each.endswith(f"@{domain}"))
    ]
    return _left_out_of_nothing(tx, conversation, message, known) if known else []


def _left_out_of_nothing(
    tx: Transaction, conversation: Conversation, message: Message, addresses: list[str]
) -> list[str]:
    others = (mail for mail in messages.envelopes(tx, conversation.id) if mail.id != message.id)
    # A task's reply is no secret from those who had the mail that it answers.
    privy = [parties.privy_to(mail) for mail in others if mail.direction == "in" or mail.task_id is None]
    return [address for address in addresses if all(address in each for each in privy)]
