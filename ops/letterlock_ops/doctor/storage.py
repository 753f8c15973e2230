"""The database: whether it takes writes, has this version's schema, and is whole."""

import time
from collections.abc import Iterator
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from letterlock_client.units import size
from letterlock_hub import vault
from letterlock_hub.errors import CannotStart
from letterlock_hub.identity import workspaces
from letterlock_ops import database, direct
from letterlock_ops.doctor.context import Context
from letterlock_ops.doctor.findings import Finding, fault, ok, refused, skipped, warning
from letterlock_ops.schema import metadata

RESTORE = "Stop the hub, keep a copy of the database, and run `letterlock restore` on your newest backup in a new home."

_CHECK_POSTGRESQL = "Check that it runs, and the host, port, name, user and password in LETTERLOCK_DATABASE_URL."
_INDEXES = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'index'",
    "postgresql": """
        SELECT relname FROM pg_class JOIN pg_index ON indexrelid = oid WHERE indisvalid AND pg_table_is_visible(oid)
    """,
}
_SERVER = """
    SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
        pg_database_size(current_database()) AS bytes,
        current_setting('server_encoding') AS encoding,
        current_setting('fsync')::bool AS syncs,
        pg_is_in_recovery() OR (
            SELECT reset_val::bool FROM pg_settings WHERE name = 'default_transaction_read_only'
        ) AS is_read_only,
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - (SELECT sum(numbackends) FROM pg_stat_database) AS spare
"""
# Such a lock stops every write to its table. The hub takes none once it has started.
_LOCKERS = sa.text("""
    SELECT DISTINCT pid FROM pg_locks JOIN pg_class ON relation = pg_class.oid
    WHERE granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
    AND relname = ANY(:tables) AND pg_table_is_visible(relation) AND pid IS NOT NULL
""")


def database_works(context: Context) -> Iterator[Finding]:
    try:
        with direct.inspecting(context.settings) as connection:
            yield from _sqlite(context, connection) if context.sqlite_file else _postgresql(context, connection)
    except CannotStart as refusal:
        found = refused("database_unusable", refusal)
        yield replace(found, cure=_CHECK_POSTGRESQL) if "at PostgreSQL" in found.detail else found


def _sqlite(context: Context, connection: sa.Connection) -> Iterator[Finding]:
    assert context.sqlite_file
    connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar()
    database.refuse_a_backup(connection)
    context.usable.add("database")
    try:
        # The reader is still open, so closing this one folds no log into the file.
        with direct.connect(direct.url_of(context.sqlite_file), wait=context.seconds / 2) as writer:
            writer.exec_driver_sql("BEGIN IMMEDIATE")
    except CannotStart as refusal:
        yield refused("database_locked" if "is locked" in str(refusal) else "database_unusable", refusal)
    else:
        yield ok(f"SQLite answers, and holds {size(context.sqlite_file.stat().st_size)}.", str(context.sqlite_file))


def _postgresql(context: Context, connection: sa.Connection) -> Iterator[Finding]:
    from letterlock_hub.store.postgres import READERS, WRITERS

    server, place = connection.exec_driver_sql(_SERVER).one(), direct.place_of(connection)
    if server.encoding != "UTF8":
        raise CannotStart(database.NOT_UTF8)
    yield ok(f"PostgreSQL {server.version} answers, and holds {size(server.bytes)}.", place)
    if server.is_read_only:
        cure = "Name the primary in LETTERLOCK_DATABASE_URL, and reset `default_transaction_read_only` there."
        yield fault("database_read_only", "It takes no writes.", cure, place)
    if not server.syncs:
        cure = "Set `fsync = on` in postgresql.conf, and reload it."
        yield warning("database_not_durable", "A loss of power can lose mail and repeat sends.", cure, place)
    if server.spare < READERS + WRITERS:
        detail = f"Only {max(server.spare, 0)} connections are spare, and a node can need {READERS + WRITERS}."
        yield warning("few_connections", detail, "Raise `max_connections`, and restart PostgreSQL.", place)
    lockers = _lasting_lockers(connection, context.seconds / 2)
    for pid in sorted(lockers):
        cure = f"Let it end, or end it with `SELECT pg_terminate_backend({pid})`."
        yield fault("database_locked", f"Session {pid} has locked a table against the hub's writes.", cure, place)
    if not lockers:  # Or every later read might wait for it.
        context.usable.add("database")


