"""Turn an outgoing message into the bytes of a mail, the same on every attempt.

No text that is passed in can add a header. The standard library encodes each value, but the lines are joined
here: its message classes decode whatever looks like an encoded word, and fold long ids beyond recognition.
"""

import base64
import binascii
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.charset import Charset
from email.header import Header
from email.utils import format_datetime
from urllib.parse import quote

from letterlock_connectors.contract import File, Outgoing
from letterlock_connectors.email.address import is_fit, wire_form
from letterlock_connectors.email.smtp_out import threads
from letterlock_connectors.email.smtp_out.render import render
from letterlock_connectors.support.signatures import signed

MAX_HEADER_CHARACTERS = 2000
"""A longer subject loses its end, and a longer file name its middle."""

_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_TOKEN = r"[A-Za-z0-9!#$&^_.+-]{1,127}"
_MEDIA_TYPE = re.compile(rf"(?!message/|multipart/){_TOKEN}/{_TOKEN}")
_PARAMETER = re.compile(rf'(?:charset|method)=(?:{_TOKEN}|"{_TOKEN}")', re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[A-Za-z0-9 _.,()+-]{1,64}")


@dataclass(frozen=True, slots=True)
class _Entity:
    headers: list[str]
    body: bytes

    def __bytes__(self) -> bytes:
        return "\r\n".join([*self.headers, "", ""]).encode() + self.body


def compose(message: Outgoing) -> bytes:
    """Return the mail with CRLF line ends. It is ASCII unless the local part of an address is not.

    A recipient that is no address is left out. A mailbox that is none raises ValueError.
    """
    # Neither quoted-printable nor base64 can produce "=_", so no content can imitate a boundary.
    boundary = f"=_{threads.action_id(message)}"
    content = _text("plain", signed(message.text, message.signature))
    if html := render(message.text, literal=message.literal, signature=message.signature):
        content = _multipart("alternative", f"{boundary}.text", [content, _text("html", html)])
    if message.files:
        content = _multipart("mixed", f"{boundary}.files", [content, *map(_attachment, message.files)])
    return bytes(_Entity([*_headers(message), *content.headers], content.body))


def transcribe(
    *,
    sender: tuple[str, str],
    to: Sequence[str],
    subject: str,
    at: float,
    own_id: str,
    thread_id: str,
    text: str,
    files: Sequence[File],
) -> bytes:
    """Write down, as a mail, what never was one. `sender` is a name and an address. Addresses and ids must be fit."""
    content = _text("plain", text)
    if files:
        content = _multipart("mixed", "=_files", [content, *map(_attachment, files)])
    name = Header(_one_line(sender[0])[:200], "utf-8", header_name="From").encode(maxlinelen=900)
    headers = [
        f"Date: {format_datetime(datetime.fromtimestamp(at, UTC))}",
        f"From: {name} <{sender[1]}>".replace("\n", "\r\n"),
        f"To: {', '.join(to)}",
        f"Subject: {_subject(subject)}",
        f"Message-ID: {own_id}",
        f"References: {thread_id}",
        "MIME-Version: 1.0",
    ]
    return bytes(_Entity([*headers, *content.headers], content.body))


def _headers(message: Outgoing) -> Iterable[str]:
    yield f"Date: {format_datetime(datetime.fromtimestamp(message.at, UTC))}"
    yield f"From: {_named(message.display_name, wire_form(message.mailbox))}"
    for name, addresses in (("To", message.to), ("Cc", message.cc)):
        if fit := [wire_form(address) for address in addresses if is_fit(address)]:
            yield f"{name}: " + ",\r\n ".join(fit)
    yield f"Subject: {_subject(message.subject)}"
    yield f"Message-ID: {threads.message_id(message)}"
    if parent := threads.parent(message):
        yield f"In-Reply-To: {parent}"
    yield "References: " + "\r\n ".join(threads.references(message))
    yield f"X-Letterlock-Action: {threads.action_id(message)}"
    if message.interim:
        yield "X-Letterlock-Interim: yes"
    if message.automatic:
        yield f"Auto-Submitted: {'auto-replied' if message.context else 'auto-generated'}"
        yield "X-Auto-Response-Suppress: OOF, AutoReply"
    yield "MIME-Version: 1.0"


def _named(name: str, address: str) -> str:
    if not (name := _one_line(name)):
        return address
    if name.isascii() and "=?" not in name:
        escaped = re.sub(r'["\\]', r"\\\g<0>", name)
        return f'"{escaped}" <{address}>'
    # One word however long, since readers disagree on whether a space stands between two.
    return f"{Charset('utf-8').header_encode(name)}\r\n <{address}>"


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).encode(errors="replace").decode().strip()


