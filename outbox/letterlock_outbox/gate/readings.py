"""The ways in which a recipient could read a text: as written, as rendered, and decoded."""

import binascii
import html
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from letterlock_outbox.gate.folding import visible

if TYPE_CHECKING:
    from letterlock_connectors.support.markdown import Parser

DECODING_DEPTH = 3
MOST_GROWTH = 4
LEAST_ROOM = 500_000
"""The decoded readings together may be `MOST_GROWTH` times as long as the text, and this much more."""

_TAG = re.compile(r"<[^<>]*+>")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")
# Python refuses to read a number of thousands of digits, and a browser skips the zeros before one.
_PADDED_ENTITY = re.compile(r"&#0*+([0-9]{0,8}+)[0-9]*+")
_TAG_LETTER = re.compile("[\U000e0020-\U000e007e]")
_READABLE = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]{8,}+")


def _all_but(kept: str) -> bytes:
    return bytes(code for code in range(256) if chr(code) not in kept)


_ALPHANUMERIC = string.ascii_letters + string.digits
_NOT_HEX = _all_but(string.hexdigits)
_NOT_BASE64 = _all_but(_ALPHANUMERIC + "+/")
_NOT_URL_BASE64 = _all_but(_ALPHANUMERIC + "-_")
_FROM_URL_BASE64 = bytes.maketrans(b"-_", b"+/")


class TooTangled(Exception):
    """The text decodes in so many ways that reading them all would take more than linear time."""


@dataclass(frozen=True)
class Reading:
    how: str
    """Empty for the text as written."""
    text: str


def surface(text: str, *, is_markdown: bool, shown: str | None = None) -> list[Reading]:
    """What is there to see without decoding anything. `shown` is the channel's own rendering."""
    found = {visible(text): ""}
    if is_markdown:
        found.setdefault(visible(_rendered(text)), "once its Markdown is rendered")
    if shown is not None:
        found.setdefault(visible(_without_html(shown)).strip("\n"), "once its Markdown is rendered")
    found.setdefault(visible(_without_html(text)), "once its HTML is rendered")
    if not text.isascii():
        found.setdefault(visible(_TAG_LETTER.sub(lambda tag: chr(ord(tag[0]) % 128), text)), "in invisible characters")
    return [Reading(how, each) for each, how in found.items()]


def decoded(readings: list[Reading]) -> Iterator[Reading]:
    """What those readings hold in base64, hex, URL encoding or backslash escapes, also one within another."""
    seen = {reading.text for reading in readings}
    room = MOST_GROWTH * max(map(len, seen)) + LEAST_ROOM
    tried: set[tuple[str, bytes]] = set()
    for _ in range(DECODING_DEPTH):
        deeper = []
        for reading in readings:
            for how, text in _decodings(reading.text, tried):
                if text and (text := visible(text)) not in seen:
                    if (room := room - len(text)) < 0:
                        raise TooTangled
                    seen.add(text)
                    deeper.append(Reading(how, text))
                    yield deeper[-1]
        readings = deeper


def _decodings(text: str, tried: set[tuple[str, bytes]]) -> Iterator[tuple[str, str]]:
    """Readings mostly differ only in spaces and marks, and then have the same digits, which are `tried` once."""
    if "%" in text or "\\" in text:
        unescaped = _ESCAPE.sub(lambda match: chr(int(match[1] or match[2] or "a", 16)), text)
        yield "in URL encoding or escapes", unquote(unescaped).encode(errors="ignore").decode()
        yield "in URL encoding or escapes", unquote("".join(text.split()))
    # Whatever is not of the alphabet is dropped and every alignment tried, so wrapping and offsets hide nothing.
    data = text.encode("ascii", "ignore")
    for how, digits in (
        ("in hex", data.replace(b"0x", b"").translate(None, _NOT_HEX)),
        ("in base64", data.translate(None, _NOT_BASE64)),
        ("in base64", data.translate(_FROM_URL_BASE64, _NOT_URL_BASE64)),
    ):
        if (how, digits) not in tried:
            tried.add((how, digits))
            yield how, _readable(_from_hex(digits) if how == "in hex" else _from_base64(digits))


def _from_hex(digits: bytes) -> Iterator[bytes]:
    return (binascii.unhexlify(_whole(digits[offset:], 2)) for offset in range(2))


def _from_base64(digits: bytes) -> Iterator[bytes]:
    """The filling lets the last, short group be decoded too."""
    return (binascii.a2b_base64(_whole(digits[offset:] + b"AAA", 4)) for offset in range(4))


def _without_html(text: str) -> str:
    return html.unescape(_PADDED_ENTITY.sub(lambda match: f"&#{match[1]}", _TAG.sub("", text)))


def _whole(digits: bytes, group: int) -> bytes:
    return digits[: len(digits) - len(digits) % group]


def _readable(candidates: Iterator[bytes]) -> str:
    """Keep the stretches that are text. Dropping NULs makes text of UTF-16 too."""
    return "\n".join(
        stretch
        for data in candidates
        for stretch in _READABLE.findall(data.replace(b"\0", b"").decode(errors="replace"))
    )


def _rendered(markdown: str) -> str:
    """The words in the order in which they show, and then the link targets."""
    words: list[str] = []
    targets: list[str] = []
    for block in _parser().parse(markdown):
        for token in block.children or [block]:
            words.append("\n" if token.type.endswith("break") else token.content)
            targets += map(str, token.attrs.values())
        words.append("\n" if block.content else "")
    return "\n".join(["".join(words), *targets]).rstrip("\n")


@cache
def _parser() -> "Parser":
    from letterlock_connectors.support.markdown import Parser

    # Without tables: a small one can ask for a great many cells. The channel's own rendering has them.
    (parser := Parser("commonmark", {"html": False})).enable("strikethrough")
    parser.parse("*Builds* its caches before any two threads can race to.")
    return parser
