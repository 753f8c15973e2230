"""Turn a folder's copy of a mail into the contract's `Incoming`, and work out whose it is."""

import re
from contextlib import suppress
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256

from letterlock_client.units import DAY
from letterlock_connectors.contract import Incoming, Sink
from letterlock_connectors.email.imap.fetching import Copy
from letterlock_connectors.email.incoming.parse import read_mail
from letterlock_connectors.email.mime.headers import Headers
from letterlock_connectors.email.mime.tree import MimeReader
from letterlock_connectors.email.settings import EmailSettings

_ACTION = re.compile(r"[a-z0-9_]{1,32}")
_DELIVERY_SECONDS = DAY
"""How long a host may take from receiving a mail to putting it in the folder."""


def received(copy: Copy) -> Incoming:
    mail = _read(copy)
    if copy.problem is None:
        return mail
    # With no headers to know it by, a mail is known by its place.
    known_by = f"{mail.key} {copy.size}" if copy.raw else f"{copy.source.folder} {copy.source.uidvalidity} {copy.uid}"
    key = sha256(f"{copy.problem} {known_by}".encode()).hexdigest()
    return replace(mail, key=key, problem=copy.problem, origin=mail.origin | {"size": str(copy.size)})


def passed_over(copy: Copy, headers: Headers, *, has_answers: bool) -> str | None:
    """Say why the mailbox shows a mail to be no work, if it does."""
    # A restore or a migration may give old mail a new arrival time. Its newest Received line keeps the true one.
    with suppress(ValueError, OverflowError):
        stamp = parsedate_tz(headers.text("received").rpartition(";")[2])
        if stamp and mktime_tz(stamp) < copy.source.since - _DELIVERY_SECONDS:
            return "before_since"
    if b"\\deleted" in copy.flags:
        return "deleted"
    return "answered_elsewhere" if b"\\answered" in copy.flags and not has_answers else None


def sent(copy: Copy, settings: EmailSettings) -> Incoming:
    """A mail from the Sent folder. If its body cannot be read, its headers still say whom it answered."""
    mail, problem = _read(copy), copy.problem
    if mail.problem:
        mail, problem = _read(replace(copy, raw=re.split(rb"\r?\n\r?\n", copy.raw, maxsplit=1)[0])), mail.problem
    flags = (*mail.flags, problem) if problem else mail.flags
    headers = MimeReader(copy.raw).headers
    if _ACTION.fullmatch(headers.token("x-letterlock-action")):
        mail = replace(mail, sent_as="interim" if "x-letterlock-interim" in headers else "answer")
    return replace(mail, ids=names(headers, settings), flags=flags)


def names(headers: Headers, settings: EmailSettings) -> tuple[str, ...]:
    """A sent mail's id and, where a provider replaced it, ours. Never an id that it only cites."""
    ids = headers.own_ids()
    if _ACTION.fullmatch(action := headers.token("x-letterlock-action")):
        ids.append(f"<{action}@{settings.address.rpartition('@')[2]}>")
    return tuple(dict.fromkeys(ids))


async def recipients(headers: Headers, settings: EmailSettings, sink: Sink) -> list[str]:
    """Return the mailboxes that a mail is for. A catch-all's may be for none."""
    if not settings.address.startswith("*@"):
        return [settings.address]
    # Delivered-To often names the catch-all account itself, which is a recipient only if there is no other.
    delivered = headers.addresses("delivered-to")
    hidden = headers.addresses("x-original-to") or [
        each for each in delivered if each != (settings.username or "").lower()
    ]
    named = [*hidden, *headers.addresses("to"), *headers.addresses("cc")]
    return await sink.mailboxes(named) or await sink.mailboxes(delivered)


async def senders(headers: Headers, settings: EmailSettings, sink: Sink) -> list[str]:
    """Return the mailbox that a sent mail is from, if any."""
    if not settings.address.startswith("*@"):
        return [settings.address]
    return await sink.mailboxes(headers.addresses("from")[:1])


def _read(copy: Copy) -> Incoming:
    origin = {"folder": copy.source.folder, "uid": str(copy.uid)}
    return read_mail(copy.raw, origin=origin, provider_time=copy.arrived)
