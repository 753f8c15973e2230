"""The messages that the index has for a search, in its order. Segments are opened only as they are needed."""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Literal

from letterlock_hub.search import segments
from letterlock_hub.search.index import FORMAT, Index, Unfinished, bucket_number, mark_of, sql
from letterlock_hub.search.segments import EVERYONE, PLACES, Probe
from letterlock_hub.store import Transaction, packed

Key = Literal["id", "conversation_id"]
Place = tuple[str, str]
"""Where a message stands in a search's order: its value for the key, and its id."""

FIRST_WAVE = 2
NAMED_AT_ONCE = 1000


@dataclass(frozen=True)
class Sought:
    needles: list[str]
    key: Key
    forward: bool
    after: str | None = None
    """A value of the key."""
    since: float = 0

    def precedes(self, one: str, other: str) -> bool:
        return one < other if self.forward else one > other

    def is_beyond_the_cursor(self, value: str) -> bool:
        return self.after is None or self.precedes(self.after, value)


@dataclass(slots=True)
class _Segment:
    number: int
    start: str
    """None of its matches that are still to be named precedes this."""
    bits: int = EVERYONE
    is_open: bool = False


def find(hubs: Transaction, index: Index, sought: Sought) -> Generator[Place, None, None]:
    with index.beside(hubs) as tx:
        if ((mark := mark_of(tx)).built_through, mark.format) != (None, FORMAT):
            raise Unfinished
        found, waiting, wave = _recent(tx, sought), _segments(tx, sought), FIRST_WAVE
        probes = segments.probes(sought.needles)
        while found or waiting:
            waiting.sort(key=attrgetter("start"), reverse=not sought.forward)
            found.sort(reverse=sought.forward)
            while found and not (waiting and sought.precedes(waiting[0].start, found[-1][0])):
                if sought.is_beyond_the_cursor((place := found.pop())[0]):
                    yield place
            _open(tx, [each for each in waiting[:wave] if not each.is_open], probes)
            found += _named(tx, [each for each in waiting[:wave] if each.bits], sought)
            waiting, wave = [each for each in waiting if each.bits], min(4 * wave, PLACES)


def _recent(tx: Transaction, sought: Sought) -> list[Place]:
    needles = {f"n{number}": needle for number, needle in enumerate(sought.needles)}
    has_all = " AND ".join(f"{{find}}(tokens, :{name}) > 0" for name in needles)
    select = f"SELECT {sought.key}, id FROM {{_}}recent WHERE at >= :since AND {has_all}"
    return tx.tuples(sql(tx, select), since=float(sought.since), **needles)


def _segments(tx: Transaction, sought: Sought) -> list[_Segment]:
    start, end = (f"{each}_{sought.key}" for each in ("least", "greatest")[:: 1 if sought.forward else -1])
    select = f"SELECT number, {start}, {end} FROM {{_}}segments WHERE latest >= :since"
    rows = tx.tuples(sql(tx, select), since=float(sought.since))
    return [_Segment(number, first) for number, first, last in rows if sought.is_beyond_the_cursor(last)]


def _open(tx: Transaction, wave: list[_Segment], probes: list[Probe]) -> None:
    select = sql(tx, "SELECT number, stored FROM {_}buckets WHERE number {among_numbers}")
    for bucket, read in probes:
        if not (left := {bucket_number(bucket, each.number): each for each in wave if each.bits}):
            return
        stored = dict(tx.tuples(select, set=packed(left)))
        for number, each in left.items():
            each.bits &= read(stored.get(number, b""))
            each.is_open = True


def _named(tx: Transaction, wave: list[_Segment], sought: Sought) -> list[Place]:
    """A segment is in the order of conversations, so by that key its first few matches will do for now."""
    most = PLACES if sought.key == "id" else max(1, NAMED_AT_ONCE // max(1, len(wave)))
    numbers: dict[int, _Segment] = {}
    for each in wave:
        for place in islice(segments.places(each.bits, sought.forward), most):
            numbers[each.number * PLACES + place] = each
            each.bits ^= 1 << place
        if len(numbers) >= NAMED_AT_ONCE:
            break
    select = f"SELECT number, {sought.key}, id FROM {{_}}entries WHERE number {{among_numbers}}"
    rows = tx.tuples(sql(tx, select), set=packed(numbers)) if numbers else []
    for number, value, _ in sorted(rows, reverse=not sought.forward):
        numbers[number].start = value
    return [row[1:] for row in rows]
