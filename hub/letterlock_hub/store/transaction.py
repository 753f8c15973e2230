"""What a rule of the hub gets to work with."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVarTuple, cast

import sqlalchemy as sa

from letterlock_hub.store.ahead import Answers
from letterlock_hub.store.sets import RowWrite, Sets
from letterlock_hub.store.spans import Span, Tracer
from letterlock_hub.store.statements import Query, Row, Statement, param

_ADVISORY_LOCK = Statement(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(param("key"), sa.BigInteger))))
_SHARED_LOCK = Statement(sa.select(sa.func.pg_advisory_xact_lock_shared(sa.cast(param("key"), sa.BigInteger))))

LARGE_BYTES = 2**21

Given = TypeVarTuple("Given")
Digest = Callable[..., str]
"""The vault's keyed digest."""


class Transaction:
    """One unit of work, committed whole or not at all.

    A function of it may be run again after a conflict, so it has no effect outside it. On PostgreSQL
    transactions overlap: take a conversation's lock before those of its tasks and actions.
    """

    __slots__ = (
        "_ahead",
        "_cursor",
        "_dialect",
        "_latest",
        "_looked_up",
        "_sets",
        "absent",
        "actor",
        "digest",
        "kept",
        "now",
        "spans",
        "topics",
        "traceparent",
        "tracer",
    )

    def __init__(
        self, cursor: Any, dialect: sa.Dialect, now: float, tracer: Tracer | None = None, digest: Digest | None = None
    ) -> None:
        self._cursor = cursor
        self._dialect = dialect
        self._ahead = Answers()
        self._sets: Sets | None = None
        self._latest = ""
        self._looked_up: dict[tuple[Any, ...], Any] = {}
        self.absent: set[tuple[str, bytes]] = set()
        """Keys, each with its table's name, that a batch has looked for at once and not found."""
        self.now = round(now, 6)
        """The database's clock, in seconds since the epoch."""
        self.actor = "hub"
        """Whom the ledger names for this transaction's changes."""
        self.digest = digest
        """For the events that vouch for what is written. It is there once the hub has been opened."""
        self.kept: dict[tuple[str, int], tuple[bytes, str]] = {}
        """The bytes that it has stored, with their digests: a mail to many mailboxes is hashed once."""
        self.topics: set[str] = set()
        self.tracer = tracer
        self.traceparent: str | None = None
        """The caller's own span, if its request named one."""
        self.spans: list[Span] = []
        """They go to the tracer only once this transaction has committed."""

    @property
    def database(self) -> str:
        """`sqlite` or `postgresql`."""
        return self._dialect.name

    def wake(self, topic: str) -> None:
        """Wake those who listen to the topic, once this transaction has committed."""
        self.topics.add(topic)

    def run(self, statement: Statement, /, **values: Any) -> None:
        """On PostgreSQL it goes with the next query, or with the commit, and fails only then."""
        self.run_with(statement, values)

    def run_with(self, statement: Statement, values: dict[str, Any]) -> None:
        """As `run`, without a copy of the values, which the caller gives up."""
        if self._sets is None or not isinstance(statement, RowWrite):
            self._looked_up.clear()
            self._execute(statement, values)
            return
        if self._ahead:
            self._ahead.forget_for(statement.compile(self._dialect)[0])
        if not self._sets.add(statement, values):
            self._run_sets()
            self._sets.add(statement, values)

    @contextmanager
    def in_sets(self, size: int) -> Iterator[None]:
        """While a rule is applied to `size` rows in turn, let its writes wait, and run those of a kind as one.

        Any other statement first runs what waits, so a rule still reads what it wrote. Only tables that are declared
        `in_sets` take part: writes to two of those may change places, and so may like changes to two rows.
        """
        if size < 2 or self._sets is not None:
            yield
            return
        self._sets = Sets()
        try:
            yield
        finally:
            self._run_sets()
            self._sets = None
            self._looked_up.clear()
            self.absent.clear()

    def once(self, look_up: Callable[["Transaction", *Given], Row], /, *given: *Given) -> Row:
        """Within `in_sets`, ask only once what each row would ask alike, such as an agent's priority.

        It may read no table that is `in_sets`. After a write to any other, it is asked again.
        """
        if self._sets is None:
            return look_up(self, *given)
        if (key := (look_up, *given)) not in self._looked_up:
            self._looked_up[key] = look_up(self, *given)
        found: Row = self._looked_up[key]
        return found

    def let_go(self, size: int) -> None:
        """Call it after an insert of so many bytes. If they are many, the driver then keeps no copy of them."""
        if size < LARGE_BYTES or self._sets is not None:
            return
        if self.database == "postgresql":
            self._cursor.send_large()
        else:
            # A cached statement holds its values until it gets others. Every table refuses these.
            with suppress(sqlite3.IntegrityError):
                self._cursor.execute(self._latest, [None] * self._latest.count("?"))

    def changed(self, statement: Statement, /, **values: Any) -> int:
        """Run it now, and return the number of rows changed."""
        self._looked_up.clear()
        count: int = self._execute(statement, values).rowcount
        return count

    def run_many(self, statement: Statement, rows: Iterable[Mapping[str, Any]]) -> None:
        self._run_sets()
        self._looked_up.clear()
        sql, bind = statement.compile(self._dialect)
        self._ahead.forget_for(sql)
        self._cursor.executemany(sql, list(map(bind, rows)))

    def run_set(self, write: RowWrite, rows: list[dict[str, Any]]) -> None:
        """For writes that may be made in any order."""
        self._run_sets()
        self._ahead.forget_for(write.compile(self._dialect)[0])
        self._run_set(write, rows)

    def tuples(self, statement: Statement, /, **values: Any) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._execute(statement, values).fetchall()
        return rows

    def scalar(self, statement: Statement, /, **values: Any) -> Any:
        rows = self._execute(statement, values).fetchall()
        return rows[0][0] if rows else None

    def all(self, query: Query[Row], /, **values: Any) -> list[Row]:
        return list(map(query.load, self._execute(query, values).fetchall()))

    def first(self, query: Query[Row], /, **values: Any) -> Row | None:
        rows = self._execute(query, values).fetchall()
        return query.load(rows[0]) if rows else None

    def later(self, statement: Statement, /, **values: Any) -> Callable[[], list[tuple[Any, ...]]]:
        """Ask now, and call the result for the rows. On PostgreSQL it shares a round trip with the next query."""
        cursor = self._execute(statement, values)
        rows = getattr(cursor, "fetch_later", lambda: cursor.fetchall().copy)()  # A driver's own cursor has none.
        return cast("Callable[[], list[tuple[Any, ...]]]", rows)

    def read_ahead(self, query: Statement, /, **values: Any) -> None:
        """As `later`, for a query that a rule will ask, perhaps many times. That rule then gets these rows.

        It asks the database again after a write to one of the query's tables, or after a lock. So the rule reads what
        it would have read anyway, and a needless or missing call of this costs only time.
        """
        self._ahead.keep(query, query.compile(self._dialect)[0], values, self.later(query, **values))

    def exclude_others(self, name: str, *, shared: bool = False) -> None:
        """Wait for every other transaction that named this, unless both share it. For rules with no one row to lock."""
        if self.database == "postgresql":  # SQLite has a single writer anyway.
            self._execute(_SHARED_LOCK if shared else _ADVISORY_LOCK, {"key": zlib.crc32(name.encode())})

    def _run_sets(self) -> None:
        for write, rows in self._sets.take() if self._sets else ():
            self._run_set(write, rows)

    def _run_set(self, write: RowWrite, rows: list[dict[str, Any]]) -> None:
        if self.database == "postgresql" and len(rows) > 1 and write.has_a_set:
            self._cursor.execute(write.for_a_set(self._dialect), {"rows": write.packed(rows)})
        else:
            sql, bind = write.compile(self._dialect)
            self._cursor.executemany(sql, map(bind, rows))

    def _execute(self, statement: Statement, values: dict[str, Any]) -> Any:
        sql, bind = statement.compile(self._dialect)
        if self._ahead:
            if answer := self._ahead.to(statement, values):
                return answer
            self._ahead.forget_for(sql)
        if self._sets:
            self._run_sets()
        self._latest = sql
        return self._cursor.execute(sql, bind(values))
