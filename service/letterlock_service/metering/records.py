"""Split an answer into its JSON objects: the events of a stream, or else the one that it is."""

import re
from collections.abc import Callable
from typing import Any

from letterlock_service.metering.outline import MOST_BYTES, Outline, parsed

DONE = "done"
"""The `type` that is given to the event which ends a stream of completions."""

_EVENT_END = re.compile(rb"\n\r?\n|\r\r")
_DATA = re.compile(rb"(?:^|(?<=[\r\n]))data:([^\r\n]*)")
_LONGEST_END = 3

Reader = Callable[[dict[str, Any], int], bool]
"""It gets an object, and its size if only its outline was kept. It says whether the event is to be passed on."""


class Records:
    def __init__(self, read: Reader, *, may_drop: bool) -> None:
        """With `may_drop`, an event is passed on once it is whole. Otherwise no byte waits."""
        self._read, self._may_drop = read, may_drop
        self.is_a_stream: bool | None = None
        self._pending = b""
        self._outline: Outline | None = None
        self._outlined = 0

    def feed(self, chunk: bytes) -> bytes:
        """Return what can be passed on."""
        if self.is_a_stream is None:
            if not (start := chunk.lstrip()[:1]):  # Some services send blank lines while the model thinks.
                return chunk
            self.is_a_stream = start != b"{"
        searched, content = max(0, len(self._pending) - _LONGEST_END), self._pending + chunk
        passed, at = [], 0
        for end in _EVENT_END.finditer(content, searched) if self.is_a_stream else ():
            passed.append(self._end(content[at : end.end()]))
            at = end.end()
        self._pending = content[at:]
        if self._outline or len(self._pending) > MOST_BYTES:
            piece, self._pending = self._pending[:-_LONGEST_END], self._pending[-_LONGEST_END:]
            self._add_to_outline(piece)
            passed.append(piece)
        return b"".join(passed) if self._is_holding else chunk

    def rest(self) -> bytes:
        """For when the answer has ended."""
        pending, self._pending = self._pending, b""
        passed = self._end(pending) if pending else b""
        return passed if self._is_holding else b""

    @property
    def _is_holding(self) -> bool:
        return self._may_drop and bool(self.is_a_stream)

    def _add_to_outline(self, piece: bytes) -> Outline:
        self._outline = self._outline or Outline()
        self._outline.feed(piece)
        self._outlined += len(piece)
        return self._outline

    def _end(self, record: bytes) -> bytes:
        if self._outline:
            self._read(self._add_to_outline(record).fields(), self._outlined)
            self._outline, self._outlined = None, 0
            return record
        text = b"\n".join(_DATA.findall(record)) if self.is_a_stream else record
        return record if self._read({"type": DONE} if text.strip() == b"[DONE]" else parsed(text), 0) else b""
