"""Find one row, or one page of rows, among those that a caller may see."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from itertools import accumulate
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from letterlock_client.models import Page, Paging
from letterlock_hub.errors import NotFound
from letterlock_hub.store.sets import among, packed
from letterlock_hub.store.statements import Row, Statement, param
from letterlock_hub.store.tables import Table
from letterlock_hub.store.transaction import Transaction

Conditions = list[sa.ColumnElement[bool]]

PAGE_CHARACTERS = 10_000_000
IDS_AT_ONCE = 1000


class _Broad(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Broad)
def _as_it_is(element: _Broad, compiler: SQLCompiler, **options: Any) -> str:
    condition = compiler.process(element.clauses, **options)
    return f"likely({condition})" if compiler.dialect.name == "sqlite" else f"({condition})"


def broad(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Mark a condition that most rows meet, such as being in the workspace.

    SQLite keeps no statistics here, and would otherwise prefer its index to that of a narrower filter.
    """
    return _Broad(condition)


def unindexed(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Only check these, on rows that a list of ids finds. SQLite would take even a `broad` one to be narrower."""
    return sa.case((sa.and_(*conditions), sa.true()), else_=sa.false())


def any_row(*where: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """EXISTS, looked up for each row. Within an OR, PostgreSQL may read the whole table for a plain one."""
    return sa.select(sa.literal_column("1")).where(*where).limit(sa.literal_column("1")).scalar_subquery().is_not(None)


def find(tx: Transaction, table: Table[Row], what: str, *where: sa.ColumnElement[bool]) -> Row:
    if (row := tx.first(table.query(*where))) is None:
        raise NotFound(what)
    return row


def page(
    tx: Transaction,
    table: Table[Row],
    paging: Paging,
    *where: sa.ColumnElement[bool],
    size: sa.ColumnElement[int] | None = None,
) -> Page[Any]:
    """Given each row's `size` in characters, a page of large rows ends early."""
    after, order = window(table.c.id, paging.after, paging)
    if size is None:
        return cut(tx.all(table.query(*where, *after, order_by=[order], limit=paging.limit + 1)), paging)
    sizes = tx.tuples(
        Statement(sa.select(table.c.id, size).where(*where, *after).order_by(order).limit(paging.limit + 1))
    )
    count = min(paging.limit, max(1, fitting([each for _, each in sizes], PAGE_CHARACTERS)))
    items = tx.all(table.query(*where, *after, order_by=[order], limit=count)) if sizes else []
    return Page(items=items, next=sizes[count - 1][0] if len(sizes) > count else None)


def fitting(sizes: list[int], room: int) -> int:
    """How many, from the first, fit together."""
    return bisect_right(list(accumulate(sizes)), room)


def window(column: sa.ColumnElement[Any], after: Any, paging: Paging) -> tuple[Conditions, sa.ColumnElement[Any]]:
    """Return the condition for the rows that follow `after`, and their order."""
    forward = paging.order == "asc"
    beyond = [] if after is None else [column > after if forward else column < after]
    return beyond, column.asc() if forward else column.desc()


def cut(rows: list[Any], paging: Paging) -> Page[Any]:
    """Make a page of rows that were fetched with one to spare."""
    items = rows[: paging.limit]
    return Page(items=items, next=items[-1].id if len(rows) > paging.limit else None)


def matching(pairs: Iterable[tuple[sa.ColumnElement[Any], Any]]) -> Conditions:
    """Compare each column with its value, leaving out the filters that were not given."""
    return [column == value for column, value in pairs if value is not None]


def one_of(column: sa.ColumnElement[str], values: Iterable[str]) -> sa.ColumnElement[bool]:
    return among(column, sa.literal(packed(values)))


def not_before(column: sa.ColumnElement[Any], since: datetime | None) -> Conditions:
    return [] if since is None else [column >= since.timestamp()]


def ids_after(tx: Transaction, table: Table[Any], column: str, owner_id: str, after: str) -> list[str]:
    """A page of the ids of what a workspace, a conversation or a task holds, for an export."""
    return [row_id for (row_id,) in tx.tuples(_following(table, column), owner=owner_id, after=after)]


@cache
def _following(table: Table[Any], column: str) -> Statement:
    # Sorting by an expression keeps the database on the owner's own index, and off that of all the rows.
    place = table.c.id if column == "workspace_id" else table.c.id + ""
    where = (table.c[column] == param("owner"), place > param("after"))
    return Statement(sa.select(table.c.id).where(*where).order_by(place).limit(IDS_AT_ONCE))
