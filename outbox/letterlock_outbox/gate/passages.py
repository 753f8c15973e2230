"""Find a passage that someone wrote in private: in a note, a job, the instructions or another conversation.

Whoever wrote words first decides. If an agent sent them first, they are a standard answer, however many
customers quote them back. Words that the recipients have written or received are no secret from them, and nor are
those of a file that could be sent to them whole.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from letterlock_hub import ledger
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task
from letterlock_outbox.gate import index, sources
from letterlock_outbox.gate.audience import Audience
from letterlock_outbox.gate.fingerprints import PASSAGE, STRETCH, fingerprints
from letterlock_outbox.gate.ownership import Ownership

_OCCURRENCES = 4
_REACH = 2 * PASSAGE
_FREE, _PRIVATE, _OF_A_FILE, _OF_A_JOB = range(4)
_PRIVATE_RUN = re.compile(rb"(?<![^\x00])[^\x00]{%d,}+" % PASSAGE)


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    source_id: str | None
    """None for the instructions."""
    is_of_a_file: bool = False

    @property
    def may_be_standard(self) -> bool:
        """A note or a job may hold a text that is meant to go out, and a customer's file may be our own terms."""
        return self.is_of_a_file or (self.source_id or "").startswith(("nte_", "tsk_"))


@dataclass(frozen=True)
class Text:
    letters: str
    offsets: dict[int, list[int]]
    """Of its fingerprints."""

    @classmethod
    def of(cls, letters: str, key: bytes) -> "Text":
        offsets = defaultdict(list)
        for offset, fingerprint in fingerprints(letters, key):
            offsets[fingerprint].append(offset)
        return cls(letters, offsets)


class Search:
    """One action's search. It reads each source once."""

    def __init__(self, tx: Transaction, key: bytes, audience: Audience, owners: Ownership, instructions: Text) -> None:
        self._tx, self._key, self._audience, self._instructions = tx, key, audience, instructions
        self._owners = owners
        self._sources: dict[int, tuple[Text, int, str] | None] = {}

    def first_in(self, folded: str, free: list[str]) -> Passage | None:
        """The words of the `free` texts are no secret."""
        instructions = self._instructions
        if not (chosen := list(fingerprints(folded, self._key))):
            return None
        first_uses = index.look_up(self._tx, {fingerprint for _, fingerprint in chosen})
        seeds = defaultdict(list)
        for offset, fingerprint in chosen:
            if fingerprint in first_uses:
                seeds[first_uses[fingerprint]].append((offset, fingerprint))
        # The earliest writer marks last, and nobody is earlier than the instructions.
        writers: list[tuple[list[tuple[int, int]], Text, int, str | None]] = [
            (seeds[position], *source) for position in sorted(seeds, reverse=True) if (source := self._source(position))
        ]
        if writers and (own := self._audience.own_input).letters:
            self._audience.spend(len(own.letters))
            given = Text.of(own.letters, self._key)
            writers.append(([seed for seed in chosen if seed[1] in given.offsets], given, _FREE, own.worded_id))
            writers.sort(key=lambda writer: not own.came_before(writer[3] or "") and writer[3] != own.worded_id)
        writers.append(([seed for seed in chosen if seed[1] in instructions.offsets], instructions, _PRIVATE, None))
        marks = bytearray(len(folded))
        found: list[Passage] = []
        for own_seeds, text, mark, source_id in writers:
            for start, end in _shared(folded, own_seeds, text.letters, text.offsets):
                if mark == _FREE or end - start >= PASSAGE:
                    marks[start:end] = bytes([mark]) * (end - start)
                    found += [Passage(start, end, source_id)] * (mark != _FREE)
        if _PRIVATE_RUN.search(marks):
            self._audience.spend(sum(map(len, self._audience.known.words)))
            _clear(folded, marks, [*self._audience.known.words, *free], (_PRIVATE, _OF_A_FILE, _OF_A_JOB))
        if _OF_A_JOB in marks:
            _clear(folded, marks, self._audience.own_jobs, (_OF_A_JOB,))
        if (run := _PRIVATE_RUN.search(marks)) is None:
            return None
        source_id = next(each.source_id for each in reversed(found) if each.start <= run.start() < each.end)
        return Passage(run.start(), run.end(), source_id, is_of_a_file=marks[run.start()] == _OF_A_FILE)

    def _source(self, position: int) -> tuple[Text, int, str] | None:
        if position not in self._sources:
            self._sources[position] = None
            if (event := ledger.at(self._tx, position)) and (source := sources.of_event(self._tx, event)):
                self._audience.spend(len(source.letters))
                is_free = not source.is_private or self._audience.has_seen(source)
                is_free = is_free or (source.is_a_question and self._audience.is_asked)  # An agent's usual wording.
                is_free = is_free or bool((file := source.received_file) and self._owners.of_file(file, "") is None)
                kind = _OF_A_JOB if isinstance(source.row, Task) else _OF_A_FILE if source.file else _PRIVATE
                mark = _FREE if is_free else kind
                self._sources[position] = Text.of(source.letters, self._key), mark, source.row.id
        return self._sources[position]


def _clear(folded: str, marks: bytearray, known: Iterable[str], cleared: tuple[int, ...]) -> None:
    """Free each stretch of a private run that stands in a known text, if its marks are among those to be cleared."""
    stretches = defaultdict(list)
    for run in _PRIVATE_RUN.finditer(marks):
        for offset in range(run.start(), run.end() - STRETCH + 1):
            if marks[offset] in cleared and marks[offset + STRETCH - 1] in cleared:
                stretches[folded[offset : offset + STRETCH]].append(offset)
    for text in known:
        for start in range(len(text) - STRETCH + 1):
            for offset in stretches.pop(text[start : start + STRETCH], ()):
                marks[offset : offset + STRETCH] = bytes(STRETCH)


def _shared(
    text: str, seeds: list[tuple[int, int]], source: str, offsets: dict[int, list[int]]
) -> list[tuple[int, int]]:
    """Grow each seed into the span of `text` that equals the source. A seed within the last span is skipped."""
    spans: list[tuple[int, int]] = []
    for here, fingerprint in seeds:
        if spans and here + STRETCH <= spans[-1][1]:
            continue
        grown = [_grow(text, here, source, there) for there in offsets.get(fingerprint, [])[:_OCCURRENCES]]
        if grown:
            spans.append(max(grown, key=lambda span: span[1] - span[0]))
    return spans


def _grow(text: str, here: int, source: str, there: int) -> tuple[int, int]:
    """Only so far each way, which keeps repetitive text linear; the next seed carries on from there."""
    back = _agreeing(text[max(0, here - _REACH) : here][::-1], source[max(0, there - _REACH) : there][::-1])
    return here - back, here + _agreeing(text[here : here + _REACH], source[there : there + _REACH])


def _agreeing(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)
