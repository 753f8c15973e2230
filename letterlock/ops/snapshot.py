"""Copy the data as it is at one moment, while the hub serves. The source is only read, and never migrated."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from pydantic import SecretStr

from hub.errors import CannotStart
from letterlock.ops import database, direct, home, key_ring, rows
from letterlock.ops.move_mark import Mark
from letterlock.ops.rows import Stage
from letterlock.settings import Settings

TRIAL_SCHEMA = "letterlock_trial"
MEGABYTE = 2**20
_STEPS_BETWEEN_REPORTS = 2000


def check(settings: Settings) -> None:
    """Refuse a hub that is not there, that this version cannot read, or whose key is not at hand."""
    not_set_up = CannotStart(f"There is no hub in {settings.home}. Check --home and LETTERLOCK_DATABASE_URL.")
    url = database.url_of(settings)
    if url.drivername == "sqlite":
        Mark(path := Path(str(url.database))).refuse_use()
        if not os.path.exists(path):  # noqa: PTH110
            raise not_set_up
    with direct.connect(url) as source:
        if database.revision_of(source) is None or not source.scalar(sa.text("SELECT count(*) FROM workspaces")):
            raise not_set_up
        home.open_vault(direct.transaction(source), settings)


def take(settings: Settings, empty: Path, stage: Stage) -> bool:
    """Make an empty file a SQLite database with the same rows. Return whether it has all of the source's columns.

    Of a newer schema on PostgreSQL, this version can copy only what it knows. That is all that it needs itself.
    """
    url = database.url_of(settings)
    with direct.connect(url) as source:
        if url.drivername == "sqlite":
            _vacuum_into(source, empty, stage)
            return True
        source.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        revision = database.revision_of(source)
        with direct.connect(direct.url_of(empty)) as copy:
            for sql in ("PRAGMA journal_mode=OFF", "PRAGMA synchronous=OFF", "PRAGMA cache_size=-32000", "BEGIN"):
                copy.exec_driver_sql(sql)
            rows.to_sqlite(source, copy, _known(revision), stage)
            copy.commit()
        return revision in database.REVISIONS


@contextmanager
def private_copy(settings: Settings, folder: Path, stage: Stage) -> Iterator[Settings]:
    """Yield the settings of a copy in the same kind of database, whose home is the folder, and then remove the copy.

    On PostgreSQL it is a schema beside the hub's own, since few users of a hosted one may create a database.
    """
    check(settings)
    url = database.url_of(settings)
    assert folder.resolve() != settings.home.resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = folder / key_ring.KEY_FILE
    private = settings.model_copy(update={"home": folder, "database_url": None, "redis_url": None})
    _clear(folder)
    try:
        if settings.vault_key is None:
            key.symlink_to(settings.home / key_ring.KEY_FILE)
        if url.drivername == "sqlite":
            (path := folder / database.DATABASE_FILE).touch(mode=0o600)
            take(settings, path, stage)
            yield private
        else:
            with _trial_schema(url, stage) as trial:
                text = trial.set(drivername="postgresql").render_as_string(hide_password=False)
                yield private.model_copy(update={"database_url": SecretStr(text)})
    finally:
        _clear(folder)


@contextmanager
def _trial_schema(url: sa.URL, stage: Stage) -> Iterator[sa.URL]:
    drop = f"DROP SCHEMA IF EXISTS {TRIAL_SCHEMA} CASCADE"
    with direct.connect(url) as server:
        if not server.scalar(sa.text("SELECT pg_try_advisory_lock(8426)")):
            raise CannotStart("Another trial of an upgrade is using this database. Wait for it to end.")
        server.exec_driver_sql(drop)  # One that was killed has left its copy.
        server.commit()
        server.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        revision = _known(database.revision_of(server))
        live = server.scalar(
            sa.text("SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = 'hub_keys'::regclass")
        )
        server.exec_driver_sql(f"CREATE SCHEMA {TRIAL_SCHEMA}; SET LOCAL search_path = {TRIAL_SCHEMA}")
        server.dialect.default_schema_name = TRIAL_SCHEMA
        rows.from_schema(live, server, revision, stage)
        server.commit()
        try:
            # The last value of a setting counts, so the user's other options stay.
            options = [
                *url.normalized_query.get("options", [os.environ.get("PGOPTIONS", "")]),
                f"-csearch_path={TRIAL_SCHEMA}",
            ]
            yield url.update_query_dict({"options": " ".join(options).strip()})
        finally:
            with suppress(sa.exc.DBAPIError):  # The next trial drops it then.
                server.exec_driver_sql(drop)
                server.commit()


def _vacuum_into(source: sa.Connection, empty: Path, stage: Stage) -> None:
    """Unlike a copy of its pages, this leaves out whatever was deleted."""
    pages, free, page_size = (
        source.exec_driver_sql(f"PRAGMA {name}").scalar_one() for name in ("page_count", "freelist_count", "page_size")
    )
    total, shown = (pages - free) * page_size // MEGABYTE + 1, 0
    advance = stage("Copying", total)

    def report() -> None:
        nonlocal shown
        if (written := min(empty.stat().st_size // MEGABYTE, total)) > shown:
            advance(written - shown)
            shown = written

    direct.driver(source).set_progress_handler(report, _STEPS_BETWEEN_REPORTS)
    try:
        direct.driver(source).execute("VACUUM INTO ?", [str(empty)])
    except source.dialect.loaded_dbapi.OperationalError as error:
        if "interrupted" in str(error):  # How SQLite passes on what was raised in `report`.
            raise KeyboardInterrupt from None
        raise CannotStart(f"Cannot write {empty}: {error}. Check that its disk has room.") from None
    advance(total - shown)


def _known(revision: str | None) -> str:
    return revision if revision in database.REVISIONS and revision else database.REVISIONS[-1]


def _clear(folder: Path) -> None:
    for path in (folder / key_ring.KEY_FILE, *folder.glob(f"{database.DATABASE_FILE}*")):
        path.unlink(missing_ok=True)
