"""Find a passage that someone wrote in private: in a note, a job, the instructions or another conversation.

Whoever wrote words first decides. If an agent sent them first, they are a standard answer, however many
customers quote them back. Words that the recipients have written or received are no secret from them, and nor are
those of a file that could be sent to them whole.
"""

import re
from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from letterlock_hub import ledger
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task
from letterlock_outbox.gate import fingerprints, index, sources, writers
from letterlock_outbox.gate.audience import Audience
from letterlock_outbox.gate.excerpts import Span
from letterlock_outbox.gate.fingerprints import PASSAGE, STRETCH
from letterlock_outbox.gate.ownership import Ownership

_OCCURRENCES = 4
_MOST_SEARCHES = 256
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
    offsets: dict[str, list[int]]
    """Of the stretches by which it can be found."""

    @classmethod
    def of(cls, letters: str, more: Iterable[int] = ()) -> "Text":
        offsets = defaultdict(list)
        for offset in sorted({*fingerprints.sought(letters), *more}):
            offsets[letters[offset : offset + STRETCH]].append(offset)
        return cls(letters, offsets)


class _Writer(NamedTuple):
    spans: list[Span]
    """What the reply shares with their text."""
    mark: int
    source_id: str | None


class Search:
    """One action's search. It reads each source once."""

    def __init__(
        self, tx: Transaction, key: bytes, workspace_id: str, audience: Audience, owners: Ownership, instructions: Text
    ) -> None:
        self._tx, self._key, self._audience, self._instructions = tx, key, audience, instructions
        self._workspace_id, self._owners = workspace_id, owners
        self._sources: dict[int, tuple[Text | None, int, str] | None] = {}
        self._is_in_doubt = False

    def first_in(self, folded: str, free: list[str]) -> Passage | None:
        """The words of the `free` texts are no secret."""
        passage = self._first_in(folded, free)
        if passage and self._cursor.position and not self._asks_older_index:
            self._is_in_doubt = True  # That index alone knows a standard answer that was erased before this one had it.
            return self._first_in(folded, free)
        return passage

    def _first_in(self, folded: str, free: list[str]) -> Passage | None:
        if not (sought := fingerprints.sought(folded)):
            return None
        # The earliest writer marks last, and nobody is earlier than the instructions.
        marking = self._writers(folded, sought)[::-1]
        if marking and (own := self._audience.own_input).letters:
            self._audience.spend(len(own.letters))
            marking.append(_Writer(_shared(folded, sought, Text.of(own.letters)), _FREE, own.worded_id))
            marking.sort(key=lambda each: not own.came_before(each.source_id or "") and each.source_id != own.worded_id)
        if self._instructions.letters:
            marking.append(_Writer(_shared(folded, sought, self._instructions), _PRIVATE, None))
        marks = bytearray(len(folded))
        found: list[Passage] = []
        for spans, mark, source_id in marking:
            for start, end in _counting(spans, mark):
                marks[start:end] = bytes([mark]) * (end - start)
                found += [Passage(start, end, source_id)] * (mark != _FREE)
        if not found:
            return None
        if _PRIVATE_RUN.search(marks):
            self._audience.spend(sum(map(len, self._audience.known.words)))
            _clear(folded, marks, [*self._audience.known.words, *free], (_PRIVATE, _OF_A_FILE, _OF_A_JOB))
        if _OF_A_JOB in marks:
            _clear(folded, marks, self._audience.own_jobs, (_OF_A_JOB,))
        if (run := _PRIVATE_RUN.search(marks)) is None:
            return None
        source_id = next(each.source_id for each in reversed(found) if each.start <= run.start() < each.end)
        return Passage(run.start(), run.end(), source_id, is_of_a_file=marks[run.start()] == _OF_A_FILE)

    def _writers(self, folded: str, sought: list[int]) -> list[_Writer]:
        """Earliest first. Whoever only repeats an earlier one's words, as in a quotation, is not read."""
        found, taken = list[_Writer](), bytearray(len(folded))
        for position, seeds in sorted(self._seeds(folded, sought).items()):
            if all(0 not in taken[each : each + STRETCH] for each in seeds) or not (source := self._source(position)):
                continue
            text, mark, source_id = source
            spans = _shared(folded, sorted(seeds), text) if text else [(each, each + STRETCH) for each in seeds]
            found.append(_Writer(spans, mark, source_id))
            for start, end in _counting(spans, mark):
                taken[start:end] = b"\1" * (end - start)
        return found

    def _seeds(self, folded: str, sought: list[int]) -> dict[int, list[int]]:
        """The offsets of the known stretches, by the position of the event that first brought them."""
        asked = [(writers.CURRENT, dict(zip(sought, fingerprints.of(folded, sought, self._key), strict=True)))]
        if older := self._in_older_index(folded):
            asked.append((writers.OLDER, older))
        seeds = defaultdict(list)
        for table, chosen in asked:
            known = table.look_up(self._tx, set(chosen.values()))
            for offset, fingerprint in chosen.items() if known else ():
                if fingerprint in known:
                    seeds[known[fingerprint]].append(offset)
        return seeds

    def _in_older_index(self, folded: str) -> dict[int, int]:
        return fingerprints.of_older_index(folded, self._key) if self._asks_older_index else {}

    @property
    def _asks_older_index(self) -> bool:
        return self._is_in_doubt or self._cursor.has_backlog

    @cached_property
    def _cursor(self) -> index.IndexCursor:
        return index.cursor_of(self._tx, self._workspace_id)

    def _source(self, position: int) -> tuple[Text | None, int, str] | None:
        if position not in self._sources:
            event = ledger.at(self._tx, position)
            self._sources[position] = self._of_event(event) if event else None
        return self._sources[position]

    def _of_event(self, event: ledger.Event) -> tuple[Text | None, int, str] | None:
        if (source := sources.of_event(self._tx, event)) is None:
            # Of what an agent sent, an erasure leaves the fingerprints. Their stretches stay a standard answer's.
            return (None, _FREE, event.subject_id) if event.type in writers.OF_WHAT_WAS_SENT else None
        self._audience.spend(len(source.letters))
        is_free = not source.is_private or self._audience.has_seen(source)
        is_free = is_free or (source.is_a_question and self._audience.is_asked)  # An agent's usual wording.
        is_free = is_free or bool((file := source.received_file) and self._owners.of_file(file, "") is None)
        kind = _OF_A_JOB if isinstance(source.row, Task) else _OF_A_FILE if source.file else _PRIVATE
        return Text.of(source.letters, self._in_older_index(source.letters)), _FREE if is_free else kind, source.row.id


