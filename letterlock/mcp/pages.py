"""Fence outside text, and cut it to what suits a model's context. Whatever is left out, the page says how to read."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from letterlock_client import fences, previews
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim, Message
from letterlock_client.viewpoint import Viewpoint

PAGE_CHARACTERS = 20_000
FENCE_CHARACTERS = 250
"""What a piece's two lines may take."""
READING_TOOL = "read_attachment"


class Piece(NamedTuple):
    label: str
    """Ours. It stands outside the fence."""
    text: str


def of_files(claim: Claim, message: Message) -> list[Piece]:
    found = previews.of(claim, message, READING_TOOL)
    return [Piece(file.label, file.text) for file in found if file.text]


def remarks_on_files(claim: Claim, messages: Iterable[Message]) -> str:
    found = (file.remark for message in messages for file in previews.of(claim, message, READING_TOOL))
    return "\n".join(filter(None, found))


def of_message(message: Message, view: Viewpoint, *, role: str = "") -> Piece:
    text = fences.text_of(message, view, whole=False)
    has_quotes = message.text.strip() != message.fresh_text.strip()
    rest = f"; without its quoted text, which {_whole(message)} shows" if has_quotes else ""
    return Piece(f"{role}{fences.label_of(message, view)}{rest}", text)


class Page:
    """One result, under one fence."""

    def __init__(self, *opening: str) -> None:
        self._fence = fences.Fence()
        self._opening, self._rest, self._closing = opening, list[str](), list[str]()
        self._has_data = False
        self.room = PAGE_CHARACTERS
        self.image: dict[str, str] | None = None
        self.traceparent: str | None = None
        """For the host. A model has no use for it."""

    def say(self, words: str) -> None:
        self._rest.append(words)

    def show(self, piece: Piece) -> None:
        self._has_data = True
        self.room -= len(piece.text) + FENCE_CHARACTERS
        self.say(self._fence.around(piece.text, piece.label))

    def excerpt(self, message: Message, view: Viewpoint, most: int, *, role: str = "") -> None:
        label, text = of_message(message, view, role=role)
        self.show(Piece(label, text[:most]))
        if len(text) > most:
            self.say(f"That message is cut short. To read all of it, call {_whole(message)}.")

    def files(self, claim: Claim, message: Message, most: int) -> None:
        """As much of their texts as `most` characters allow."""
        for label, text in of_files(claim, message):
            if shown := text[: max(0, most)]:
                self.show(Piece(label, shown))
            if (most := most - len(text)) < 0:
                self.say(f"The {label}, is not all shown. To read it, call {READING_TOOL}.")
        self.say(remarks_on_files(claim, [message]))

    def stretch(self, pieces: Iterable[Piece], offset: int, call: str) -> None:
        """Show what fits of the pieces, from `offset` characters into their texts."""
        pieces = list(pieces)
        total, start = sum(len(piece.text) for piece in pieces), 0
        if offset and offset >= total:
            raise ApiError("invalid_request", f"`offset` is past the end, which is at {total}.")
        for label, text in pieces:
            skipped, start = max(0, offset - start), start + len(text)
            if skipped and skipped >= len(text):
                continue
            if shown := text[skipped : skipped + max(0, self.room - FENCE_CHARACTERS)]:
                self.show(Piece(f"{label}, continued" if skipped else label, shown))
            if (unread := len(text) - skipped - len(shown)) > 0:
                self.say_unread(total, start - unread, call)
                return

    def say_unread(self, total: int, at: int, call: str) -> None:
        self.say(f"{total - at} characters are not shown yet. To read on, call {call} with offset={at}.")

    def ending(self, *closing: str) -> Self:
        """These words stay last, whatever is added after them."""
        self._closing += closing
        return self

    def result(self, *, is_error: bool) -> dict[str, Any]:
        """In the JSON of MCP."""
        warning = self._fence.warning if self._has_data else ""
        text = "\n\n".join(filter(None, [*self._opening, warning, *self._rest, *self._closing]))
        return {
            "content": [{"type": "text", "text": text}, *([self.image] if self.image else [])],
            "isError": is_error,
            "_meta": {"traceparent": self.traceparent} if self.traceparent else None,
        }


def _whole(message: Message) -> str:
    return f'read_conversation with message="{message.id}"'
