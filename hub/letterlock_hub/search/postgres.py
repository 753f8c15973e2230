"""The index in tables of the hub's own database, which no other transaction touches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors

from letterlock_hub.search.index import TABLES, Damaged, Index, Result, sql
from letterlock_hub.store import Store, Transaction

_DROP = "DROP TABLE IF EXISTS " + ", ".join(f"{{_}}{name}" for name in TABLES)
# Rows are fetched by their keys, but a plan that was made while the tables were small would scan them.
_BY_KEYS = "SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
# The SQLSTATE classes for connections, transactions, resources, locks and shutdowns: the index is not to blame.
_PASSING = ("08", "25", "40", "53", "55", "57")


class PostgresIndex(Index):
    def __init__(self, store: Store) -> None:
        self._store = store

    @contextmanager
    def beside(self, tx: Transaction) -> Iterator[Transaction]:
        try:
            tx.run(sql(tx, _BY_KEYS))
            yield tx
        except psycopg.Error as error:
            if error.sqlstate is None or error.sqlstate.startswith(_PASSING):
                raise
            raise Damaged("missing" if isinstance(error, errors.UndefinedTable) else "unreadable") from error

    def compact(self) -> bool:
        return True  # The server's files are its own.

    def _read(self, work: Callable[[Transaction], Result]) -> Result:
        def read(tx: Transaction) -> Result:
            with self.beside(tx):
                return work(tx)

        return self._store.submit_read(read).result()

    def _write(self, work: Callable[[Transaction], Result], *, afresh: bool = False) -> Result:
        def write(tx: Transaction) -> Result:
            tx.exclude_others("search")
            with self.beside(tx):
                if afresh:
                    tx.run(sql(tx, _DROP))
                return work(tx)

        return self._store.submit_write(write).result()
