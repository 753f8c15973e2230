"""Keep from the inbox what is written to the hub itself: a link code, or an answer to a notification.

Only a tombstone of such a message stays, by which a redelivery is known.
"""

import re
from dataclasses import replace

from letterlock_connectors.contract import Incoming
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.threads import ThreadKey
from letterlock_hub.identity import link_codes
from letterlock_hub.inbox import changes, tombstones
from letterlock_hub.inbox.admission import ANSWERS_NOTIFICATION
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.notifications import posting, recognising, table
from letterlock_outbox.notifications.table import Notification
from letterlock_service.notifications import deciding, linking

_COMMAND = re.compile(
    r"\W{0,3}(?:send\s+)?(approve|reject|back)\s*#?([0-9]{6})(?![0-9])[\s.,:;!\"'\u201d-]*(.*)",
    re.IGNORECASE | re.DOTALL,
)
# A reply of these words alone is a verdict. As guidance, it would cancel what its writer meant to approve.
_VERDICT_WORDS = frozenset(
    """accept accepted agreed ahead all approve approved as confirm confirmed correct do fine go good great i is it its
    lgtm looks me nice no nope ok okay out perfect please reject rejected right s seems send ship sounds sure thank
    thanks that the this to very y yeah yep yes you ja nein oui non si sí sim da""".split()  # noqa: SIM905
)


def take(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, message: Incoming) -> Incoming | None:
    """Return the message for the inbox, or None if it is not to be stored."""
    if message.thread is None:
        return _as_mail(tx, keys, channel, mailbox, message)
    if message.is_context:
        return _as_context(tx, keys, channel, mailbox, message)
    command, has_a_code = _COMMAND.fullmatch(message.fresh_text.strip()), link_codes.is_in(message.text)
    key, may_be_one = _pointed_at(tx, channel, mailbox, message)
    if not (command or has_a_code or may_be_one):
        return message
    fingerprint = threads.scoped_digest(channel.id, mailbox, message.key)
    if (known := tombstones.known_as(tx, keys, fingerprint)) == tombstones.ERASED:
        return None
    if known or (message.provider_time or tx.now) < channel.since:
        linking.void_codes(tx, keys, channel, message)
    elif (has_a_code and linking.take(tx, keys, channel, mailbox, message)) or (
        (command or may_be_one) and _answered(tx, keys, channel, mailbox, message, command, key)
    ):
        tombstones.add_message(tx, keys, fingerprint)
        return None
    return replace(message, refers_to=None) if may_be_one else message


def explain(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, message: Incoming, why: str) -> None:
    """After `Declined`."""
    tombstones.add_message(tx, keys, threads.scoped_digest(channel.id, mailbox, message.key))
    posting.answer(tx, keys, channel, mailbox, message, why)


def _as_mail(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, mail: Incoming) -> Incoming | None:
    if linking.take_mail(tx, keys, channel, mailbox, mail):
        return None
    if mail.kind != "bounce" and recognising.named(tx, channel, mailbox, {*mail.cites[:1], *mail.cites[-1:]}):
        return replace(mail, passed_over=ANSWERS_NOTIFICATION)
    return mail


def _as_context(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, fetched: Incoming) -> Incoming | None:
    """Where notifications go, whatever the bot wrote may be one. The hub has all of its other messages anyway."""
    linking.void_codes(tx, keys, channel, fetched)
    beside = recognising.beside(tx, channel, fetched) if fetched.place != "group" else None
    if beside is None or fetched.sender.address in beside.participants:
        return fetched
    if recognising.named(tx, channel, mailbox, [fetched.key]) is None:
        recognising.prove_by_words(tx, channel, beside, fetched.key, fetched.text)
    return None


def _pointed_at(tx: Transaction, channel: Channel, mailbox: str, message: Incoming) -> tuple[ThreadKey | None, bool]:
    """The notification that a message answers, and whether it may answer one, known or not."""
    if (target := message.refers_to) is None or message.place == "group":
        return None, False
    if key := recognising.named(tx, channel, mailbox, [target.key]):
        return key, True
    if changes.id_named(tx, channel, target.key) or (beside := recognising.beside(tx, channel, message)) is None:
        return None, False
    recognising.prove_by_words(tx, channel, beside, target.key, target.quote)
    return recognising.named(tx, channel, mailbox, [target.key]), True


def _answered(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    mailbox: str,
    message: Incoming,
    command: re.Match[str] | None,
    key: ThreadKey | None,
) -> bool:
    """Return whether it was meant for the hub, which then answers it."""
    has_buttons = channel.connector.limits.buttons > 0
    if (link := deciding.link_of(tx, channel, message.sender.address) if message.place != "group" else None) is None:
        if key:
            posting.answer(tx, keys, channel, mailbox, message, "Nothing was done, since this chat is not linked.")
        return key is not None
    notification: Notification | None
    if command and (notification := table.with_code(tx, link.id, command[2])):
        verb, words = command[1].lower(), command[3]
    elif command and has_buttons and message.refers_to is None:
        return False
    else:
        notification = table.carried_by(tx, key.action_id or "") if key and not command else None
        verb, words = "back", message.fresh_text.strip()
    is_done = False
    if not message.sender.verified:
        said = "Nothing was done, since nothing proves who sent that. An SMS cannot decide."
    elif notification is None and command:
        said = "Nothing was done, since no draft has that code."
    elif notification is None and key is None:
        said = "Nothing was done, since the hub does not know the message that you replied to. Write without replying."
    elif notification is None or notification.link_id != link.id:
        said = deciding.NOTHING_TO_DECIDE
    elif verb == "approve" and words:
        said = "Nothing was done, since an approval takes no further words. Approve it as it is, or send it back."
    elif not command and notification.code and _VERDICT_WORDS.issuperset(re.findall(r"\w+", words.lower())):
        how = "press its button" if has_buttons else f'answer "approve {notification.code}"'
        is_a_call = notification.subject_id.startswith("cal_")
        does = (
            "rejects it with your words as the reason"
            if is_a_call
            else "sends the draft back with your words as guidance"
        )
        said = f"Nothing was done. A reply {does}. To approve it, {how}."
    else:
        is_done, said = deciding.decide(tx, channel, link, notification, verb, words)
    # Without buttons, the notification's update is a message, which confirms the decision.
    if (message.sender.verified or notification) and (has_buttons or not is_done):
        posting.post(tx, keys, channel, link, posting.Text(said))
    return True
