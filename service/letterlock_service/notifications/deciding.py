"""A linked operator's click or typed answer to a notification.

A click proves who clicked and nothing else. The link says which operator that is, and the notification says which
version of which action they saw.
"""

import re
from dataclasses import replace

from letterlock_client import models as wire
from letterlock_connectors.contract import Click, Incoming
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.table import NO_AGENT, conversations
from letterlock_hub.conversations.threads import ThreadKey
from letterlock_hub.errors import HubError
from letterlock_hub.identity import link_codes, operator_links, principals
from letterlock_hub.identity.caller import REVIEWERS
from letterlock_hub.identity.operator_links import OperatorLink
from letterlock_hub.inbox import tombstones
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import table as action_rows
from letterlock_outbox.actions.table import actions
from letterlock_outbox.notifications import posting, table
from letterlock_outbox.notifications.posting import Text
from letterlock_outbox.notifications.table import Notification, notifications
from letterlock_outbox.review import staleness
from letterlock_service import decisions
from letterlock_service.notifications import linking, matters, outcomes, telling, texts

VERBS = ("approve", "reject", "back")
ANSWERS_NOTIFICATION = "answers_notification"
LONGEST_GUIDANCE = 20_000

_COMMAND = re.compile(
    r"\W{0,3}(?:send\s+)?(approve|reject|back)\s*#?([0-9]{6})(?![0-9])[\s.,:;!\"'\u201d-]*(.*)",
    re.IGNORECASE | re.DOTALL,
)
# As guidance these would do the opposite of what their writer meant.
_A_VERDICT = re.compile(r"\W*(?:approved?|reject(?:ed)?|yes|no|ok(?:ay)?|send(?: it)?|lgtm)?\W*", re.IGNORECASE)
_NOT_LINKED = "Nothing was done, since this account is not the one that is linked to this notification."
_NOTHING_TO_DECIDE = "Nothing was done. Only a notification that offers a decision takes an answer."


class Declined(Exception):
    """The hub refused a decision. Its transaction is rolled back, and `explain` then tells the operator."""


def clicked(tx: Transaction, channel: Channel, click: Click) -> str:
    verb, _, notification_id = click.value.partition(":")
    link = _link_of(tx, channel, click.message.sender.address) if click.message.sender.verified else None
    notification = notifications.get(tx, notification_id) if notification_id.isprintable() else None
    if link is None or (notification and notification.link_id != link.id):
        return _NOT_LINKED
    key = _notification_named(tx, channel, link.mailbox, click.message)
    if notification is None or (key and key.action_id != notification.action_id):
        return "Nothing was done, since this notification has been erased or is not known."
    return _decide(tx, channel, link, notification, verb, "")[1]


def take(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, message: Incoming) -> Incoming | None:
    """Return the message for the inbox, or None if it was meant for the hub itself. Only a tombstone of that stays."""
    if message.thread is None:
        return _as_mail(tx, channel, mailbox, message)
    command, has_a_code = _COMMAND.fullmatch(message.fresh_text.strip()), link_codes.is_in(message.text)
    key = _notification_named(tx, channel, mailbox, message) if message.place != "group" else None
    if not (command or has_a_code or key):
        return message
    fingerprint = threads.scoped_digest(channel.id, mailbox, message.key)
    if (known := tombstones.known_as(tx, keys, fingerprint)) == tombstones.ERASED:
        return None
    if known or message.is_context or (message.provider_time or tx.now) < channel.since:
        if has_a_code:
            linking.void_codes(tx, keys, channel, message)
        return message
    is_for_the_hub = has_a_code and linking.take(tx, keys, channel, mailbox, message)
    if not (is_for_the_hub or _answered(tx, keys, channel, message, command, key)):
        return message
    tombstones.add_message(tx, keys, fingerprint)
    return None


def explain(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, message: Incoming, why: str) -> None:
    tombstones.add_message(tx, keys, threads.scoped_digest(channel.id, mailbox, message.key))
    if link := _link_of(tx, channel, message.sender.address):
        posting.post(tx, keys, channel, link, Text(why))


def _as_mail(tx: Transaction, channel: Channel, mailbox: str, mail: Incoming) -> Incoming:
    """An operator's answer quotes the notification. Anyone else who cites one has a question of their own."""
    key = _notification_named(tx, channel, mailbox, mail) if mail.kind != "bounce" else None
    if key and mail.sender.address in conversations.must_get(tx, key.conversation_id).participants:
        return replace(mail, passed_over=ANSWERS_NOTIFICATION)
    return mail


