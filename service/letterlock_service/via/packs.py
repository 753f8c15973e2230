"""Inflate the objects of a git pack as it passes. See gitformat-pack(5)."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from letterlock_client.units import size
from letterlock_hub.errors import TooLarge
from letterlock_service.via import git_protocol
from letterlock_service.via.inflating import PIECE_BYTES, Unreadable
from letterlock_service.via.scanning import Scanner

COMMIT, _OFFSET_DELTA, _REF_DELTA = 1, 6, 7
MOST_COMMITS = 20
LONGEST_SUBJECT = 200
LONGEST_COMMANDS = 4 * 2**20
FREE_BYTES, MOST_GROWTH = 256 * 2**20, 100
"""A pack may unpack to the first, and then to the second times its size."""

_HEADER_BYTES = 12
_LONGEST_ENTRY_HEADER = 64


class Piece(NamedTuple):
    kind: int
    content: bytes
    is_last: bool
    """Of its object."""


class PackReader:
    """A delta comes out as it is stored. What it adds to its base stands in it as plain text."""

    def __init__(self, id_bytes: int) -> None:
        self._id_bytes = id_bytes
        self._unread = b""
        self._left: int | None = None
        self._kind = 0
        self._object: zlib._Decompress | None = None

    def feed(self, chunk: bytes) -> Iterator[Piece]:
        """Raises `Unreadable`. What follows the last object comes out as it is."""
        content, at, self._unread = memoryview(self._unread + chunk), 0, b""
        while at < len(content):
            if self._left == 0:
                yield Piece(0, bytes(content[at:]), False)
                return
            if self._object is None:
                if (length := self._begin(bytes(content[at : at + _LONGEST_ENTRY_HEADER]))) is None:
                    self._unread = bytes(content[at:])
                    return
                at += length
                continue
            stream, given = self._object, content[at : at + 4096]  # zlib copies whatever follows an object.
            yield from self._inflated(stream, bytes(given))
            at += len(given) - len(stream.unused_data)

    def _begin(self, head: bytes) -> int | None:
        """Read the header of the pack or of an object, and return its length. None if it is not all there."""
        if self._left is None:
            if len(head) < _HEADER_BYTES:
                return None
            if not head.startswith(b"PACK"):
                raise Unreadable
            self._left = int.from_bytes(head[8:_HEADER_BYTES], "big")
            return _HEADER_BYTES
        kind, length = head[0] >> 4 & 7, _end_of_number(head, 0)
        if kind in (_OFFSET_DELTA, _REF_DELTA):
            length = _end_of_number(head, length) if kind == _OFFSET_DELTA else length + self._id_bytes
        if length > len(head):
            if len(head) == _LONGEST_ENTRY_HEADER:
                raise Unreadable
            return None
        self._kind, self._object = kind, zlib.decompressobj()
        return length

    def _inflated(self, stream: "zlib._Decompress", given: bytes) -> Iterator[Piece]:
        while True:
            try:
                piece = stream.decompress(given, PIECE_BYTES)
            except zlib.error:
                raise Unreadable from None
            if stream.eof:
                self._object, self._left = None, (self._left or 1) - 1
            yield Piece(self._kind, piece, stream.eof)
            if stream.eof or not ((given := stream.unconsumed_tail) or len(piece) == PIECE_BYTES):
                return


class PackScanner:
    """The gate's rules for secrets, over the objects of a push. Give it each piece before that piece leaves."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._commands = scanner, b""
        self._reader: PackReader | None = None
        self._room, self._is_damaged = FREE_BYTES, False

    def feed(self, chunk: bytes, *, is_last: bool = False) -> None:
        """Raises `Found`."""
        self._room += MOST_GROWTH * len(chunk)
        batch = bytearray()  # Most objects are small, and each search has a fixed cost.
        try:
            for piece in () if self._is_damaged else self._pieces(chunk):
                batch += piece.content + b"\n" * piece.is_last
                self._room -= len(piece.content)
                if self._room < 0:
                    raise TooLarge(f"The push unpacks to far more than {size(FREE_BYTES)}. Push less at a time.")
                if len(batch) >= PIECE_BYTES:
                    self._scanner.feed(bytes(batch))
                    batch.clear()
        except Unreadable:  # The server will refuse it.
            self._is_damaged = True
        self._scanner.feed(bytes(batch), is_last=is_last)

    def _pieces(self, chunk: bytes) -> Iterator[Piece]:
        if self._reader is None:
            self._commands += chunk
            if (found := git_protocol.pack_in(self._commands)) is None:
                if len(self._commands) > LONGEST_COMMANDS:
                    raise TooLarge("The push names too many refs to be checked for secrets. Push fewer at a time.")
                return
            self._reader, chunk = PackReader(found[1]), self._commands[found[0] :]
        yield from self._reader.feed(chunk)


def _end_of_number(head: bytes, start: int) -> int:
    return next((at + 1 for at in range(start, len(head)) if head[at] < 0x80), len(head) + 1)


def commits_in(beginning: bytes, id_bytes: int, tips: list[str]) -> list[str]:
    """A line for each of the first commits. Only the tips and their ancestors count, since a pack may hold others."""
    found: dict[str, bytes] = {}
    content, read = b"", 0
    with suppress(Unreadable):
        for piece in PackReader(id_bytes).feed(beginning):  # Git puts commits first.
            if (read := read + len(piece.content) + 100) > PIECE_BYTES:
                break
            content += piece.content if piece.kind == COMMIT else b""
            if piece.is_last and content:
                whole = b"commit %d\0%s" % (len(content), content)
                found[hashlib.new("sha1" if id_bytes == 20 else "sha256", whole).hexdigest()], content = content, b""
    lines: list[str] = []
    wanted = list(tips)
    for commit_id in wanted:
        if (commit := found.pop(commit_id, None)) and len(lines) < MOST_COMMITS:
            head, _, message = commit.decode(errors="replace").partition("\n\n")
            wanted += [line.removeprefix("parent ") for line in head.split("\n") if line.startswith("parent ")]
            subject = message.partition("\n")[0][:LONGEST_SUBJECT].replace("\0", " ")
            lines.append(f"{commit_id[:12]} {subject}")
    return lines
