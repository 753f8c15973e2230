"""The search index, in plain tables of either database. It is disposable, so no migration or ingest touches it.

A message first waits in `recent`, which each search reads whole. When that is full, it becomes a segment: rows in
`buckets`, one in `segments`, and one in `entries` for each message. A message that changes goes back to `recent`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import cache
from typing import Literal, NamedTuple, TypeVar

import sqlalchemy as sa

from letterlock_hub.search import segments
from letterlock_hub.search.segments import PLACES
from letterlock_hub.store import Statement, Transaction, packed

FORMAT = 3
"""Raise it when `words.py`, `segments.py` or the tables change. Each hub then builds its index anew."""
MOST_RECENT = PLACES
MOST_RECENT_CHARACTERS = 2_000_000

Result = TypeVar("Result")


class Damaged(Exception):
    def __init__(self, reason: Literal["missing", "unreadable", "incomplete", "outdated"]) -> None:
        super().__init__(reason)
        self.reason = reason


class Older(Exception):
    """An earlier release built it, in another form."""


class Unfinished(Exception):
    """Another node has just begun to rebuild it."""


class Entry(NamedTuple):
    id: str
    conversation_id: str
    at: float
    tokens: str | None
    """None for a message that has been erased."""


@dataclass(frozen=True)
class Mark:
    """How far an index has come."""

    position: int
    """In the ledger."""
    link: str | None
    """Of the event at that position, which tells this ledger from a restored or another one."""
    built_through: str | None
    """While it is being built: the last of the stored messages that it holds."""
    format: int = FORMAT


_SPELLINGS = {
    "sqlite": {
        "_": "",
        "id": "text",
        "key": "integer PRIMARY KEY",
        "bytes": "blob",
        "as_it_is": "",
        "among_texts": "IN (SELECT value FROM json_each(:set))",
        "among_numbers": "IN (SELECT value FROM json_each(:set))",
        "find": "instr",
    },
    "postgresql": {
        "_": "search_",
        "id": 'text COLLATE "C"',
        "key": "bigint PRIMARY KEY",
        "bytes": "bytea",
        "as_it_is": "WITH (toast_tuple_target = 8160)",  # Compressing would cost more than all else.
        "among_texts": "= ANY(ARRAY(SELECT json_array_elements_text(CAST(:set AS json))))",
        "among_numbers": "= ANY(CAST(translate(:set, '[]', '{}') AS bigint[]))",
        "find": "strpos",
    },
}
TABLES = {
    "mark": "(position bigint, link text, built_through text, format int, entries bigint)",
    "recent": "(id {id} PRIMARY KEY, conversation_id {id}, at float8, size int, tokens text) {as_it_is}",
    "entries": "(number {key}, id {id} UNIQUE, conversation_id {id})",
    "segments": "(number {key}, size bigint, is_stale boolean, latest float8,"
    " least_id text, greatest_id text, least_conversation_id text, greatest_conversation_id text)",
    "buckets": "(number {key}, stored {bytes}) {as_it_is}",
}
# Each table has a row that stands for no message. An index that lacks one has lost its contents.
_CANARIES = {"recent": "id = ''", "entries": "number = 0", "segments": "number = 0", "buckets": "number = 0"}


def sql(tx: Transaction, text: str) -> Statement:
    """`{_}` begins a table's name, and the other `_SPELLINGS` stand for what the databases write differently."""
    return _spelled(tx.database, text)


@cache
def _spelled(database: str, text: str) -> Statement:
    return Statement(sa.text(text.format_map(_SPELLINGS[database])))


def bucket_number(bucket: int, segment: int) -> int:
    """The same bucket of all segments lies together, since a search reads those."""
    return bucket << 32 | segment


class Index(ABC):
    """Each call blocks, and raises `Damaged` for any fault of the index itself."""

    @abstractmethod
    def beside(self, tx: Transaction) -> AbstractContextManager[Transaction]:
        """For reading the index during a transaction of the hub's."""

    @abstractmethod
    def _read(self, work: Callable[[Transaction], Result]) -> Result: ...

    @abstractmethod
    def _write(self, work: Callable[[Transaction], Result], *, afresh: bool = False) -> Result:
        """`afresh` first throws away whatever is there."""

    @abstractmethod
    def compact(self) -> bool:
        """Leave nothing that was deleted in the hub's own files. Return False if a reader still needs some of that."""

    def mark(self) -> Mark:
        return self._read(mark_of)

    def begin(self, mark: Mark) -> None:
        """Start empty."""
        self._write(lambda tx: _create(tx, mark), afresh=True)

    def add(self, entries: list[Entry], was: Mark, mark: Mark) -> bool:
        """Store, replace or remove entries. Return False instead if the mark is no longer where it `was`."""

        def write(tx: Transaction) -> bool:
            if is_there := mark_of(tx) == was:
                added = _put(tx, {entry.id: entry for entry in entries}) if entries else 0
                move = "position = :position, link = :link, built_through = :built_through, entries = entries + :added"
                tx.changed(sql(tx, f"UPDATE {{_}}mark SET {move}"), **asdict(mark), added=added)
            return is_there

        return self._write(write)

    def purge(self) -> bool:
        """Take the words of changed and erased messages out of one segment. Return whether one needed that."""
        return self._write(_purge)

    def audit(self) -> None:
        """Read all of it, for damage that no search has met."""
        self._read(_audit)


def mark_of(tx: Transaction) -> Mark:
    rows = tx.tuples(sql(tx, "SELECT position, link, built_through, format FROM {_}mark"))
    if len(rows) != 1:
        raise Damaged("incomplete")
    found = " AND ".join(f"EXISTS (SELECT 1 FROM {{_}}{table} WHERE {where})" for table, where in _CANARIES.items())
    if (mark := Mark(*rows[0])).format == FORMAT and not tx.scalar(sql(tx, f"SELECT {found}")):
        raise Damaged("incomplete")
    return mark


