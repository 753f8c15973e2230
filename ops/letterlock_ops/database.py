"""Find the database, bring its schema up to date, and open it."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from letterlock_hub.errors import CannotStart, Unavailable
from letterlock_hub.search.index import Index
from letterlock_hub.store import Clock, Store, scrubber
from letterlock_ops import disk
from letterlock_ops.logs import describe
from letterlock_ops.move_mark import Mark
from letterlock_ops.settings import Settings

DATABASE_FILE = "letterlock.db"
SEARCH_SUFFIX = "-search"
MIGRATIONS = Path(__file__).parent / "migrations"
# Read from the file names, since importing Alembic costs a start 0.2 s and its memory for good.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))

BACKUP_ID = 0x4C4C424B
"""SQLite's `application_id` in a backup, so that one cannot be served without the rules of a restore."""
RESTORING_SUFFIX = "-restoring"

NOT_UTF8 = "The database is not in UTF-8. Create it with `createdb -E UTF8 -T template0 NAME`."
POOLED = (
    "LETTERLOCK_DATABASE_URL leads to a pooler in transaction mode, where connections would run each other's prepared "
    "statements. Connect to PostgreSQL directly, or set the pooler to session mode (PgBouncer: pool_mode = session)."
)
BAD_URL = (
    "LETTERLOCK_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH. "
    "Write an @ in the user or the password as %40."
)


def open_store(settings: Settings, clock: Clock | None = None) -> Store:
    url = url_of(settings)
    if path := file_of(settings):
        from letterlock_hub.store.sqlite import SqliteStore

        _prepare(path, url)
        return SqliteStore(path, clock)
    from letterlock_hub.store.postgres import PostgresStore

    migrate(url, settings.home / DATABASE_FILE)
    return PostgresStore(_for_libpq(url), clock)


def make_in_a_fork(settings: Settings) -> None:
    """Make a new SQLite database, so that this process never loads Alembic, whose 13 MB would stay for good.

    If that fails, `open_store` tries again and says why.
    """
    if (path := file_of(settings)) is None or os.path.exists(path) or "alembic" in sys.modules:  # noqa: PTH110
        return
    if not _is_safe_to_fork():
        return
    with suppress(OSError):
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            signal.set_wakeup_fd(-1)
            os.closerange(3, 256)  # The home's lock and the ports, which must end with the parent.
            _prepare(path, url_of(settings))
        finally:
            os._exit(0)


def _is_safe_to_fork() -> bool:
    """Only Linux lists the threads that a filter's library may have started. On macOS, SQLite can crash in a fork."""
    threads = Path("/proc/self/task")
    return threads.is_dir() and len(list(threads.iterdir())) == 1


def _prepare(path: Path, url: sa.URL) -> None:
    Mark(path).refuse_use()  # Or a new hub would be made where the old copy was deleted.
    refuse_half_a_restore(path)
    with disk.explained(f"write to {path}", "Let this user write to it and its folder."):
        path.touch(mode=0o600)  # SQLite gives its log files the mode of this one.
    migrate(url)


def search_index(settings: Settings, store: Store) -> Index:
    if path := file_of(settings):
        from letterlock_hub.search.sqlite import SqliteIndex

        return SqliteIndex(Path(f"{path}{SEARCH_SUFFIX}"))
    from letterlock_hub.search.postgres import PostgresIndex

    return PostgresIndex(store)


@contextmanager
def starting(settings: Settings) -> Iterator[None]:
    """Once running, the hub waits out a database that fails. A start does not."""
    try:
        yield
    except Unavailable as error:
        raise unusable(url_of(settings), describe(error.__cause__ or error)) from None


def url_of(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.home / DATABASE_FILE))
    text = settings.database_url.get_secret_value().strip()
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise CannotStart(BAD_URL) from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:") and not (url.host or url.username):
        return sa.URL.create("sqlite", database=url.database)
    # What follows a bare @ in the password would be taken for the host, and printed with any error.
    if backend in ("postgres", "postgresql") and text.count("@") <= 1:
        return url.set(drivername="postgresql+psycopg")
    raise CannotStart(BAD_URL)


def file_of(settings: Settings) -> Path | None:
    """None on PostgreSQL."""
    url = url_of(settings)
    return Path(str(url.database)) if url.drivername == "sqlite" else None


def migrate(url: sa.URL, in_the_home: Path | None = None) -> None:
    """All pending migrations commit together, or none does."""
    is_sqlite = url.drivername == "sqlite"
    options = {} if is_sqlite else {"connect_timeout": 10}
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
        if not is_sqlite:
            _refuse_shared_sessions(engine)
        with engine.begin() as connection:
            if is_sqlite:
                connection.exec_driver_sql("PRAGMA secure_delete=ON")  # Erasure relies on it.
            lock_schema(connection)
            if (revision := revision_of(connection)) is None and in_the_home:
                refuse_a_second_hub(in_the_home)
            if is_behind(revision):
                upgrade(connection)
    except ArgumentError:
        raise CannotStart(BAD_URL) from None
    except DBAPIError as error:
        raise unusable(url, str(error.orig)) from None


