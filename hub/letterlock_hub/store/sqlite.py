"""SQLite: one writer thread with group commit, and a few readers beside it.

Transactions that arrive together share one sync of the disk. Each but the first has a savepoint, so one
that fails takes no other with it.
"""

import asyncio
import queue
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy.dialects.sqlite import pysqlite

from letterlock_hub.errors import Unavailable
from letterlock_hub.store import compaction
from letterlock_hub.store.base import Arguments, Clock, Result, Rule, Store, Work
from letterlock_hub.store.spans import Span
from letterlock_hub.store.threads import AnyFuture, Outcome, Pool, answer, may_begin
from letterlock_hub.store.transaction import Transaction

LARGEST_GROUP = 64
READERS = 4
BUSY_SECONDS = 10

# The driver gives up the GIL for each parameter that it binds by name.
_DIALECT = pysqlite.dialect(paramstyle="qmark")
_Job = tuple[Work[Any], AnyFuture]

# Without an adapter, the driver searches for one at each such value, and raises and drops two errors as it does.
# These bind what it would bind anyway. They hold for the whole process, so a program's own are left in place.
sqlite3.adapters.setdefault((type(None), sqlite3.PrepareProtocol), dict[None, None]().get)
sqlite3.adapters.setdefault((bool, sqlite3.PrepareProtocol), int)


class SqliteStore(Store):
    def __init__(self, path: Path, clock: Clock | None = None) -> None:
        super().__init__()
        self._path = path
        self._clock = clock or time.time
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._idle_readers: list[sqlite3.Connection] = []
        self._idle_brief_readers: list[sqlite3.Connection] = []
        self._readers = Pool(READERS, "store-read")
        self._closed = False
        self._connection = self._connect("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "cache_size=-8000")
        self._writer = threading.Thread(target=self._write_groups, name="store-write", daemon=True)
        self._writer.start()

    def _start_write(self, work: Work[Any], future: AnyFuture) -> None:
        if self._closed:
            raise Unavailable()
        self._jobs.put((work, future))

    def _start_read(self, work: Work[Any], future: AnyFuture) -> None:
        self._readers.submit(future, self._read, work, self._idle_readers)

    async def read_briefly(
        self, rule: Rule[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if not self._closed:
            with suppress(Unavailable):  # If the file is locked, a thread does the waiting.
                return self._read(lambda tx: rule(tx, *args, **kwargs), self._idle_brief_readers, seconds=0)
        return await self.read(rule, *args, **kwargs)

    def rest(self) -> None:
        with suppress(IndexError):  # A thread has just taken the last one.
            while len(self._idle_readers) > 1:
                self._idle_readers.pop(0).close()

    async def compact(self) -> compaction.Obstacle | None:
        abandon = threading.Event()
        try:
            return await asyncio.to_thread(compaction.scrub, self._path, abandon)
        finally:
            abandon.set()

    def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        self._writer.join()
        self._readers.close()
        for connection in (*self._idle_readers, *self._idle_brief_readers, self._connection):
            connection.close()

    def empty_log(self) -> bool:
        try:
            # Writers wait while it waits for readers, so it does what it can without that, and gives up soon.
            with closing(
                self._connect("synchronous=FULL", "busy_timeout=200", "wal_checkpoint(PASSIVE)")
            ) as connection:
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error as error:
            raise Unavailable() from error

    def _connect(self, *pragmas: str, seconds: float = BUSY_SECONDS) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=seconds, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        # The size limit hands back the disk that a burst of large mail made the log take.
        for pragma in (*pragmas, "secure_delete=ON", "temp_store=MEMORY", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {pragma}")
        # SQLite's own lower() knows only ASCII.
        connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
        return connection

    def _read(self, work: Work[Result], idle: list[sqlite3.Connection], seconds: float = BUSY_SECONDS) -> Result:
        try:
            try:
                connection = idle.pop()
            except IndexError:
                connection = self._connect("query_only=ON", seconds=seconds)
            try:
                return work(Transaction(connection.execute("BEGIN"), _DIALECT, self._clock(), self.tracer, self.digest))
            finally:
                connection.rollback()
                idle.append(connection)
        except sqlite3.Error as error:
            if _is_the_databases_fault(error):
                raise Unavailable() from error
            raise

    def _write_groups(self) -> None:
        while True:
            group = [self._jobs.get()]
            while len(group) < LARGEST_GROUP and not self._jobs.empty():
                group.append(self._jobs.get())
            if jobs := [job for job in group if job and may_begin(job[1])]:
                outcomes = self._commit(jobs)
                answer([future for _, future in jobs], outcomes)
                del outcomes
            if None in group:
                return
            del group, jobs  # They may hold large mails, and the next one may be long in coming.

    def _commit(self, group: list[_Job]) -> list[Outcome]:
        """The piggybacked jobs that it takes along are added to the group."""
        topics: set[str] = set()
        spans: list[Span] = []
        try:
            with self._connection:
                cursor = self._connection.execute("BEGIN IMMEDIATE")
                outcomes = [self._attempt(cursor, group[0][0], topics, spans, is_first=True)]
                outcomes += [self._attempt(cursor, work, topics, spans) for work, _ in group[1:]]
                group += self.wakeups.take_piggybacks(topics)
                outcomes += [self._attempt(cursor, work, topics, spans) for work, _ in group[len(outcomes) :]]
        except sqlite3.Error as error:
            # A refusal within the group may rest on changes that were lost, so it fails too.
            failures = [Unavailable() for _ in group]
            for failure in failures:
                failure.__cause__ = error
            return [(None, failure) for failure in failures]
        self.wakeups.committed(topics)
        if spans and (tracer := self.tracer):
            tracer.committed(spans)
        return outcomes

    def _attempt(
        self, cursor: sqlite3.Cursor, work: Work[Any], topics: set[str], spans: list[Span], *, is_first: bool = False
    ) -> Outcome:
        """A savepoint copies each page that is changed. The first of a group needs none, as nothing else is lost."""
        tx = Transaction(cursor, _DIALECT, self._clock(), self.tracer, self.digest)
        if not is_first:
            cursor.execute("SAVEPOINT job")
        try:
            result = work(tx)
        except Exception as error:
            if _is_the_databases_fault(error):
                raise  # A full disk or an I/O error may have rolled back the whole group.
            for undo in ("ROLLBACK", "BEGIN IMMEDIATE") if is_first else ("ROLLBACK TO job", "RELEASE job"):
                cursor.execute(undo)
            return None, error
        if not is_first:
            cursor.execute("RELEASE job")
        topics |= tx.topics
        spans += tx.spans
        return result, None


def _is_the_databases_fault(error: Exception) -> bool:
    """Corruption is raised as `DatabaseError` itself. Its other subclasses are mistakes of ours."""
    return type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError)