def _create(tx: Transaction, mark: Mark) -> None:
    for name, columns in TABLES.items():
        tx.run(sql(tx, f"CREATE TABLE {{_}}{name} {columns}"))
    tx.run(sql(tx, "INSERT INTO {_}recent VALUES ('', '', 0, 0, '')"))
    for name in ("entries", "segments", "buckets"):
        tx.run(sql(tx, f"INSERT INTO {{_}}{name} (number) VALUES (0)"))
    tx.changed(sql(tx, "INSERT INTO {_}mark VALUES (:position, :link, :built_through, :format, 0)"), **asdict(mark))


def _put(tx: Transaction, entries: dict[str, Entry]) -> int:
    """Return by how many the messages have grown."""
    ids = packed(entries)
    sealed = [each for (each,) in tx.tuples(sql(tx, "SELECT number FROM {_}entries WHERE id {among_texts}"), set=ids)]
    if sealed:
        tx.run(sql(tx, "DELETE FROM {_}entries WHERE number {among_numbers}"), set=packed(sealed))
        stale = packed({number // PLACES for number in sealed})
        tx.run(sql(tx, "UPDATE {_}segments SET is_stale = true WHERE number {among_numbers}"), set=stale)
    replaced = len(sealed) + _drop_recent(tx, entries)
    kept = [entry._asdict() | {"size": len(entry.tokens)} for entry in entries.values() if entry.tokens is not None]
    tx.run_many(sql(tx, "INSERT INTO {_}recent VALUES (:id, :conversation_id, :at, :size, :tokens)"), kept)
    while True:
        ((count, size),) = tx.tuples(sql(tx, "SELECT count(*) - 1, sum(size) FROM {_}recent"))
        if count < MOST_RECENT and size < MOST_RECENT_CHARACTERS:
            return len(kept) - replaced
        _seal(tx)


def _drop_recent(tx: Transaction, ids: Iterable[str]) -> int:
    return tx.changed(sql(tx, "DELETE FROM {_}recent WHERE id {among_texts}"), set=packed(ids))


def _seal(tx: Transaction) -> None:
    """Within a segment the order is by conversation, so that a search of conversations need not read all matches."""
    oldest = "SELECT conversation_id, id, at, tokens FROM {_}recent WHERE id > '' ORDER BY id LIMIT :most"
    conversations, ids, times, tokens = zip(*sorted(tx.tuples(sql(tx, oldest), most=MOST_RECENT)), strict=True)
    segment, buckets = tx.scalar(sql(tx, "SELECT max(number) + 1 FROM {_}segments")), segments.build(tokens)
    _drop_recent(tx, ids)
    tx.run_many(
        sql(tx, "INSERT INTO {_}entries VALUES (:number, :id, :conversation)"),
        (
            {"number": segment * PLACES + place, "id": each, "conversation": conversations[place]}
            for place, each in enumerate(ids)
        ),
    )
    tx.run(
        sql(tx, "INSERT INTO {_}segments VALUES (:number, :size, false, :latest, :least, :greatest, :first, :last)"),
        number=segment,
        size=_store(tx, segment, buckets),
        latest=max(times),
        least=min(ids),
        greatest=max(ids),
        first=conversations[0],
        last=conversations[-1],
    )


def _store(tx: Transaction, segment: int, buckets: dict[int, bytes]) -> int:
    rows = ({"number": bucket_number(bucket, segment), "stored": each} for bucket, each in buckets.items() if each)
    tx.run_many(sql(tx, "INSERT INTO {_}buckets VALUES (:number, :stored)"), rows)
    return sum(map(len, buckets.values()))


def _purge(tx: Transaction) -> bool:
    if mark_of(tx).format != FORMAT:
        return False
    if (segment := tx.scalar(sql(tx, "SELECT min(number) FROM {_}segments WHERE is_stale"))) is None:
        return False
    members = sql(tx, "SELECT number FROM {_}entries WHERE number BETWEEN :first AND :last")
    first = segment * PLACES
    kept = sum(1 << (number - first) for (number,) in tx.tuples(members, first=first, last=first + PLACES - 1))
    numbers = packed(bucket_number(bucket, segment) for bucket in range(2 * segments.BUCKETS))
    stored = tx.tuples(sql(tx, "SELECT number, stored FROM {_}buckets WHERE number {among_numbers}"), set=numbers)
    tx.run(sql(tx, "DELETE FROM {_}buckets WHERE number {among_numbers}"), set=numbers)
    if kept:
        size = _store(tx, segment, {at >> 32: segments.keeping(at >> 32, each, kept) for at, each in stored})
        change = sql(tx, "UPDATE {_}segments SET is_stale = false, size = :size WHERE number = :number")
        tx.changed(change, size=size, number=segment)
    else:
        tx.changed(sql(tx, "DELETE FROM {_}segments WHERE number = :number"), number=segment)
    return True


def _audit(tx: Transaction) -> None:
    is_whole = (
        "SELECT entries + 2 = (SELECT count(*) FROM {_}entries) + (SELECT count(*) FROM {_}recent)"
        " AND (SELECT coalesce(sum(size), 0) FROM {_}segments)"
        " = (SELECT coalesce(sum(length(stored)), 0) FROM {_}buckets) FROM {_}mark"
    )
    if mark_of(tx).format == FORMAT and not tx.scalar(sql(tx, is_whole)):
        raise Damaged("incomplete")
    if tx.database == "sqlite" and tx.scalar(sql(tx, "PRAGMA quick_check(1)")) != "ok":
        raise Damaged("unreadable")
