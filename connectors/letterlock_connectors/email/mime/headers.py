"""Read values out of a block of headers. No value, however malformed, raises.

Only the first `MAX_FIELD_BYTES` of a field are interpreted, since the standard library's address parser is not linear.
"""

import re
from email import utils
from typing import Any
from urllib.parse import unquote_to_bytes

from letterlock_connectors.contract import Person
from letterlock_connectors.email.mime.decoding import header_text, to_text

MAX_FIELD_BYTES = 32 * 1024
MAX_ADDRESSES = 200
MAX_ADDRESS_CHARS = 320
MAX_LINE_CHARS = 998
"""Subjects and display names are cut here."""

_ID = re.compile(rb"<[!-;=?-~]{1,897}>")
_BARE_ADDRESS = rb"[\w.+=-]+@[\w.-]+"
_ONE_MAILBOX = re.compile(rb'(?:"([^"\\]*)" *|([^"<>(),:;\\]*))<(%s)>|(%s)' % (_BARE_ADDRESS, _BARE_ADDRESS))
_PARAMETER = re.compile(rb';\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))')
_SECTION = re.compile(r"([\w-]+)\*(\d{0,4})(\*?)")
_ESCAPE = re.compile(rb'\\(["\\])')
_TOKEN = re.compile(rb"[\w.+/-]*")
# Later patch releases of Python give up on a whole list for one flaw, unless told not to.
_LENIENT: dict[str, Any] = {"strict": False} if getattr(utils, "supports_strict_parsing", False) else {}


class Headers:
    """Unfolded values by lower-case name. Where a field may appear only once, the first counts."""

    __slots__ = ("fields",)

    def __init__(self, fields: dict[str, list[bytes]]) -> None:
        self.fields = fields

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def raw(self, name: str) -> bytes:
        values = self.fields.get(name)
        return values[0][:MAX_FIELD_BYTES] if values else b""

    def text(self, name: str) -> str:
        return self._line(self.raw(name))

    def _line(self, value: bytes) -> str:
        charset = b"" if value.isascii() else self.parameters("content-type").get("charset", b"")
        return header_text(value, charset.decode("latin-1"))[:MAX_LINE_CHARS]

    def token(self, name: str) -> str:
        """Return the leading word in lower case, without parameters or comments."""
        found = _TOKEN.match(self.raw(name)) if name in self.fields else None
        return found[0].decode().lower() if found else ""

    def ids(self, name: str) -> list[str]:
        """Return the message ids that are fit to repeat in a header, as written."""
        if name not in self.fields:
            return []
        return [found.decode() for found in _ID.findall(self.fields[name][0])]

    def cited(self) -> list[str]:
        """Return the ids of the mails that this one answers, nearest first."""
        return self.ids("in-reply-to") + self.ids("references")[::-1]

    def own_ids(self) -> list[str]:
        """Return its id and, if Microsoft replaced that, the one that it had before."""
        return self.ids("message-id")[:1] + self.ids("x-microsoft-original-message-id")[:1]

    def people(self, name: str) -> list[Person]:
        """Return each address once, in order."""
        if name not in self.fields:
            return []
        value = b", ".join(self.fields[name])
        if len(value) > MAX_FIELD_BYTES:  # Cut between addresses: half an address is somebody else's.
            value = value[:MAX_FIELD_BYTES].rpartition(b",")[0]
        found: dict[str, Person] = {}
        for display_name, spec in _mailboxes(value):
            address = spec.decode(errors="replace").lower()
            local, _, domain = address.rpartition("@")
            if local and domain and len(address) <= MAX_ADDRESS_CHARS and address.isprintable():
                shown = self._line(display_name) if display_name else ""
                found.setdefault(address, Person(address, shown))
                if len(found) == MAX_ADDRESSES:
                    break
        return list(found.values())

    def addresses(self, name: str) -> tuple[str, ...]:
        return tuple(person.address for person in self.people(name))

    def parameters(self, name: str) -> dict[str, bytes]:
        """Return a MIME field's parameters. Those in the form of RFC 2231 win, and come back as UTF-8."""
        if name not in self.fields:
            return {}
        plain: dict[str, bytes] = {}
        sections: dict[str, dict[int, tuple[bytes, bool]]] = {}
        for key, quoted, bare in _PARAMETER.findall(self.raw(name)):
            value = _ESCAPE.sub(rb"\1", quoted) if b"\\" in quoted else quoted or bare.strip().strip(b'"')
            if section := _SECTION.fullmatch(key := key.decode().lower()):
                sections.setdefault(section[1], {})[int(section[2] or 0)] = (value, key.endswith("*"))
            else:
                plain.setdefault(key, value)
        return plain | {key: _join_sections(pieces) for key, pieces in sections.items()} if sections else plain


def _mailboxes(value: bytes) -> list[tuple[bytes, bytes]]:
    if simple := _ONE_MAILBOX.fullmatch(value):
        return [(simple[1] or simple[2] or b"", simple[3] or simple[4])]
    try:
        pairs = utils.getaddresses([value.decode("latin-1")], **_LENIENT)  # Latin-1 carries any byte through.
    except RecursionError:  # Comments or groups nested without end.
        return []
    return [(name.encode("latin-1"), address.encode("latin-1")) for name, address in pairs]


def _join_sections(sections: dict[int, tuple[bytes, bool]]) -> bytes:
    charset = b""
    pieces: list[bytes] = []
    for _, (value, encoded) in sorted(sections.items()):
        if encoded and not pieces and value.count(b"'") >= 2:
            charset, _language, value = value.split(b"'", 2)
        pieces.append(unquote_to_bytes(value) if encoded else value)
    return to_text(b"".join(pieces), charset.decode("latin-1") or "utf-8").encode()