def _answered(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    message: Incoming,
    command: re.Match[str] | None,
    key: ThreadKey | None,
) -> bool:
    """Return whether it answers a notification."""
    link = _link_of(tx, channel, message.sender.address) if message.place != "group" else None
    if link is None:
        return key is not None  # Its link has ended, and it may quote the notification.
    if command and (named := table.with_code(tx, link.id, command[2])):
        notification: Notification | None = named
        verb, words = command[1].lower(), command[3]
    elif command and not key and channel.connector.limits.buttons:
        return False
    else:
        notification = table.carried_by(tx, key.action_id or "") if key and not command else None
        verb, words = "back", message.fresh_text.strip()
    is_done = False
    if not message.sender.verified:
        said = "Nothing was done, since nothing proves who sent that. An SMS cannot decide."
    elif notification is None or notification.link_id != link.id:
        said = "Nothing was done, since no draft has that code." if command else _NOTHING_TO_DECIDE
    elif verb == "approve" and words:
        said = "Nothing was done, since an approval takes no further words. Approve it as it is, or send it back."
    elif not command and notification.code and _A_VERDICT.fullmatch(words):
        how = "press its button" if channel.connector.limits.buttons else f'answer "approve {notification.code}"'
        said = f"Nothing was done. A reply sends the draft back with your words as guidance. To approve it, {how}."
    else:
        is_done, said = _decide(tx, channel, link, notification, verb, words)
    # Without buttons, the notification's update is a message, which confirms the decision.
    if (message.sender.verified or notification) and (channel.connector.limits.buttons or not is_done):
        posting.post(tx, keys, channel, link, Text(said))
    return True


def _decide(
    tx: Transaction, channel: Channel, link: OperatorLink, notification: Notification, verb: str, words: str
) -> tuple[bool, str]:
    """Return whether this decided it, and what to tell the operator."""
    if (caller := principals.authenticate(tx, link.token_hash)) is None:
        return False, _NOT_LINKED
    if caller.role not in REVIEWERS:
        return False, f"Nothing was done. Only owners and reviewers decide, and your role is {caller.role}."
    if notification.code is None:
        return False, _NOTHING_TO_DECIDE
    if actions.get(tx, notification.subject_id) is None:
        return False, f"Nothing was done. {outcomes.ERASED}"
    action, _ = action_rows.lock(tx, notification.subject_id)
    if (version := matters.version_of_held(action)) is None:
        return False, f"Nothing more was done. {outcomes.of_held(tx, action) or 'It has been rejected.'}"
    if version != notification.version:
        _show_anew(tx, link, notification)
        return (
            False,
            "Nothing was done, since the draft has changed or a new message has come. See the new notification.",
        )
    tx.actor, digest = caller.actor, staleness.digest(action)
    try:
        if verb == "approve":
            decisions.approve(tx, caller, action.id, wire.Approval(digest=digest))
        else:
            wanted = wire.Rejection(reason=words[:LONGEST_GUIDANCE] or None, retry=verb == "back", digest=digest)
            decisions.reject(tx, caller, action.id, wanted)
    except HubError as error:
        raise Declined(f"Nothing was done. {error.detail}") from None
    ledger.record(tx, "action.decided_in_chat", action, channel=channel.name)
    notifications.update(tx, notification, decided_here=True)
    telling.call_up_next(tx, link)
    if verb == "approve":
        return True, f"Approved. It goes to {texts.addressee(tx, action)}."
    return True, outcomes.rejected(actions.must_get(tx, action.id), caller.name)


def _show_anew(tx: Transaction, link: OperatorLink, outdated: Notification) -> None:
    """The operator is looking, so the new notification waits for nothing and joins no summary."""
    matters.look_at(tx, link, outdated.subject_id)
    for each in table.about(tx, link.id, outdated.subject_id):
        if each.action_id is None:
            if summary := notifications.get(tx, each.summary_id or ""):
                matters.recount(tx, summary)
            table.make_due(tx, each, summary_id=None, is_asked_for=True)


def _link_of(tx: Transaction, channel: Channel, address: str) -> OperatorLink | None:
    seen = operator_links.of_person(tx, channel.id, address)
    link = telling.lock(tx, seen.id) if seen else None
    return link if link and telling.stands(tx, link) else None


def _notification_named(tx: Transaction, channel: Channel, mailbox: str, message: Incoming) -> ThreadKey | None:
    """The key of the notification that a message points at, also if that has been erased."""
    names = [message.refers_to.key] if message.refers_to else message.cites[:1]
    for key in threads.keys_of(tx, channel.id, mailbox, names):
        if key.action_id and (seen := conversations.get(tx, key.conversation_id)) and seen.agent == NO_AGENT:
            return key
    return None
