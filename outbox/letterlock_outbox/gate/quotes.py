"""Find what an agent's reply repeats that is private: notes, jobs, its instructions, its thoughts and other people."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Final

from letterlock_hub.people import facts
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.notes import Note
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate import codes, cues, remarks, remembered, sources
from letterlock_outbox.gate.audience import Audience
from letterlock_outbox.gate.details import Detail
from letterlock_outbox.gate.findings import Quote
from letterlock_outbox.gate.folding import letters, original_span, visible
from letterlock_outbox.gate.ownership import Ownership
from letterlock_outbox.gate.passages import Search, Text
from letterlock_outbox.gate.pieces import Piece
from letterlock_outbox.gate.readings import Reading

MOST_SENTENCES = 500
_TO_THE_READER = re.compile(r"\byour?\b", re.IGNORECASE)
_SHORTEST_EMBEDDED = 24
_QUOTABLE = re.compile(r"<quotable>.*?</quotable>", re.DOTALL | re.IGNORECASE)
_INSTRUCTIONS: Final = ("words from the agent's instructions that are not marked <quotable>", "quotes_instructions")


@dataclass(frozen=True)
class _Instructions:
    private: Text
    guarded: list[Detail]
    """The sentences and codes of the private part."""
    quotable: str


class Quotes:
    def __init__(self, tx: Transaction, key: bytes, action: Action, mailbox: str, instructions: str) -> None:
        self._tx, self._workspace_id = tx, action.workspace_id
        self._audience = Audience(tx, action)
        self._told = told = _parted(instructions)
        self._quotable = " ".join([told.quotable, letters(action.display_name), letters(action.signature)])
        self.ownership = Ownership(tx, key, self._audience, mailbox, f"{told.private.letters} {self._quotable}")
        self._search = Search(tx, key, action.workspace_id, self._audience, self.ownership, told.private)

    def first_in(self, piece: Piece, surface: list[Reading], decoded: list[Reading]) -> Quote | None:
        return next(filter(None, self._all_in(piece, surface, decoded)), None)

    def _all_in(self, piece: Piece, surface: list[Reading], decoded: list[Reading]) -> Iterator[Quote | None]:
        distinct: dict[str, Reading] = {}
        for reading in (*surface, *decoded):
            distinct.setdefault(letters(reading.text), reading)
        for folded, reading in distinct.items():
            yield self._passage(folded, reading.text)
            yield from self._remarks(folded, reading.text)
            if reading in surface:
                yield self.ownership.first_in(reading.text)
        for reading in distinct.values() if self._has_facts else ():
            yield remembered.first_in(self._tx, self._workspace_id, reading.text, self._audience, self.ownership)
        for cue in cues.in_text(visible(piece.text), is_file=piece.is_file):
            if not (self._audience.knows(letters(cue.line)) or (cue.is_data and self._audience.known.speaks_of_json)):
                yield Quote(cue.line, cue.what, cue.rule)

    def _passage(self, folded: str, text: str) -> Quote | None:
        passage = self._search.first_in(folded, [self._quotable])
        if passage and passage.may_be_standard:
            passage = self._search.first_in(folded, [self._quotable, self.ownership.standard_words(text)])
        if passage is None:
            return None
        words = _original(text, passage.start, passage.end)
        return Quote.of(words, "a passage", passage.source_id) if passage.source_id else Quote(words, *_INSTRUCTIONS)

    def _remarks(self, folded: str, text: str) -> Iterator[Quote]:
        """The sentences and codes of this conversation's notes and of the instructions, wherever they stand."""
        for remark, note in (*self._noted, *((each, None) for each in self._told.guarded)):
            if (start := folded.find(remark.key)) < 0 or remark.key in self._quotable:
                continue
            if (remark.kind == "code" and not codes.stands_in(remark, text)) or self._audience.knows(remark.key):
                continue
            words = _original(text, start, start + len(remark.key))
            if note is None:
                yield Quote(words, *_INSTRUCTIONS)
                continue
            if self._audience.own_input.frees(remark.key, [note.id]):
                continue
            around = [each for each in remarks.clauses(text) if remark.kind == "sentence" and remark.key in each.key]
            if not (_is_a_report(remark, note, around) or self.ownership.is_free([remark, *around])):
                yield Quote.of(words, f"a {remark.kind}", note.id)

    @cached_property
    def _has_facts(self) -> bool:
        return facts.exist_in(self._tx, self._workspace_id)

    @cached_property
    def _noted(self) -> list[tuple[Detail, Note | None]]:
        found = ((each, note) for note in self._audience.notes for each in sources.guarded(note, visible(note.text)))
        return list(islice(found, MOST_SENTENCES))


def _is_a_report(sentence: Detail, note: Note, around: list[Detail]) -> bool:
    """An agent notes "Refund issued", and then says so within a sentence of its own."""
    if not around or sources.is_by_a_person(note) or remarks.sounds_internal(sentence.words):
        return False
    if any(letters(part) == sentence.key for each in around for part in each.words.split(",")):
        return False
    is_short = len(sentence.key) < _SHORTEST_EMBEDDED
    return is_short or all(_TO_THE_READER.search(each.words) for each in around)


@lru_cache(maxsize=8)
def _parted(instructions: str) -> _Instructions:
    private = _QUOTABLE.sub("\n", instructions)
    guarded = [*codes.named(private, secret_only=True), *remarks.directions(private)][:MOST_SENTENCES]
    return _Instructions(Text.of(letters(private)), guarded, " ".join(map(letters, _QUOTABLE.findall(instructions))))


def _original(text: str, start: int, end: int) -> str:
    return text[slice(*original_span(text, start, end))]
