"""Read the outer fields of a JSON object of any size, a piece at a time, in bounded memory."""

import re
from typing import Any

from pydantic_core import from_json

DEEPEST = 4
LONGEST_STRING = 300
MOST_BYTES = 64 * 1024

_MARK = re.compile(rb'["\[\]{}]')
_IN_A_STRING = re.compile(rb'[^"\\]*+(?:\\.[^"\\]*+)*+', re.DOTALL)
_PLAIN = rb'[^"\[\]{}]++|"%b"' % _IN_A_STRING.pattern
_WITHIN = rb"(?:%b|[\[{]%b[\]}])*+"
# Values that are whole, and nested at most two deep. Skipping them in one step is some twenty times as fast.
_WHOLE = re.compile(_WITHIN % (_PLAIN, _WITHIN % (_PLAIN, rb"(?:%b)*+" % _PLAIN)), re.DOTALL)


def parsed(text: bytes | bytearray) -> dict[str, Any]:
    """Empty unless it is a JSON object."""
    try:
        found = from_json(text)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


class Outline:
    """Keeps the object without its arrays, its long strings and what is deep within. Text around it is ignored."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._depth = 0
        self._dropped_from: int | None = None
        """The depth of the array or object that is being left out."""
        self._string: bytes | None = None
        """The beginning of the string that is being read."""
        self._unread = b""

    def fields(self) -> dict[str, Any]:
        return parsed(self._kept)

    def feed(self, chunk: bytes) -> None:
        chunk, self._unread, at = self._unread + chunk, b"", 0
        while at < len(chunk):
            if self._string is not None:
                at = self._read_string(chunk, at, self._string)
            elif self._dropped_from is not None and (whole := _WHOLE.match(chunk, at)) and whole.end() > at:
                at = whole.end()
            elif mark := _MARK.search(chunk, at):
                self._keep(chunk[at : mark.start()])
                self._read_mark(mark[0])
                at = mark.end()
            else:
                self._keep(chunk[at:])
                return

    def _read_string(self, chunk: bytes, at: int, so_far: bytes) -> int:
        found = _IN_A_STRING.match(chunk, at)
        end = found.end() if found else at
        self._string = text = (so_far + chunk[at : min(end, at + LONGEST_STRING)])[:LONGEST_STRING]
        if chunk[end : end + 1] == b'"':
            self._string = None
            self._keep(b'"%b"' % text if len(text) < LONGEST_STRING else b'""')
        else:
            self._unread = chunk[end:]  # A backslash, whose character is still to come.
        return end + 1

    def _read_mark(self, mark: bytes) -> None:
        if mark == b'"':
            self._string = b""
        elif mark in b"[{":
            self._depth += 1
            if self._dropped_from is None and (mark == b"[" or self._depth > DEEPEST):
                self._keep(b"null")
                self._dropped_from = self._depth
            self._keep(mark)
        else:
            self._keep(mark)
            if self._dropped_from == self._depth:
                self._dropped_from = None
            self._depth -= 1

    def _keep(self, text: bytes) -> None:
        if self._depth > 0 and self._dropped_from is None and len(self._kept) < MOST_BYTES:
            self._kept += text
