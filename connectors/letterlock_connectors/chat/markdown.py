"""Render Markdown for a provider, in pieces that each fit one of its messages.

The text is cut before it is written in the provider's notation, so every piece opens and closes its own formatting
and no cut falls inside an escape.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

from letterlock_connectors.chat.runs import Run, utf16_length
from letterlock_connectors.chat.split import stretches

MAX_ENTITIES = 100
"""Telegram ignores any beyond these."""


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    entities: tuple[dict[str, Any], ...] = ()
    """For a provider that takes its formatting apart from its text."""


class Dialect(Hashable, Protocol):
    limit: int
    """In UTF-16 units, unless the dialect has a method `length(text)` that counts otherwise."""

    def render(self, runs: list[Run]) -> Piece:
        """Write all of the runs, however long the result."""

    def as_shown(self, piece: Piece) -> str:
        """Return the words that a reader sees."""


def pieces(text: str, dialect: Dialect, *, literal: bool = False) -> list[Piece]:
    """Return none for a text that is blank."""
    from letterlock_connectors.chat.parse import parse, parse_literal  # A kind is imported without the parser.

    document = parse_literal(text) if literal else parse(text)
    length = getattr(dialect, "length", utf16_length)

    def fits(start: int, end: int) -> bool:
        piece = dialect.render(document.between(start, end))
        return length(piece.text) <= dialect.limit and len(piece.entities) <= MAX_ENTITIES

    return [dialect.render(document.between(start, end)) for start, end in stretches(document.text, fits)]
