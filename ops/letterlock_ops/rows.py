"""Copy rows between SQLite and PostgreSQL and compare them, holding a few megabytes or one large row at a time.

The caller opens the transactions. A function of one table takes the drivers' own connections.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import sqlalchemy as sa

from letterlock_hub.errors import CannotStart
from letterlock_ops import database
from letterlock_ops.direct import driver

BATCH_ROWS = 5000
BATCH_BYTES = 4 * 2**20

Advance = Callable[[int], None]
Stage = Callable[[str, int], Advance]
"""Is told of each stage and its size, and returns what to call as that stage gets on."""

OF_MIGRATIONS = {"alembic_version", "hub_schema"}

_TYPES = {str: "text", int: "int8", float: "float8", bool: "bool", bytes: "bytea"}
# How to drop each and how to make it again, with foreign keys last.
_KEYS_AND_INDEXES = """
    SELECT contype = 'f', 'ALTER TABLE ' || conrelid::regclass || ' DROP CONSTRAINT ' || quote_ident(conname),
        'ALTER TABLE ' || conrelid::regclass || ' ADD CONSTRAINT ' || quote_ident(conname) || ' '
        || pg_get_constraintdef(oid)
    FROM pg_constraint WHERE contype IN ('p', 'u', 'f') AND conrelid = ANY(%(tables)s::text[]::regclass[])
    UNION ALL
    SELECT false, 'DROP INDEX ' || indexrelid::regclass, pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = ANY(%(tables)s::text[]::regclass[])
        AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
    ORDER BY 1, 2
"""
# The default way to compress long values takes several times as long.
_WITH_LZ4 = """
    SELECT set_config(name, 'lz4', true) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)
"""


def make_schema(empty: sa.Connection, revision: str) -> list[sa.Table]:
    """Return the tables to fill, each after those that it refers to. The code's own may be of a later revision."""
    database.upgrade(empty, revision)
    (made := sa.MetaData()).reflect(empty)
    return [table for table in made.sorted_tables if table.name not in OF_MIGRATIONS]


def count(source: sa.Connection, tables: list[sa.Table]) -> int:
    return sum(source.exec_driver_sql(f'SELECT count(*) FROM "{table.name}"').scalar_one() for table in tables)


def to_postgresql(source: sa.Connection, empty: sa.Connection, revision: str, stage: Stage) -> None:
    total = count(source, tables := make_schema(empty, revision))
    with _loading(driver(empty), tables):
        advance = stage("Copying", total)
        for table in tables:
            copy(driver(source), driver(empty), table, advance)
    advance = stage("Comparing", total)
    for table in tables:
        compare(driver(source), driver(empty), table, advance)


@contextmanager
def _loading(target: Any, tables: list[sa.Table]) -> Iterator[None]:
    """Do without keys and indexes meanwhile. Made at the end, each is one sort, and not a random write for each row."""
    found = target.execute(_KEYS_AND_INDEXES, {"tables": [f'"{table.name}"' for table in tables]}).fetchall()
    for _, drop, _ in reversed(found):
        target.execute(drop)
    target.execute(_WITH_LZ4)
    yield
    for *_, make in found:
        target.execute(make)
    for table in tables:
        if (column := table.autoincrement_column) is not None:
            target.execute(
                f'SELECT setval(pg_get_serial_sequence(%s, %s), max("{column.name}")) FROM "{table.name}"'
                f' WHERE "{column.name}" > 0',
                [table.name, column.name],
            )
        target.execute(f'ANALYZE "{table.name}"')  # Or the first queries are planned for empty tables.


def to_sqlite(source: sa.Connection, empty: sa.Connection, revision: str, stage: Stage) -> None:
    advance = stage("Copying", count(source, tables := make_schema(empty, revision)))
    for table in tables:
        insert = f'INSERT INTO "{table.name}" ({_names(table.c)}) VALUES ({", ".join("?" * len(table.c))})'
        with closing(driver(source).cursor(binary=True).stream(_select(table))) as rows:
            driver(empty).executemany(insert, _counted(rows, advance))


def from_schema(schema: str, empty: sa.Connection, revision: str, stage: Stage) -> None:
    """Within one PostgreSQL database, where the rows need not leave the server."""
    tables = make_schema(empty, revision)
    advance, target = stage("Copying", len(tables)), driver(empty)
    with _loading(target, tables):
        for table in tables:
            target.execute(f'INSERT INTO "{table.name}" ({_names(table.c)}) {_select(table, f"{schema}.")}')
            advance(1)


def copy(source: Any, target: Any, table: sa.Table, advance: Advance) -> None:
    with closing(source.execute(_select(table))) as rows:
        # One COPY for each batch: libpq buffers without limit whatever the server has not yet taken.
        while copied := _copy_batch(rows, target, table):
            advance(copied)


def compare(source: Any, target: Any, table: sa.Table, advance: Advance) -> None:
    # SQLite orders text by its bytes, whatever the locale.
    order = [f'"{key.name}"' + ' COLLATE "C"' * (key.type.python_type is str) for key in table.primary_key]
    with (
        closing(source.execute(f"{_select(table)} ORDER BY {_names(table.primary_key)}")) as originals,
        closing(target.cursor(binary=True).stream(f"{_select(table)} ORDER BY {', '.join(order)}")) as copies,
    ):
        for number, original in enumerate(chain(originals, [None]), 1):  # The copy must end there too.
            if original != next(copies, None):
                raise CannotStart(f"The copy of {table.name} differs at row {number}. Nothing was changed.")
            if original is not None:
                advance(1)


def _copy_batch(rows: Any, target: Any, table: sa.Table) -> int:
    copied = size = 0
    with target.cursor().copy(f'COPY "{table.name}" ({_names(table.c)}) FROM STDIN (FORMAT BINARY)') as batch:
        batch.set_types([_TYPES[column.type.python_type] for column in table.c])
        for row in rows:
            try:
                batch.write_row(row)
            except (TypeError, AttributeError, ValueError, struct.error):  # SQLite lets any column hold anything.
                raise CannotStart(
                    f"A row of {table.name} holds a value of the wrong type. Nothing was changed."
                ) from None
            copied += 1
            size += sum(len(value) for value in row if isinstance(value, str | bytes))
            if copied == BATCH_ROWS or size >= BATCH_BYTES:
                break
    return copied


def _counted(rows: Iterable[Any], advance: Advance) -> Iterator[Any]:
    number = 0
    for number, row in enumerate(rows, 1):
        yield row
        if number % BATCH_ROWS == 0:
            advance(BATCH_ROWS)
    advance(number % BATCH_ROWS)


def _select(table: sa.Table, prefix: str = "") -> str:
    return f'SELECT {_names(table.c)} FROM {prefix}"{table.name}"'


def _names(columns: Any) -> str:
    return ", ".join(f'"{column.name}"' for column in columns)
