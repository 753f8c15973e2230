"""A message as an entry of an mbox, in the mboxrd form: lines end in LF, and quoting a "From " line can be undone.

Mail that came in is its own bytes. A reply is made again as it was sent, and a chat message is written as a mail.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import replace

from letterlock_connectors.contract import File
from letterlock_connectors.email.smtp_out import compose
from letterlock_hub.conversations import files
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import choices, parts
from letterlock_outbox.actions.table import actions
from letterlock_service.export.own_mail import Own

_FROM_LINE = re.compile(rb"^(?=>*From )", re.MULTILINE)
_ENVELOPE_LINE = re.compile(rb"\A>?From [^\n]*\n")
_PLAIN_ADDRESS = re.compile(r"[!-~]{1,254}")


def entry(tx: Transaction, message: Message, own: Own | None = None) -> Iterator[bytes]:
    """With `own`, as the correspondent saw it."""
    conversation = conversations.must_get(tx, message.conversation_id)
    sender = message.sender_address if _PLAIN_ADDRESS.fullmatch(message.sender_address) else "MAILER-DAEMON"
    ours = {
        "Message": message.id,
        "Conversation": message.conversation_id,
        "Channel": message.channel,
        "Direction": message.direction,
    }
    if message.refers_to_id:
        ours["Refers-To"] = message.refers_to_id
    if own is None:
        ours["Status"] = "deleted" if message.deleted_at else message.status
    yield f"From {sender} {time.asctime(time.gmtime(message.received_at))}\n".encode()
    yield "".join(f"X-Letterlock-{name}: {value}\n" for name, value in ours.items()).encode()
    mail = _FROM_LINE.sub(b">", _as_mail(tx, conversation, message, own).replace(b"\r\n", b"\n"))
    yield mail
    yield b"\n" if mail.endswith(b"\n") else b"\n\n"


def _as_mail(tx: Transaction, conversation: Conversation, message: Message, own: Own | None) -> bytes:
    if own and (raw := own.raw(tx, message)) is not None:
        return raw
    if own and (message.raw_blob or "@" not in conversation.mailbox):
        unnamed = replace(message, sender_name=message.channel) if message.action_id else message
        return _transcribed(tx, replace(conversation, agent=conversation.channel), unnamed)
    if "@" not in conversation.mailbox:
        return _transcribed(tx, conversation, message)
    if message.raw_blob:
        return _ENVELOPE_LINE.sub(b"", files.content_of(tx, message.workspace_id, message.raw_blob))
    return compose.compose(parts.outgoing(tx, conversation, actions.must_get(tx, message.action_id), with_bytes=True))


def _transcribed(tx: Transaction, conversation: Conversation, message: Message) -> bytes:
    """Nobody in a chat has a mail address, so each gets one under `.invalid`. Mail programs show it as one thread."""
    domain = f"{_atom(message.channel)}.invalid"
    hub, is_ours = f"{_atom(conversation.agent)}@{domain}", message.direction == "out"
    return compose.transcribe(
        sender=(message.sender_name, hub if is_ours else f"{_atom(message.sender_address)}@{domain}"),
        to=[f"{_atom(each)}@{domain}" for each in message.to] if is_ours else [hub],
        subject=message.subject or f"Chat on {message.channel}",
        at=message.provider_time,
        own_id=f"<{message.id}@{domain}>",
        thread_id=f"<{conversation.id}@{domain}>",
        text=choices.listed_after(message.text, message.choices, literal=True),
        files=[
            File(each["filename"], each["content_type"], files.content_of(tx, message.workspace_id, each["blob"]))
            for each in message.attachments
        ],
    )


def _atom(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", text)[:63] or "unknown"
