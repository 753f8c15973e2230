"""PostgreSQL: a few threads, each with a connection, and the server's own clock.

Rules lock the rows that they decide on. Where there is no row yet, a unique index settles the race, and the
loser's work is run again and finds the winner's row. So is work that finds a row erased between two of its statements.
"""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.conninfo import make_conninfo
from sqlalchemy.dialects.postgresql import psycopg as psycopg_dialect

from letterlock_hub.errors import Unavailable
from letterlock_hub.store.base import Clock, Result, Store, Work
from letterlock_hub.store.pipeline import Pipeline
from letterlock_hub.store.tables import Missing
from letterlock_hub.store.threads import AnyFuture, Outcome, Pool, answer
from letterlock_hub.store.transaction import Transaction

WRITERS = 6
READERS = 4
TRIES = 6
CONNECT_SECONDS = 5
LOCK_SECONDS = 10
FROZEN_SECONDS = 8
"""A node that stops in the middle of a write loses its locks after this, before those who wait for them give up."""
SILENCE_SECONDS = 30
FRESH_SECONDS = 0.25
"""A transaction older than this takes no piggybacked claim, whose lease would count from its old `now`."""

_DIALECT = psycopg_dialect.dialect()  # type: ignore[no-untyped-call]
_CONFLICTS = (errors.UniqueViolation, errors.DeadlockDetected, errors.SerializationFailure, Missing)
_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"
_WRITE, _READ = "letterlock write", "letterlock read"
_BEGIN = {_WRITE: "BEGIN ISOLATION LEVEL READ COMMITTED", _READ: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}
# The server's own timeout does not count a client that stops in the middle of a statement or of its answer.
_END_FROZEN_WRITERS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = %s
    AND wait_event_type = 'Client' AND xact_start IS NOT NULL
    AND state_change < clock_timestamp() - make_interval(secs => %s)
