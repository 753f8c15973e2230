"""Compare an incoming mail with what the hub has sent: it may be another agent's, or an answer to ours.

Whoever has had a mail of ours knows its ids and headers. So a mail counts as an agent's only if the outbox has that
action, for this very mailbox and with these very words. Its sender, recipients and text are then the action's.
"""

from dataclasses import replace
from hashlib import sha256

import sqlalchemy as sa

from letterlock_client.units import DAY
from letterlock_connectors.contract import Incoming, Person
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.table import conversations
from letterlock_hub.inbox.admission import ANSWERS_US, FROM_THE_HUB
from letterlock_hub.store import Statement, Transaction, param
from letterlock_outbox.actions.table import Action, actions

ANSWERED_WITHIN = 3 * DAY
"""Many responders cite nothing. Their notice is taken to answer what we wrote to them within this time."""

_c = actions.c
_WRITTEN_TO = Statement(
    sa.select(_c.id)
    .where(_c.channel_id == param("channel"), _c.correspondent == param("correspondent"), _c.due_at > param("since"))
    .limit(1)
)
_OF_THE_SENDERS_PROOF = ("sender_", "reply_to_", "recipients_", "original_sender_", "absence_notice", "auto_replied")


def recognise(tx: Transaction, channel: Channel, mailbox: str, mail: Incoming) -> Incoming:
    if mail.thread is not None or mail.problem or mail.kind == "bounce":
        return mail
    if (named := mail.origin.get("action")) and (action := actions.get(tx, named)) and mail.reply.to:
        conversation = conversations.get(tx, action.conversation_id)
        if conversation and conversation.mailbox != mailbox and _is(action, conversation.mailbox, mailbox, mail):
            return _as_sent(action, conversation.mailbox, mail)
    if mail.kind == "auto_reply" and _answers_us(tx, channel, mailbox, mail):
        return replace(mail, flags=(*mail.flags, ANSWERS_US))
    return mail


def _is(action: Action, author: str, mailbox: str, mail: Incoming) -> bool:
    recipients = action.content.recipients
    if not action.tries or mailbox not in (*recipients, *map(base_address, recipients)):
        return False
    subject, text = _words(action.subject), _words(action.content.signed_text)
    if mail.sender.verified and mail.sender.address == author:  # Its own server may have added a footer.
        return subject in _words(mail.subject) and _words(action.text) in _words(mail.text)
    sent = [(_words(file["filename"]), file["blob"]) for file in action.attachments]
    files = [(_words(file.filename), sha256(file.content).hexdigest()) for file in mail.files]
    # An attached mail or invitation is also read out at the end of the text.
    has_the_text = _words(mail.text).startswith(text) if sent else _words(mail.text) == text
    return has_the_text and (subject, sent) == (_words(mail.subject), files)


def _as_sent(action: Action, author: str, mail: Incoming) -> Incoming:
    if action.notice:  # It is the hub's own automatic answer.
        return replace(mail, flags=(*mail.flags, "absence_notice", ANSWERS_US))
    others = tuple(address for address in mail.reply.others if address in action.content.open_recipients)
    return replace(
        mail,
        key=f"action {action.id}",  # A copy with another date or id is the same mail.
        kind="bot" if action.automatic else "human",
        sender=Person(author, verified=True),
        text=action.content.signed_text,
        fresh_text=action.text,
        to=tuple(action.to),
        cc=tuple(action.cc),
        flags=(*(flag for flag in mail.flags if not flag.startswith(_OF_THE_SENDERS_PROOF)), FROM_THE_HUB),
        reply=replace(mail.reply, to=(author,), others=others),
    )


def _answers_us(tx: Transaction, channel: Channel, mailbox: str, mail: Incoming) -> bool:
    if mail.cites:
        return threads.action_named(tx, channel.id, mailbox, mail.cites) is not None
    whom = {"channel": channel.id, "correspondent": base_address(mail.sender.address)}
    return "absence_notice" in mail.flags and bool(tx.scalar(_WRITTEN_TO, since=tx.now - ANSWERED_WITHIN, **whom))


def _words(text: str) -> str:
    return " ".join(text.split())
