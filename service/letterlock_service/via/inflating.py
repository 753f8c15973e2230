"""Undo a body's `Content-Encoding` a piece at a time, since a small piece can stand for a very large one."""

import zlib
from collections.abc import Iterator

PIECE_BYTES = 256 * 1024


class Unreadable(Exception):
    """The body is damaged, or in an encoding other than gzip and deflate."""


def is_encoded(encoding: str) -> bool:
    return encoding.strip().lower() not in ("", "identity")


class Inflater:
    def __init__(self, encoding: str) -> None:
        if encoding.strip().lower() not in ("gzip", "x-gzip", "deflate"):
            raise Unreadable
        self._stream = _new_stream()
        self._has_begun = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        is_full = False
        while chunk or is_full:
            self._has_begun = True
            if self._stream.eof:  # One gzip member may follow another.
                self._stream = _new_stream()
            try:
                piece = self._stream.decompress(chunk, PIECE_BYTES)
            except zlib.error:
                raise Unreadable from None
            chunk = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            is_full = len(piece) == PIECE_BYTES and not self._stream.eof
            if piece:
                yield piece

    def end(self) -> None:
        if self._has_begun and not self._stream.eof:
            raise Unreadable


def _new_stream() -> "zlib._Decompress":
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # It tells gzip from deflate by the header.