def _refuse_shared_sessions(engine: sa.Engine) -> None:
    """Such a pooler gives the first connection's session to the second, or another session to the first."""
    session = sa.text("SELECT pg_backend_pid()")
    with engine.connect() as first, engine.connect() as second:
        own = first.scalar(session)
        first.commit()
        if second.scalar(session) == own or first.scalar(session) != own:
            raise CannotStart(POOLED)


def lock_schema(connection: sa.Connection) -> None:
    """Keep every other start waiting until this transaction ends, and refuse a database that must not be used."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        Mark(Path(str(connection.engine.url.database))).refuse_use()
        refuse_a_backup(connection)
        return
    connection.exec_driver_sql("SELECT pg_advisory_xact_lock(8425)")
    if connection.scalar(sa.text("SHOW server_encoding")) != "UTF8":
        raise CannotStart(NOT_UTF8)


def refuse_a_backup(sqlite: sa.Connection) -> None:
    if sqlite.exec_driver_sql("PRAGMA application_id").scalar() == BACKUP_ID:
        raise CannotStart(
            f"{sqlite.engine.url.database} is a backup, and using it as it is would repeat sends. "
            "Move it elsewhere, and run `letterlock restore` on it."
        )


def not_set_up(settings: Settings) -> CannotStart:
    place = "the database of LETTERLOCK_DATABASE_URL" if settings.database_url else settings.home
    return CannotStart(f"No hub is set up in {place}. Check --home and --database-url, or run `letterlock init`.")


def unusable(url: sa.URL, cause: str) -> CannotStart:
    cause = " ".join(cause.partition("\n")[0].split())
    if url.drivername != "sqlite":
        return CannotStart(f"Cannot use the database: {cause}. Check that it runs, and LETTERLOCK_DATABASE_URL.")
    if "locked" in cause:
        cure = "Stop the program that holds it"
    elif any(words in cause for words in ("disk is full", "disk I/O", "readonly", "unable to open")):
        cure = "Check that its disk has room, and that this user can write to it and its folder"
    else:
        cure = "Restore it from a backup, or choose another home with --home"
    return CannotStart(f"Cannot use the database {url.database}: {cause}. {cure}.")


def _for_libpq(url: sa.URL) -> str:
    """SQLAlchemy writes a space as itself or as a plus. libpq reads neither, and quotes the password to say so."""
    base = url.set(drivername="postgresql", query={}).render_as_string(hide_password=False).replace(" ", "%20")
    return f"{base}?{urlencode(url.query, doseq=True, quote_via=quote)}".removesuffix("?")


def revision_of(connection: sa.Connection) -> str | None:
    """A newer revision passes for as long as it has only added to one that this version knows."""
    if not (tables := set(sa.inspect(connection).get_table_names())):
        return None
    # Other programs use Alembic too, and may number their revisions as we do.
    if not tables >= {"alembic_version", "hub_keys"}:
        raise CannotStart(
            "The database holds another program's tables. "
            "Name an empty one in LETTERLOCK_DATABASE_URL, or choose another home with --home."
        )
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision not in REVISIONS and oldest_reader(connection) not in REVISIONS:
        raise CannotStart(
            "The database was made by a newer Letterlock, and this one is too old to read it. "
            "Upgrade this one, or restore an older backup."
        )
    return revision


def oldest_reader(connection: sa.Connection) -> str | None:
    """The oldest revision whose code can work on this database. A migration raises it only when it contracts."""
    if not sa.inspect(connection).has_table("hub_schema"):
        return None
    reader: str | None = connection.scalar(sa.text("SELECT oldest_reader FROM hub_schema"))
    return reader


def is_behind(revision: str | None) -> bool:
    return revision in (None, *REVISIONS[:-1])


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    file: Any = connection.connection.driver_connection
    is_clean = connection.dialect.name == "sqlite" and scrubber.is_vouched_for(file)
    if is_clean and revision_of(connection) == "0001":  # A restore by 0.1.0 changed rows without `secure_delete`.
        is_clean = connection.exec_driver_sql("SELECT 1 FROM restores").first() is None
    command.upgrade(config, revision)
    if is_clean:
        scrubber.vouch_for(file)


def refuse_a_second_hub(path: Path) -> None:
    """Whoever names an empty database beside a hub on SQLite has most likely left out the move."""
    if path.is_file() and path.stat().st_size and not Mark(path).has_moved():
        raise CannotStart(
            f"The database in LETTERLOCK_DATABASE_URL is empty, and {path} holds a hub. "
            "Run `letterlock move` to take that hub there or, to begin a new one, choose another home with --home."
        )


def refuse_half_a_restore(path: Path) -> None:
    aside = f"{path}{RESTORING_SUFFIX}"
    if os.path.exists(aside) and not path.exists():  # noqa: PTH110
        raise CannotStart(
            f"A restore into {path} is under way, or was cut short. Run `letterlock restore` again or, "
            f"to start an empty hub, remove {aside}."
        )
