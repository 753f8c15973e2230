"""Keep a credential from being read a few bytes at a time.

The service is asked for more on both sides of a range. That is blanked, and then cut to what the agent asked for.
"""

import re
from dataclasses import dataclass

_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)")


@dataclass(frozen=True)
class Cut:
    skip: int
    length: int
    """0 if the range begins past the end."""
    content_range: str


@dataclass(frozen=True)
class Range:
    first: int | None
    last: int | None
    """Without `first`, it counts the bytes at the end."""

    @classmethod
    def of(cls, header: str) -> "Range | None":
        """None unless it is one range. A server may ignore any `Range`, and so does the hub."""
        if not (found := _RANGE.fullmatch(header)) or not any(found.groups()):
            return None
        first, last = (int(each) if each else None for each in found.groups())
        return None if first is not None and last is not None and last < first else cls(first, last)

    def widened(self, margin: int) -> str:
        first = "" if self.first is None else max(0, self.first - margin)
        return f"bytes={first}-{'' if self.last is None else self.last + margin}"

    def within(self, content_range: str) -> Cut | None:
        """None if the service's header cannot be read."""
        if not (found := _CONTENT_RANGE.fullmatch(content_range)):
            return None
        start, end, total = int(found[1]), int(found[2]), found[3]
        if self.first is None:
            first, last = max(start, end + 1 - (self.last or 0)), end
        else:
            first, last = max(start, self.first), end if self.last is None else min(end, self.last)
        if first > last:
            return Cut(0, 0, f"bytes */{total}")
        return Cut(first - start, last + 1 - first, f"bytes {first}-{last}/{total}")
