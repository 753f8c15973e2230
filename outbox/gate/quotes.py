"""Find what an agent's reply repeats that is private: notes, jobs, its instructions, its thoughts and other people."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from hub.store import Transaction
from outbox.gate import cues, remarks, sources
from outbox.gate.audience import Audience
from outbox.gate.details import Detail
from outbox.gate.findings import Quote
from outbox.gate.folding import letters, original_span, visible
from outbox.gate.ownership import Ownership
from outbox.gate.passages import Search, Text
from outbox.gate.pieces import Piece
from outbox.gate.readings import Reading
from outbox.states import Action

MOST_SENTENCES = 500
_QUOTABLE = re.compile(r"<quotable>.*?</quotable>", re.DOTALL | re.IGNORECASE)
_INSTRUCTIONS = ("words from the agent's instructions that are not marked <quotable>", "quotes_instructions")


class Quotes:
    def __init__(self, tx: Transaction, key: bytes, action: Action, mailbox: str, instructions: str) -> None:
        self._audience = Audience(tx, action)
        self._instructions, self._directions, self._quotable = _parted(instructions, key)
        self._search = Search(tx, key, self._audience)
        self._ownership = Ownership(tx, key, self._audience, mailbox, f"{self._instructions.letters} {self._quotable}")

    def first_in(self, piece: Piece, surface: list[Reading], decoded: list[Reading]) -> Quote | None:
        return next(filter(None, self._all_in(piece, surface, decoded)), None)

    def of_file(self, digest: str, filename: str) -> Quote | None:
        return self._ownership.of_file(digest, filename)

    def _all_in(self, piece: Piece, surface: list[Reading], decoded: list[Reading]) -> Iterator[Quote | None]:
        distinct: dict[str, Reading] = {}
        for reading in (*surface, *decoded):
            distinct.setdefault(letters(reading.text), reading)
        for folded, reading in distinct.items():
            yield self._passage(folded, reading.text)
            yield self._sentence(folded, reading.text)
            if reading in surface:
                yield self._ownership.first_in(reading.text)
        for cue in cues.in_text(visible(piece.text), is_file=piece.is_file):
            # Someone who asks for JSON wants a record.
            if not self._audience.knows(letters(cue.line), *["json"] * cue.is_data):
                yield Quote(cue.line, cue.what, cue.rule)

    def _passage(self, folded: str, text: str) -> Quote | None:
        if (passage := self._search.first_in(folded, self._instructions, self._quotable)) is None:
            return None
        words = _original(text, passage.start, passage.end)
        return Quote.of(words, "a passage", passage.source_id) if passage.source_id else Quote(words, *_INSTRUCTIONS)

    def _sentence(self, folded: str, text: str) -> Quote | None:
        """Of this conversation's notes and of the instructions, wherever in a sentence of the reply it stands."""
        for sentence, note_id in (*self._noted, *((each, None) for each in self._directions)):
            if (start := folded.find(sentence.key)) < 0 or sentence.key in self._quotable:
                continue
            words = _original(text, start, start + len(sentence.key))
            if self._audience.knows(sentence.key):
                continue
            if note_id is None:
                return Quote(words, *_INSTRUCTIONS)
            if not self._ownership.is_standard(sentence):
                return Quote.of(words, "a sentence", note_id)
        return None

    @cached_property
    def _noted(self) -> list[tuple[Detail, str | None]]:
        noted = self._audience.notes
        found = ((each, note.id) for note in noted for each in sources.sentences_of(note, visible(note.text)))
        return list(islice(found, MOST_SENTENCES))


@lru_cache(maxsize=8)
def _parted(instructions: str, key: bytes) -> tuple[Text, list[Detail], str]:
    """The private part, its sentences that address the agent, and the letters of the quotable part."""
    private = _QUOTABLE.sub("\n", instructions)
    quotable = " ".join(map(letters, _QUOTABLE.findall(instructions)))
    return Text.of(letters(private), key), list(islice(remarks.directions(private), MOST_SENTENCES)), quotable


def _original(text: str, start: int, end: int) -> str:
    return text[slice(*original_span(text, start, end))]
