"""Split a mail into its MIME parts, in time and memory linear in its size.

The standard library's parser keeps an object for every line and has no limits, so one mail of short lines costs it
gigabytes. This one searches the bytes in place, and stops at a limit before doing the work that it guards.
An attached message is one part. A reader of its own may enter it, on what the outer mail left of the limits.
"""

import binascii
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass

from letterlock_connectors.email.mime.decoding import from_base64, header_text
from letterlock_connectors.email.mime.headers import Headers

MAX_DEPTH = 20
MAX_PARTS = 1_000
MAX_HEADER_BYTES = 512 * 1024
"""For the headers of the mail and of all its parts together."""
MAX_BOUNDARY_BYTES = 256
MAX_NEAR_MISSES = 100_000
"""Lines that only begin as a delimiter does, such as those of an inner part with a longer boundary."""
MAX_FILENAME_CHARS = 255

# What saving or exporting a mail leaves before it: a byte order mark, white space, an mbox's first line.
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,998}(?:From [^:\s].{0,998}\n)?")
_FIELD = re.compile(rb"([!-9;-~]{1,200}+)[ \t]{0,20}+:(.*+(?:\n[ \t].*+)*+)\n?")
_AFTER_BOUNDARY = re.compile(rb"(--)?[ \t\r]*+(?=\n|\Z)")
_CONTENT_TYPE = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}")
# Any text may start with a word and a colon.
_SIGNS_OF_MAIL = frozenset({"from", "to", "subject", "date", "message-id", "received", "content-type"})


class Unreadable(Exception):
    """The mail can only be kept raw."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class MimePart:
    headers: Headers
    content_type: str
    parameters: dict[str, bytes]
    content: bytes = b""
    """Without its transfer encoding. Empty when there are children."""
    children: tuple["MimePart", ...] = ()

    @property
    def charset(self) -> str:
        return self.parameters.get("charset", b"").decode("latin-1")

    @property
    def filename(self) -> str:
        given = self.headers.parameters("content-disposition").get("filename") or self.parameters.get("name")
        if not given:
            return ""
        name = header_text(given).replace("\\", "/").rpartition("/")[2].replace(":", "_").strip()
        if not name.strip("."):
            return "unnamed"
        if len(name) > MAX_FILENAME_CHARS:  # The end says what kind of file it is.
            return name[: MAX_FILENAME_CHARS - 16] + name[-16:]
        return name

    def leaves(self) -> Iterator["MimePart"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def file_part(name: str, content: bytes, content_type: str = "", content_id: str = "") -> MimePart:
    """Make a part of a file that came out of a wrapper. Without a usable type, its name gives one."""
    if not _CONTENT_TYPE.fullmatch(content_type):
        content_type = mimetypes.guess_type("file." + name.rpartition(".")[2])[0] or "application/octet-stream"
    headers = Headers({"content-disposition": [b"attachment"], "content-id": [content_id.encode()]})
    return MimePart(headers, content_type, {"name": name.encode()}, content)


@dataclass(slots=True)
class _Left:
    parts: int = MAX_PARTS
    header_bytes: int = MAX_HEADER_BYTES
    near_misses: int = MAX_NEAR_MISSES


class MimeReader:
    """Reads one mail. `headers` is there at once, even for a mail that `tree` refuses."""

    def __init__(self, raw: bytes, *, inside: "MimeReader | None" = None) -> None:
        self._raw = raw
        self._left: _Left = inside._left if inside else _Left()
        prefix = _PREFIX.match(raw)
        self._start = prefix.end() if prefix else 0
        self.headers, self.body_start = self._read_headers(self._start, len(raw))

    def fields_as_written(self) -> dict[str, list[bytes]]:
        """Return the same fields as `headers`, each with its name, its folds and its line end."""
        fields: dict[str, list[bytes]] = {}
        position = self._start
        while field := _FIELD.match(self._raw, position, self.body_start):
            position = field.end()
            fields.setdefault(field[1].decode().lower(), []).append(field[0])
        return fields

    def tree(self) -> MimePart:
        """Return the root part, or raise Unreadable. Call it once."""
        if _SIGNS_OF_MAIL.isdisjoint(self.headers.fields) and self._left.header_bytes >= 0:
            raise Unreadable("unparsable" if self._raw.strip() else "empty")
        return self._read_part(self.headers, self.body_start, len(self._raw), depth=0, default_type="text/plain")

    def _read_headers(self, start: int, end: int) -> tuple[Headers, int]:
        """Read up to the first line that is no header, and say where the body starts."""
        fields: dict[str, list[bytes]] = {}
        position, limit = start, start + self._left.header_bytes
        horizon = min(end, limit + 1024)
        while (field := _FIELD.match(self._raw, position, horizon)) and (position := field.end()) <= limit:
            fields.setdefault(field[1].decode().lower(), []).append(field[2].translate(None, b"\r\n").strip())
        self._left.header_bytes -= position - start
        if self._raw.startswith((b"\n", b"\r\n"), position, end):
            position = self._raw.index(b"\n", position) + 1
        return Headers(fields), position

    def _read_part(self, headers: Headers, start: int, end: int, *, depth: int, default_type: str) -> MimePart:
        if self._left.header_bytes < 0:
            raise Unreadable("headers_too_large")
        if depth > MAX_DEPTH:
            raise Unreadable("too_deep")
        content_type = headers.token("content-type")
        if not _CONTENT_TYPE.fullmatch(content_type):
            content_type = default_type
        parameters = headers.parameters("content-type")
        if content_type.startswith("multipart/"):
            child_type = "message/rfc822" if content_type == "multipart/digest" else "text/plain"
            children = tuple(
                self._read_part(*self._read_headers(first, last), last, depth=depth + 1, default_type=child_type)
                for first, last in self._split(parameters.get("boundary", b"").rstrip(), start, end)
            )
            if children:
                return MimePart(headers, content_type, parameters, children=children)
            content_type = "text/plain"  # Its boundary never comes, but its words can still be read.
        content = self._raw[start:end]
        encoding = headers.token("content-transfer-encoding")
        if encoding == "base64":
            content = from_base64(content)
        elif encoding == "quoted-printable":
            content = binascii.a2b_qp(content)
        return MimePart(headers, content_type, parameters, content)

    def _split(self, boundary: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield where each part starts and ends. A missing last delimiter loses nothing."""
        if not 0 < len(boundary) <= MAX_BOUNDARY_BYTES:
            return
        opened: int | None = None
        for found, delimiter in self._delimiters(b"\n--" + boundary, max(start - 1, 0), end):
            if opened is not None:
                yield opened, max(opened, found - self._raw.endswith(b"\r", opened, found))
            if delimiter[1]:
                return
            self._left.parts -= 1
            if self._left.parts < 0:
                raise Unreadable("too_many_parts")
            opened = min(delimiter.end() + 1, end)
        if opened is not None:
            yield opened, end

    def _delimiters(self, mark: bytes, position: int, end: int) -> Iterator[tuple[int, re.Match[bytes]]]:
        """Yield where each begins, and the rest of its line. A pattern would have to be compiled for every mail."""
        while (found := self._raw.find(mark, position, end)) >= 0:
            position = found + len(mark)
            if rest := _AFTER_BOUNDARY.match(self._raw, position, end):
                yield found, rest
                continue
            self._left.near_misses -= 1
            if self._left.near_misses < 0:
                raise Unreadable("too_many_parts")