def _lasting_lockers(connection: sa.Connection, seconds: float) -> set[int]:
    def lockers() -> set[int]:
        return set(connection.scalars(_LOCKERS, {"tables": list(metadata.tables)}))

    deadline, found = time.monotonic() + seconds, lockers()
    while found and time.monotonic() < deadline:
        time.sleep(0.1)
        found &= lockers()
    return found


def schema_fits(context: Context) -> Iterator[Finding]:
    with direct.inspecting(context.settings) as connection:
        try:
            if (revision := database.revision_of(connection)) is None:
                raise database.not_set_up(context.settings)
        except CannotStart as refusal:
            yield refused("schema_unusable", refusal)
            return
        versions = f"The schema is at {revision}, and this version's is {database.REVISIONS[-1]}."
        if database.is_behind(revision):
            yield warning("schema_behind", versions, "Make a backup, and start this version, which migrates it.")
            return
        if lacking := _lacking_columns(connection):
            yield fault("schema_incomplete", f"The database lacks {', '.join(lacking)}.", RESTORE)
            return
        if not (vault.has_key(tx := direct.timed_transaction(connection)) and workspaces.live_ids(tx)):
            yield refused("schema_unusable", database.not_set_up(context.settings))
            return
        context.usable.add("schema")
        if revision not in database.REVISIONS:
            cure = "This version can serve it. Finish the upgrade when you can, since a later schema may shut it out."
            yield warning("schema_ahead", versions, cure)
        else:
            yield from list(_lacking_indexes(connection)) or [ok(f"The schema is this version's, {revision}.")]


def _lacking_columns(connection: sa.Connection) -> list[str]:
    stored = {
        table: {column["name"] for column in columns}
        for (_, table), columns in sa.inspect(connection).get_multi_columns(filter_names=list(metadata.tables)).items()
    }
    return [
        *(f"the table {name}" for name in metadata.tables if name not in stored),
        *(
            f"the column {name}.{column.name}"
            for name, columns in stored.items()
            for column in metadata.tables[name].columns
            if column.name not in columns
        ),
    ]


def _lacking_indexes(connection: sa.Connection) -> Iterator[Finding]:
    """Some hold a promise, such as one task at a time."""
    stored = set(connection.exec_driver_sql(_INDEXES[connection.dialect.name]).scalars())
    for index in (index for table in metadata.sorted_tables for index in table.indexes if index.name not in stored):
        create = " ".join(str(sa.schema.CreateIndex(index).compile(connection)).split())
        cure = f"Run this on it: DROP INDEX IF EXISTS {index.name}; {create};"
        yield fault("schema_incomplete", f"The database lacks the index {index.name}.", cure)


def is_whole(context: Context) -> Iterator[Finding]:
    """This reads every page, which on a large database takes longer than it may."""
    if context.sqlite_file is None:
        return
    deadline = time.monotonic() + context.seconds / 2
    with direct.inspecting(context.settings) as connection:
        direct.driver(connection).set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            is_sound = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
        except DBAPIError as error:
            if "interrupted" in str(error.orig):
                yield skipped("The database is too large to be read in this time.", "Raise --timeout.")
                return
            is_sound = False
    if is_sound:
        yield ok("SQLite finds its pages sound.")
    else:
        yield fault("database_damaged", "SQLite finds a damaged page.", RESTORE, str(context.sqlite_file))
