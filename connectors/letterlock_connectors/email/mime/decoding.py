"""Turn a mail's bytes into strings that can be stored: no NUL and no lone surrogate.

Beautiful Soup decodes: by the byte order mark, the label, the document's own declaration or chardet's guess, whichever
fits first. A charset's name means what it means to a browser. A sender therefore cannot pick one of Python's own
codecs, some of which take quadratic time or make surrogates.
"""

import binascii
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import webencodings

from letterlock_connectors.support.text import one_line

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

MOST_GUESSES = 8
"""Each takes time. A header of more pieces than this gets a last label that leaves nothing to guess."""
_ANY_BYTES = "iso-8859-15"

_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})(?:\*[\w-]{0,20})?\?([bq])\?([^?]*)\?=", re.IGNORECASE)
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/]", bytes([byte])))
_PLAIN_ASCII = re.compile(rb"[\t -~]*+")
# The library's search for a meta tag's charset takes cubic time in the length of the tag.
_ENDLESS_META = re.compile(rb"<\s*+meta[^>]{500}", re.IGNORECASE)
# Names that mail or chardet use, and that browsers refuse, lack or take for Windows-1252.
_MAIL_CODECS = {
    **{name: name for name in ("cp437", "cp850", "cp852", "cp857", "cp858")},
    **{name: name for name in ("cp874", "cp932", "cp936", "cp949", "cp950", "hz-gb-2312", "iso-2022-kr")},
    **{name: name for name in ("euc_jis_2004", "shift_jis_2004", "iso2022_jp_2004", "iso2022_jp_ext")},
    **{name: name for name in ("utf-16-be", "utf-16-le", "utf-32be", "utf-32le")},
    **dict.fromkeys(("ascii", "us-ascii", "ansi_x3.4-1968"), "ascii"),
    "maccyrillic": "mac-cyrillic",
    "macroman": "mac-roman",
}
_CODE_PAGES = {
    **{28590 + part: f"iso-8859-{part}" for part in range(1, 16)},
    **dict.fromkeys((50220, 50221, 50222), "iso-2022-jp"),
    20127: "ascii",
    20866: "koi8-r",
    21866: "koi8-u",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
    65001: "utf-8",
}
_READ_ASCII_ALIKE = (None, "ascii", "utf-8", "cp1252")
# ISO 2022, HZ and UTF-16 write other characters with ASCII's bytes.
_SHIFTS = (b"\x1b", b"~{", b"\0")
# Windows writes a few characters that these codecs lack, such as a circled digit. Each should cost itself, and not
# hand the whole text to the library's last resorts, which fit any bytes.
_NEVER_INSTEAD = {
    "iso2022_jp": ["utf-8", "windows-1252"],
    **{codec: ["windows-1252"] for codec in ("gbk", "gb18030", "big5hkscs", "cp932", "cp949", "euc_jp")},
}


def to_text(data: bytes, *charsets: str, html: bool = False) -> str:
    """`charsets` are what the bytes are labelled as, and may be wrong or empty."""
    if not data:
        return ""
    labels = list(filter(_codec, charsets))
    named = _codec(labels[0]) if labels else None
    if named in _READ_ASCII_ALIKE and data.isascii() and max(map(data.find, _SHIFTS)) < 0:
        return data.decode()  # Most mail. A guess would take longer than all the rest of its parsing.
    decoded = _decoder()(
        data,
        # Old programs write "iso-8859-1" on anything, and any bytes fit it.
        user_encodings=["utf-8", *labels] if named == "cp1252" else labels,
        exclude_encodings=_NEVER_INSTEAD.get(named or ""),
        is_html=html and not _ENDLESS_META.search(data),
    )
    return (decoded.unicode_markup or "").replace("\0", "")


def code_page(number: int) -> str:
    """Return the label of a Windows code page."""
    return _CODE_PAGES.get(number, f"cp{number}")


@lru_cache(maxsize=128)
def _codec(charset: str) -> str | None:
    if codec := _MAIL_CODECS.get(charset.strip().lower()):
        return codec
    known = webencodings.lookup(charset)
    return str(known.codec_info.name) if known and known.name not in ("replacement", "x-user-defined") else None


@cache
def _decoder() -> type["UnicodeDammit"]:
    from bs4 import UnicodeDammit

    class Decoder(UnicodeDammit):
        def find_codec(self, charset: str) -> str | None:
            return _codec(charset)

    return Decoder


def header_text(value: bytes, charset: str = "") -> str:
    """Read a header that may hold encoded words, as one line. `charset` is the label of the body below it."""
    if b"=?" not in value:
        return one_line(_run_text(value, "", charset))
    runs: list[tuple[str, list[bytes]]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        if (between := value[position : word.start()]).strip():
            runs.append(("", [between]))
        label = word[1].decode("latin-1").lower()
        data = from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        if runs and runs[-1][0] == label:  # Some mailers split a character between two words.
            runs[-1][1].append(data)
        else:
            runs.append((label, [data]))
        position = word.end()
    runs.append(("", [value[position:]]))
    last = _ANY_BYTES if len(runs) > MOST_GUESSES else ""
    return one_line("".join(_run_text(b"".join(pieces), label, charset, last) for label, pieces in runs))


def _run_text(data: bytes, label: str, body_charset: str, last: str = "") -> str:
    if label:
        return to_text(data, label, last)
    if _PLAIN_ASCII.fullmatch(data):
        return data.decode()
    # The standard allows raw UTF-8. Mailers from before it write headers as they write the body.
    return to_text(data, "" if data.isascii() else "utf-8", body_charset, last)


def from_base64(data: bytes) -> bytes:
    """Decode what there is, whatever the padding."""
    try:
        return binascii.a2b_base64(data)
    except binascii.Error:
        digits = data.translate(None, _NOT_BASE64)
        return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
