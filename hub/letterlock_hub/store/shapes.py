"""Compile a query once for each shape, so that one which is built from a caller's filters costs little the next time.

Core's own cache would keep the values of a shape's first use, such as words that have since been erased.
"""

from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

MOST_SHAPES = 1000


class Compiled(NamedTuple):
    sql: str
    order: list[str] | None
    """Of the parameters, if the driver takes them by position."""
    fixed: dict[str, Any]
    """The values that were given when the statement was built."""


class _Place(NamedTuple):
    """Stands for the value of one of a shape's parameters."""

    number: int


_shapes: dict[object, Compiled] = {}


def compiled(clause: sa.ClauseElement, dialect: sa.Dialect) -> Compiled:
    if not isinstance(clause, sa.Select) or (key := clause._generate_cache_key()) is None:
        return _compile(clause, dialect, None)
    given = key.bindparams
    shape = (dialect.name, key.key, *(each.required for each in given))
    if (known := _shapes.get(shape)) is None:
        if len(_shapes) >= MOST_SHAPES:
            _shapes.clear()
        known = _shapes[shape] = _compile(clause, dialect, key)
    fixed = {
        name: given[each.number].effective_value if isinstance(each, _Place) else each
        for name, each in known.fixed.items()
    }
    return known._replace(fixed=fixed)


def _compile(clause: sa.ClauseElement, dialect: sa.Dialect, key: Any) -> Compiled:
    made = clause.compile(dialect=dialect, cache_key=key)
    assert isinstance(made, SQLCompiler)
    places = key and [sa.bindparam(None, _Place(number)) for number in range(len(key.bindparams))]
    required = {name: None for bind, name in made.bind_names.items() if bind.required}
    values = made.construct_params(required, extracted_parameters=places, escape_names=False) or {}
    return Compiled(made.string, made.positiontup, {name: values[name] for name in values.keys() - required.keys()})
