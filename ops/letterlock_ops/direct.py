"""Connections for work on a whole database, past the store: they migrate nothing, and have no time limit."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from letterlock_hub.errors import CannotStart
from letterlock_hub.store import Transaction
from letterlock_ops import database
from letterlock_ops.move_mark import Mark
from letterlock_ops.settings import Settings

_NO_TIME_LIMIT = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0"
_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"
_SYNCED = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"


@contextmanager
def connect(url: sa.URL, *, wait: float = 10, read_only: bool = False) -> Iterator[sa.Connection]:
    """What is not committed is rolled back. On SQLite, the caller says BEGIN."""
    try:
        if is_sqlite := url.drivername == "sqlite":
            opened = _for_reading(Path(str(url.database))) if read_only else url
            engine = sa.create_engine(opened, poolclass=sa.NullPool, paramstyle="named", connect_args={"timeout": wait})
        else:
            engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"connect_timeout": 10})
    except ArgumentError:
        raise CannotStart(database.BAD_URL) from None
    with _explained(engine, url), engine.connect() as connection:
        if not is_sqlite:
            connection.exec_driver_sql(f"{_NO_TIME_LIMIT}; {_SYNCED}")
            connection.commit()
        else:
            connection.exec_driver_sql("PRAGMA secure_delete=ON")  # Erasure relies on it.
        if read_only:
            connection.exec_driver_sql("PRAGMA query_only=ON" if is_sqlite else "SET default_transaction_read_only=on")
            connection.commit()
        yield connection


@contextmanager
def inspecting(settings: Settings) -> Iterator[sa.Connection]:
    """It changes nothing. Each statement stands alone, so none holds a lock or a snapshot for longer than it runs."""
    if path := database.file_of(settings):
        Mark(path).refuse_use()
        database.refuse_half_a_restore(path)
        if not os.path.exists(path):  # noqa: PTH110  It does not raise for a folder that is closed to this user.
            raise database.not_set_up(settings)
    with connect(database.url_of(settings), read_only=True) as connection:
        yield connection.execution_options(isolation_level="AUTOCOMMIT")


def url_of(path: Path, *, frozen: bool = False) -> sa.URL:
    """A file that is `frozen` is only read, and gets no lock or log beside it."""
    if frozen:
        return sa.URL.create("sqlite", database=path.absolute().as_uri(), query={"immutable": "1", "uri": "true"})
    return sa.URL.create("sqlite", database=str(path))


def transaction(connection: sa.Connection, now: float | None = None) -> Transaction:
    """For the hub's rules, within whatever transaction the connection has open."""
    options = {} if connection.dialect.name == "sqlite" else {"binary": True}  # As text, a file is twice its size.
    return Transaction(driver(connection).cursor(**options), connection.dialect, now or time.time())


def timed_transaction(connection: sa.Connection) -> Transaction:
    """With the database's clock."""
    is_sqlite = connection.dialect.name == "sqlite"
    return transaction(connection, None if is_sqlite else connection.exec_driver_sql(_NOW).scalar_one())


def driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


def place_of(connection: sa.Connection) -> str:
    """Without its user and password."""
    if connection.dialect.name == "sqlite":
        return str(connection.engine.url.database)
    return "postgresql://{0.host}:{0.port}/{0.dbname}".format(driver(connection).info)


def _for_reading(path: Path) -> sa.URL:
    # Read-only, SQLite would make a log and leave it behind. Otherwise, it would fold in one that a crash has left.
    mode = "ro" if Path(f"{path.resolve()}-wal").exists() else "rw"
    return sa.URL.create("sqlite", database=path.absolute().as_uri(), query={"mode": mode, "uri": "true"})


@contextmanager
def _explained(engine: sa.Engine, url: sa.URL) -> Iterator[None]:
    """Each database answers for its own driver's errors, whether or not SQLAlchemy has wrapped them."""
    try:
        yield
    except Exception as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        if not isinstance(cause, engine.dialect.loaded_dbapi.Error):
            raise
        # What follows the first line may quote a row, as does the rest of SQLite's complaint about bad UTF-8.
        problem = str(cause).partition("\n")[0].partition(" with text ")[0]
        if engine.name == "sqlite":
            raise database.unusable(url, problem) from None
        raise CannotStart(
            f"The command stopped at PostgreSQL: {' '.join(problem.split())}. Put that right, and run it again."
        ) from None