def _subject(text: str) -> str:
    text = _one_line(text)[:MAX_HEADER_CHARACTERS]
    # Encoding keeps a look-alike of an encoded word literal, and lets an unbroken run be folded.
    plain = text.isascii() and not re.search(r"=\?|\S{68}| {2}", text)
    if plain and len(f"Subject: {text}") < 76:
        return text
    return Header(text, "us-ascii" if plain else "utf-8", header_name="Subject").encode(maxlinelen=76, linesep="\r\n")


def _text(subtype: str, text: str) -> _Entity:
    lines = re.split(rb"\r?\n", text.encode(errors="replace"))
    body = b"\n".join(binascii.b2a_qp(line, istext=False) for line in lines).replace(b"\n", b"\r\n")
    if lines[-1]:
        # A soft break ends the last line without adding to the text. It needs a column of its own.
        body += b"=\r\n"
    encoding = "quoted-printable"
    canonical = b"\r\n".join(lines)
    # An mbox would turn a line that starts "From " into ">From ".
    if re.search(rb"(?m)^From |^[^\r\n]{77}", body) or len(body) > 2 * len(canonical):
        encoding, body = "base64", _base64(canonical)
    return _Entity([f"Content-Type: text/{subtype}; charset=utf-8", f"Content-Transfer-Encoding: {encoding}"], body)


def _attachment(file: File) -> _Entity:
    headers = [
        f"Content-Type: {_content_type(file.content_type)}",
        ";\r\n ".join(["Content-Disposition: attachment", *_file_name(file.filename)]),
        "Content-Transfer-Encoding: base64",
    ]
    return _Entity(headers, _base64(file.content))


def _content_type(claimed: str) -> str:
    """MIME forbids base64 for message/* and multipart/*, and relays rewrite them, so they travel as plain bytes."""
    media_type, *parameters = (piece.strip(" ") for piece in claimed.split(";"))
    if not _MEDIA_TYPE.fullmatch(media_type.lower()):
        return "application/octet-stream"
    return "; ".join([media_type.lower(), *[each for each in parameters if _PARAMETER.fullmatch(each)][:2]])


def _file_name(name: str) -> list[str]:
    name = _one_line(name)
    if len(name) > MAX_HEADER_CHARACTERS:
        name = name[: MAX_HEADER_CHARACTERS - 20] + name[-20:]
    if not name:
        return []
    if _PLAIN_NAME.fullmatch(name):
        return [f'filename="{name}"']
    # RFC 2231, cut between characters because some readers decode each piece by itself.
    pieces = ["utf-8''"]
    for character in name:
        encoded = quote(character, safe="")
        if len(pieces[-1]) + len(encoded) > 60:
            pieces.append("")
        pieces[-1] += encoded
    if len(pieces) == 1:
        return [f"filename*={pieces[0]}"]
    return [f"filename*{number}*={piece}" for number, piece in enumerate(pieces)]


def _base64(content: bytes) -> bytes:
    return base64.encodebytes(content).replace(b"\n", b"\r\n")


def _multipart(subtype: str, boundary: str, parts: list[_Entity]) -> _Entity:
    delimiter = f"--{boundary}".encode()
    lines = [line for part in parts for line in (delimiter, bytes(part))]
    body = b"\r\n".join([*lines, delimiter + b"--", b""])
    return _Entity([f'Content-Type: multipart/{subtype};\r\n boundary="{boundary}"'], body)