"""


class _Silent(psycopg.OperationalError):
    """The server takes connections, or did, and does not answer."""


class _PiggybackFailed(Exception):
    """Nothing was committed, perhaps only because of a piggybacked claim. The transaction is run again alone."""


class _Transaction(Transaction):
    """It begins, and reads the clock, together with its first query."""

    __slots__ = ("_clock",)

    def __init__(self, pipeline: Pipeline, begin: str, clock: Clock | None, store: Store) -> None:
        super().__init__(pipeline, _DIALECT, clock() if clock else 0, store.tracer, store.digest)
        self._clock = pipeline.execute(begin).execute(_NOW).fetch_later()
        if clock is None:
            del self.now

    def __getattr__(self, name: str) -> Any:
        if name == "now":
            self.now = round(self._clock()[0][0], 6)
        return object.__getattribute__(self, name)


class PostgresStore(Store):
    def __init__(self, url: str, clock: Clock | None = None) -> None:
        super().__init__()
        self._url = make_conninfo(url, connect_timeout=CONNECT_SECONDS)
        self._clock = clock
        self._idle: dict[str, list[Pipeline]] = {_WRITE: [], _READ: []}
        self._writers = Pool(WRITERS, "store-write")
        self._readers = Pool(READERS, "store-read")
        self._found_silent_at = 0.0

    def _start_write(self, work: Work[Any], future: AnyFuture) -> None:
        self._writers.submit(future, self._run, work, _WRITE, time.monotonic())

    def _start_read(self, work: Work[Any], future: AnyFuture) -> None:
        self._readers.submit(future, self._run, work, _READ, time.monotonic())

    def close(self) -> None:
        self._writers.close()
        self._readers.close()
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    def _run(self, work: Work[Result], use: str, submitted_at: float) -> Result:
        if submitted_at < self._found_silent_at:  # Or each in the queue would wait its own time, one after another.
            raise Unavailable() from _Silent("the server does not answer")
        try:
            for number in range(TRIES - 1):
                with suppress(_PiggybackFailed, *_CONFLICTS):
                    return self._attempt(work, use, with_piggybacks=number == 0)
            return self._attempt(work, use)
        except (
            psycopg.OperationalError,
            errors.ReadOnlySqlTransaction,
            errors.IdleInTransactionSessionTimeout,
        ) as error:
            if isinstance(error, _Silent | errors.ConnectionTimeout):
                self._found_silent_at = time.monotonic()
            raise Unavailable() from error

    def _attempt(self, work: Work[Result], use: str, *, with_piggybacks: bool = False) -> Result:
        pipeline, piggybacks = self._connection(use), []
        fresh_until = time.monotonic() + FRESH_SECONDS
        try:
            result = work(tx := _Transaction(pipeline, _BEGIN[use], self._clock, self))
            if with_piggybacks and time.monotonic() < fresh_until:
                piggybacks = self.wakeups.take_piggybacks(tx.topics)
            outcomes = [self._take_along(pipeline, tx, piggyback) for piggyback, _ in piggybacks]
            pipeline.commit()
        except BaseException as error:
            outcomes = [(None, None)] * len(piggybacks)  # Each then tries by itself.
            may_go_alone = bool(piggybacks) and pipeline.is_uncommitted
            with suppress(psycopg.Error):
                pipeline.roll_back()
            if isinstance(error, errors.ReadOnlySqlTransaction):
                pipeline.close()  # It may stay so for good, while a new one would reach a server that writes.
            elif isinstance(error, errors.LockNotAvailable):
                with suppress(psycopg.Error), psycopg.connect(self._url, autocommit=True) as connection:
                    connection.execute(_END_FROZEN_WRITERS, [_WRITE, FROZEN_SECONDS])
            if may_go_alone:
                raise _PiggybackFailed from error
            raise
        finally:
            self._idle[use].append(pipeline) if pipeline.is_reusable else pipeline.close()
            answer([future for _, future in piggybacks], outcomes)
        self.wakeups.committed(tx.topics)
        if tx.spans and tx.tracer:
            tx.tracer.committed(tx.spans)
        return result

    def _take_along(self, pipeline: Pipeline, tx: Transaction, work: Work[Any]) -> Outcome:
        own = Transaction(pipeline, _DIALECT, tx.now, tx.tracer, tx.digest)
        pipeline.execute("SAVEPOINT piggyback")
        try:
            result = work(own)
        except psycopg.Error:
            raise  # It may be that of a change which was still waiting.
        except Exception as refusal:
            pipeline.execute("ROLLBACK TO piggyback")
            return None, refusal
        tx.topics |= own.topics
        tx.spans += own.spans
        return result, None

    def _connection(self, use: str) -> Pipeline:
        with suppress(IndexError):
            while (pipeline := self._idle[use].pop()).was_dropped():
                pipeline.close()
            return pipeline
        return self._connect(use)

    def _connect(self, use: str) -> Pipeline:
        connection = psycopg.connect(
            self._url,
            autocommit=True,
            application_name=use,
            client_encoding="UTF8",
            # Or a server that vanishes without a word holds a thread for hours.
            keepalives_idle=SILENCE_SECONDS // 3,
            keepalives_interval=SILENCE_SECONDS // 6,
            tcp_user_timeout=SILENCE_SECONDS * 1000,
        )
        pipeline = Pipeline(connection, partial(self._check_alive, use))
        if use == _WRITE:
            pipeline.execute(f"SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'")
        # An acknowledgement promises a durable commit, even where the server's default does not.
        pipeline.execute(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        pipeline.execute(f"SET lock_timeout = '{LOCK_SECONDS}s'")  # Or a forgotten lock hangs every caller for good.
        pipeline.execute("SET jit = off")  # It would compile each statement that has to scan when told not to.
        pipeline.send()
        return pipeline

    def _check_alive(self, use: str, quiet_seconds: float) -> None:
        """A read may take long, on a server that is alive."""
        is_overdue = use == _WRITE and quiet_seconds >= SILENCE_SECONDS
        if is_overdue or pq.PGconn.ping(self._url.encode()) == pq.Ping.NO_RESPONSE:
            raise _Silent("the server does not answer")
