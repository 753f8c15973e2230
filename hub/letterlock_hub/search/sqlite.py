"""The index in a file of its own, so that no damage to it can fail a transaction of the hub's.

Each call connects afresh, and so notices a file that was deleted or replaced.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sqlalchemy.dialects.sqlite import pysqlite

from letterlock_hub.errors import Unavailable
from letterlock_hub.search.index import Damaged, Index, Result, sql
from letterlock_hub.store import Transaction, compaction
from letterlock_hub.store.sqlite import BUSY_SECONDS

_DIALECT = pysqlite.dialect(paramstyle="named")


class SqliteIndex(Index):
    def __init__(self, path: Path) -> None:
        self.path = path

    def beside(self, tx: Transaction) -> AbstractContextManager[Transaction]:
        return self._connected("BEGIN")

    def compact(self) -> bool:
        try:
            if compaction.scrub(self.path):
                return False
        except Unavailable as error:
            raise Damaged("unreadable") from error
        with self._connected("PRAGMA busy_timeout=200") as tx:
            return not tx.scalar(sql(tx, "PRAGMA wal_checkpoint(TRUNCATE)"))

    def _read(self, work: Callable[[Transaction], Result]) -> Result:
        with self._connected("BEGIN") as tx:
            return work(tx)

    def _write(self, work: Callable[[Transaction], Result], *, afresh: bool = False) -> Result:
        pragmas = ["PRAGMA synchronous=NORMAL", "PRAGMA secure_delete=ON"]
        if afresh:
            pragmas += ["PRAGMA page_size=8192", "PRAGMA journal_mode=WAL"]  # Buckets pack badly into smaller pages.
            try:
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                self.path.touch(mode=0o600)
            except OSError as error:
                raise Damaged("unreadable") from error
        with self._connected(*pragmas, "BEGIN IMMEDIATE") as tx:
            return work(tx)

    @contextmanager
    def _connected(self, *statements: str) -> Iterator[Transaction]:
        if not self.path.exists():
            raise Damaged("missing")
        try:
            uri = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, uri=True)) as index, index:
                for statement in ("PRAGMA temp_store=MEMORY", *statements):
                    index.execute(statement)
                yield Transaction(index.cursor(), _DIALECT, 0)
        except (sqlite3.Error, ValueError, LookupError, TypeError) as error:  # A damaged page may yield any value.
            raise Damaged("unreadable") from error