def _counting(spans: list[Span], mark: int) -> list[Span]:
    return [(start, end) for start, end in spans if mark == _FREE or end - start >= PASSAGE]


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


def _shared(text: str, seeds: list[int], source: Text) -> list[Span]:
    """Grow each seed into the span of `text` that equals the source. A seed within the last span is skipped."""
    spans: list[Span] = []
    for here in seeds:
        if spans and here + STRETCH <= spans[-1][1]:
            continue
        if places := source.offsets.get(text[here : here + STRETCH]):
            grown = (_grow(text, here, source.letters, there) for there in places[:_OCCURRENCES])
            spans.append(max(grown, key=lambda span: span[1] - span[0]))
    return [*spans, *_at_other_places(text, seeds, source, spans)]


def _at_other_places(text: str, seeds: list[int], source: Text, spans: list[Span]) -> Iterator[Span]:
    """A stretch that recurs, as in a table, may have been grown at the wrong place. Search for its passages whole."""
    if not (short := [(start, end) for start, end in spans if end - start < PASSAGE]):
        return
    reached = 0
    for start in islice(_passages_around(text, seeds, source, short), _MOST_SEARCHES):
        if start + PASSAGE > reached and (there := source.letters.find(text[start : start + PASSAGE])) >= 0:
            yield (span := _grow(text, start, source.letters, there))
            reached = span[1]


def _passages_around(text: str, seeds: list[int], source: Text, spans: list[Span]) -> Iterator[int]:
    """Where each begins that has a recurring seed of these spans."""
    untried = 0
    for start, end in spans:
        for here in seeds[bisect_left(seeds, start) : bisect(seeds, end - STRETCH)]:
            if len(source.offsets.get(text[here : here + STRETCH], ())) > 1:
                yield from range(max(untried, here + STRETCH - PASSAGE), min(here, len(text) - PASSAGE) + 1)
                untried = max(untried, here + 1)


def _grow(text: str, here: int, source: str, there: int) -> Span:
    """Only so far each way, which keeps repetitive text linear; the next seed carries on from there."""
    back = _agreeing(text[max(0, here - _REACH) : here][::-1], source[max(0, there - _REACH) : there][::-1])
    return here - back, here + _agreeing(text[here : here + _REACH], source[there : there + _REACH])


def _agreeing(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    if one[:shorter] == other[:shorter]:
        return shorter
    return next(index for index in range(shorter) if one[index] != other[index])
