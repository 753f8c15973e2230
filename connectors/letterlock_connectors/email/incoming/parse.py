"""Read a mail's bytes into the contract's `Incoming`.

This never raises: a mail that cannot be read comes back with a `problem`, to be kept raw for a person. It verifies
nothing, so every field is the sender's own claim.
"""

from hashlib import sha256

import structlog

from letterlock_connectors.contract import Incoming, Person
from letterlock_connectors.email.incoming import bounces
from letterlock_connectors.email.incoming.automation import classify, has_null_sender
from letterlock_connectors.email.incoming.replies import for_channel
from letterlock_connectors.email.mime.body import read_body
from letterlock_connectors.email.mime.headers import Headers
from letterlock_connectors.email.mime.tree import MimePart, MimeReader, Unreadable
from letterlock_connectors.support.text import one_line

__all__ = ["for_channel", "read_mail"]

log = structlog.get_logger(__name__)

# Below this, parsing takes less time than handing it to a thread.
PARSE_INLINE_BYTES = 32 * 1024
LARGE_BYTES = 2**20
MAX_CITES = 20


def read_mail(
    raw: bytes,
    *,
    envelope_from: str | None = None,
    origin: dict[str, str] | None = None,
    provider_time: float | None = None,
) -> Incoming:
    """Return the mail without a reply path, which `for_channel` adds.

    `envelope_from` is empty for the null sender, and None when it is not known.
    """
    origin = {name: _storable(value) for name, value in (origin or {}).items()}
    sender, subject = Person(""), ""
    try:
        reader = MimeReader(raw)
        headers = reader.headers
        subject = headers.text("subject")
        authors = headers.people("from")
        sender = authors[0] if authors else sender
        root = reader.tree()
        key = _key(root)  # Before the text is there too, since both take copies of a large mail.
        ids, cites = tuple(headers.ids("message-id")[:1]), _cites(headers)
        kind = classify(headers, sender=sender.address, subject=subject, envelope_from=envelope_from)
        body = read_body(root, None if kind == "bounce" else reader)  # What a bounce returns is not its own text.
        text = body.text
        flags = body.flags
        if len(authors) > 1:
            flags += ("several_senders",)
        if has_null_sender(headers, envelope_from):
            flags += ("null_sender",)
        return Incoming(
            raw=raw,
            key=key,
            sender=sender,
            kind=kind,
            to=headers.addresses("to"),
            cc=headers.addresses("cc"),
            subject=subject,
            text=text,
            fresh_text=text,
            files=body.files,
            flags=flags,
            ids=ids,
            cites=cites,
            provider_time=provider_time,
            origin=origin,
            bounce=bounces.read_bounce(root, body.own_text) if kind == "bounce" else None,
        )
    except Unreadable as refusal:
        problem = refusal.reason
    except Exception as error:  # A defect of ours must not cost the mail. The error's text may quote it.
        log.error("mail.parser_failed", error=type(error).__name__)
        problem = "unparsable"
    if not sender.address:
        sender = Person(_storable(envelope_from or "").lower())
    digest = sha256(raw)
    digest.update(b"\0" + sender.address.encode())  # Two people's empty mails are two mails.
    return Incoming(
        raw=raw,
        key=digest.hexdigest(),
        sender=sender,
        subject=subject,
        provider_time=provider_time,
        origin=origin,
        problem=problem,
    )


def _storable(text: str) -> str:
    return text if text.isprintable() else one_line(text.encode(errors="replace").decode())


def _cites(headers: Headers) -> tuple[str, ...]:
    return tuple(dict.fromkeys(headers.cited()))[:MAX_CITES]


def _key(root: MimePart) -> str:
    """Hash what the sender wrote, and nothing that a relay may add, refold or re-encode."""
    digest = sha256()
    # Without an id, the same few words may well be two mails: to two threads, or from two visitors of a form.
    context = () if "message-id" in root.headers else ("to", "reply-to", "in-reply-to", "references")
    for name in ("message-id", "from", "subject", "date", *context):
        digest.update(b" ".join(root.headers.raw(name).split()) + b"\n")
    for part in root.leaves():
        content = part.content
        if part.content_type.startswith("text/") or part.headers.token("content-transfer-encoding") != "base64":
            content = content.replace(b"\r\n", b"\n").rstrip(b"\r\n")  # SMTP ends the last line if nobody else did.
        digest.update(b"%s %d\n" % (part.content_type.encode(), len(content)))
        digest.update(content)
    return digest.hexdigest()
