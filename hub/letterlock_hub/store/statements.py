"""Statements that Core compiles once and the driver runs directly.

That is twice as fast as executing through Core, and skips its type processors: parameters are plain
strings, numbers and bytes.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Generic, Self, TypeVar, cast

import sqlalchemy as sa

from letterlock_hub.store import shapes

Row = TypeVar("Row")
Bind = Callable[[Mapping[str, Any]], Any]
Clause = sa.ClauseElement | Callable[[], sa.ClauseElement]
"""A function builds it only when it is first run, and leaves nothing but its SQL in memory."""

PLAN_EACH_TIME = "/* plan each time */"
"""A plan that PostgreSQL made for a set while the table was small would go on scanning the table as it grows."""
BY_KEY = "/* by key */"
"""PostgreSQL is not let scan a table for such a statement, so one plan serves whatever the table's size."""


class Statement:
    _is_by_key = False

    def __init__(self, clause: Clause) -> None:
        self._given = clause
        self._compiled: dict[str, tuple[str, Bind]] = {}

    @property
    def _clause(self) -> sa.ClauseElement:
        return self._given if isinstance(self._given, sa.ClauseElement) else self._given()

    def by_key(self) -> Self:
        """For one that uses `among`, and has only one index to choose. Planning can cost more than running it."""
        self._is_by_key = True
        return self

    def compile(self, dialect: sa.Dialect) -> tuple[str, Bind]:
        """Return the SQL, and what turns named values into the driver's parameters."""
        if (known := self._compiled.get(dialect.name)) is None:
            sql, order, fixed = shapes.compiled(self._clause, dialect)
            sql = sql.replace(PLAN_EACH_TIME, BY_KEY) if self._is_by_key else sql
            known = self._compiled[dialect.name] = (sql, _binder(order, fixed))
        return known


def _binder(order: Sequence[str] | None, fixed: dict[str, Any]) -> Bind:
    if order is None:
        return lambda values: {**fixed, **values}
    pick = tuple_of(itemgetter, order)
    return (lambda values: pick({**fixed, **values})) if fixed else pick


def tuple_of(getter: Callable[..., Callable[[Any], Any]], names: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """An `itemgetter` or an `attrgetter` that gives a tuple for fewer than two names too."""
    if len(names) != 1:
        return getter(*names) if names else lambda _: ()
    only = getter(*names)
    return lambda source: (only(source),)


class Query(Statement, Generic[Row]):
    def __init__(self, clause: Clause, load: Callable[[Sequence[Any]], Row]) -> None:
        super().__init__(clause)
        self.load = load


def any_rows(*queries: Statement) -> Statement:
    """One statement that tells whether any of the queries would find a row."""
    # Directly under EXISTS, PostgreSQL drops a query's order, and with it the reason to use its index.
    selects = (cast("sa.Select[Any]", each._clause) for each in queries)
    subqueries = (
        each.with_only_columns(sa.literal_column("1"), maintain_column_froms=True).subquery() for each in selects
    )
    return Statement(sa.select(sa.or_(*(sa.exists().select_from(each) for each in subqueries))))


def param(name: str) -> sa.BindParameter[Any]:
    return sa.bindparam(name)


NOW = sa.cast(param("now"), sa.Double)
"""For a statement that is run with `now=tx.now`. The cast tells PostgreSQL its type."""


class Choice(sa.Text):
    """Text that is one of a `Literal`'s values."""

    def __init__(self, values: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.values = values


def is_in(column: sa.ColumnElement[Any], *states: str) -> sa.ColumnElement[bool]:
    """Compare with constants of our own, written out: a bound value would keep partial indexes from being used."""
    if isinstance(column.type, Choice) and (unknown := set(states) - set(column.type.values)):
        raise ValueError(f"{column} is never {sorted(unknown)}")
    literals = [sa.literal_column(f"'{state}'", sa.Text) for state in states]
    return column == literals[0] if len(literals) == 1 else column.in_(literals)
