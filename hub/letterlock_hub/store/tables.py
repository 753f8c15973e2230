"""Tables whose columns are the fields of a dataclass, so that a row's shape is written once.

Times are seconds since the epoch. A list, dict or `Any` is stored as JSON text. A `Literal` field gets a CHECK,
except `reason`: a release may add reasons without a migration.
"""

import dataclasses
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, Literal, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from letterlock_hub.store.sets import RowWrite, among, one_row, packed
from letterlock_hub.store.statements import Choice, Query, Row, Statement, is_in, param, tuple_of
from letterlock_hub.store.transaction import Transaction

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

# Ids sort bytewise on both databases, whatever the locale.
_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
# Only a key declared as INTEGER numbers itself on SQLite, where it has 64 bits too.
_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_PLAIN: dict[Any, Any] = {
    str: sa.Text(),
    int: _INTEGER,
    float: sa.Double(),
    bool: sa.Boolean(),
    bytes: sa.LargeBinary(),
}
# The SQL for the stored form of each default that is empty. False is looked up by its text, since it equals 0.
_EMPTY = {"None": "NULL", "False": "false", "0": "0", "0.0": "0", "": "''"} | {
    text: f"'{text}'" for text in ("null", "[]", "{}")
}


class Missing(LookupError):
    """A row that another refers to. Only erasure removes such rows, and may just have done so."""


class _Write(NamedTuple):
    statement: Statement
    json: list[str]
    """Those of its values that are to be encoded."""


class _Insert(NamedTuple):
    """Binds only the columns that this process has seen in use. Most of a wide row is empty, and is in the SQL."""

    write: _Write
    names: list[str]
    values_of: Callable[[Any], tuple[Any, ...]]
    others_of: Callable[[Any], tuple[Any, ...]]
    defaults: tuple[Any, ...]
    """Of the other columns."""


class Table(Generic[Row]):
    def __init__(
        self,
        name: str,
        row: type[Row],
        *extras: Any,
        key: Sequence[str] = ("id",),
        added_from: str = "",
        in_sets: bool = False,
    ) -> None:
        """The columns from `added_from` on came by migration. The database has their defaults, for older releases.

        `in_sets` is for `Transaction.in_sets`. A table that another such table refers to may itself refer to none.
        """
        self._in_sets = in_sets
        self._row = row
        self._key = {f"key_{name}": name for name in key}
        self._json: list[str] = []
        self._decoders: list[tuple[int, Callable[[Any], Any]]] = []
        hints = typing.get_type_hints(row)
        fields = [field.name for field in dataclasses.fields(typing.cast(Any, row))]
        items = [item for index, field in enumerate(fields) for item in self._column(index, field, hints[field])]
        self.sql = sa.Table(name, metadata, *items, sa.PrimaryKeyConstraint(*key), *extras)
        self.c = self.sql.c
        for added in dataclasses.fields(typing.cast(Any, row))[fields.index(added_from) :] if added_from else ():
            self._give_default(added)
        self._by_key = [self.c[field] == param(f"key_{field}") for field in key]
        self._insert: _Insert | None = None
        self._get = self.query(*self._by_key)
        self._lock = self.query(*self._by_key, lock=True)
        first = self.c[key[0]]
        self._get_all, self._lock_all = (
            self.query(among(first, "ids"), order_by=[first], lock=lock).by_key() for lock in (False, True)
        )
        self._delete = Statement(lambda: sa.delete(self.sql).where(*self._by_key))
        self._updates: dict[tuple[str, ...], _Write] = {}

    def _write(self, names: Sequence[str], key: Sequence[str] = (), constants: Mapping[str, str] = {}) -> _Write:
        shape = (self.sql, names, key, constants)
        statement = RowWrite(*shape) if self._in_sets else Statement(one_row(*shape))
        return _Write(statement, [name for name in names if name in self._json])

    def _insert_for(self, row: Row) -> _Insert:
        """One that binds what the last one did, and what this row needs."""
        names, constants, defaults = [], {}, []
        for field in dataclasses.fields(typing.cast(Any, self._row)):
            default, is_in_use = _default_of(field), self._insert is not None and field.name in self._insert.names
            if is_in_use or default or getattr(row, field.name) != default or not (sql := self._sql_of(field)):
                names.append(field.name)
            else:
                constants[field.name] = sql
                defaults.append(default)
        values_of, others_of = tuple_of(attrgetter, names), tuple_of(attrgetter, list(constants))
        return _Insert(self._write(names, (), constants), names, values_of, others_of, tuple(defaults))

    def _sql_of(self, field: dataclasses.Field[Any]) -> str | None:
        return _EMPTY.get(str(self._stored_default(field)))

    def _stored_default(self, field: dataclasses.Field[Any]) -> Any:
        return to_json(_default_of(field)).decode() if field.name in self._json else _default_of(field)

    def _column(self, index: int, name: str, hint: Any) -> list[Any]:
        nullable = typing.get_origin(hint) in (types.UnionType, typing.Union)
        if nullable:
            (hint,) = set(typing.get_args(hint)) - {types.NoneType}
        if typing.get_origin(hint) is Literal:
            check = sa.CheckConstraint(is_in(sa.column(name), *typing.get_args(hint)), name=name)
            column = sa.Column(name, Choice(typing.get_args(hint)), nullable=nullable)
            return [column, *([] if name == "reason" else [check])]
        if hint not in _PLAIN:
            self._json.append(name)
            self._decoders.append((index, from_json))
            return [sa.Column(name, sa.Text(), nullable=False)]
        if hint is bool:
            self._decoders.append((index, bool))
        is_id = hint is str and (name == "id" or name.endswith("_id"))
        return [sa.Column(name, _ID if is_id else _PLAIN[hint], nullable=nullable)]

    def _give_default(self, field: dataclasses.Field[Any]) -> None:
        if (value := self._stored_default(field)) is not None:
            self.c[field.name].server_default = sa.DefaultClause(sa.literal(value))

    def load(self, stored: Sequence[Any]) -> Row:
        values = list(stored)
        for index, decode in self._decoders:
            values[index] = decode(values[index])
        return self._row(*values)

    def query(
        self,
        *where: sa.ColumnElement[bool],
        order_by: Sequence[sa.ColumnElement[Any]] = (),
        limit: int | sa.BindParameter[Any] | None = None,
        lock: bool = False,
        skip_locked: bool = False,
    ) -> Query[Row]:
        def build() -> sa.Select[Any]:
            select = sa.select(self.sql).where(*where).order_by(*order_by)
            if limit is not None:
                select = select.limit(sa.literal_column(str(limit)) if isinstance(limit, int) else limit)
            return select.with_for_update(key_share=True, skip_locked=skip_locked) if lock else select

        return Query(build, self.load)

    def insert(self, tx: Transaction, row: Row) -> Row:
        if (insert := self._insert) is None or insert.others_of(row) != insert.defaults:
            insert = self._insert = self._insert_for(row)
        _run(tx, insert.write, dict(zip(insert.names, insert.values_of(row), strict=True)))
        return row

    def get(self, tx: Transaction, *key: Any) -> Row | None:
        return tx.first(self._get, **self._keyed(key))

    def read_ahead(self, tx: Transaction, *key: Any) -> None:
        """For a `get` to come: see `Transaction.read_ahead`."""
        tx.read_ahead(self._get, **self._keyed(key))

    def must_get(self, tx: Transaction, *key: Any) -> Row:
        """Read a row that another row refers to."""
        return self._existing(self.get(tx, *key))

    def lock(self, tx: Transaction, *key: Any) -> Row:
        """Read a row that only erasure deletes, and keep others from changing it until this transaction ends."""
        return self._existing(tx.first(self._lock, **self._keyed(key)))

    def get_all(self, tx: Transaction, ids: Collection[str], *, lock: bool = False) -> list[Row]:
        """Those that exist, in the order of their ids. Two callers thus take their locks in the same order."""
        return self.get_all_later(tx, ids, lock=lock)()

    def get_all_later(self, tx: Transaction, ids: Collection[str], *, lock: bool = False) -> Callable[[], list[Row]]:
        """As `get_all`, through `Transaction.later`."""
        if len(ids) > 1:
            rows = tx.later(self._lock_all if lock else self._get_all, ids=packed(ids))
        elif ids:
            rows = tx.later(self._lock if lock else self._get, **self._keyed([*ids]))
        else:
            return list
        return lambda: list(map(self.load, rows()))

    def update(self, tx: Transaction, row: Row, /, **changes: Any) -> None:
        """Change the stored row, and the object with it."""
        names = tuple(changes)
        if (write := self._updates.get(names)) is None:
            write = self._updates[names] = self._write(names, list(self._key.values()))
        _run(tx, write, self._with_key(row, changes.copy()))
        vars(row).update(changes)

    def delete(self, tx: Transaction, row: Row) -> None:
        tx.run(self._delete, **self._with_key(row, {}))

    def _existing(self, row: Row | None) -> Row:
        if row is None:
            raise Missing(f"a row of {self.sql.name} is missing")
        return row

    def _keyed(self, key: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._key, key, strict=True))

    def _with_key(self, row: Row, values: dict[str, Any]) -> dict[str, Any]:
        for parameter, name in self._key.items():
            values[parameter] = getattr(row, name)
        return values


def _run(tx: Transaction, write: _Write, values: dict[str, Any]) -> None:
    for name in write.json:
        values[name] = to_json(values[name]).decode()
    tx.run_with(write.statement, values)


def _default_of(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def belongs_to(column: str, table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{table}.id"])


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    """`letterlock_ops.schema` gives PostgreSQL the same condition. Naming that dialect here would load it."""
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where))


def as_indexed(where: str) -> sa.ColumnElement[bool]:
    """A partial index's condition, word for word, so that the index is used. Its names mean the innermost table."""
    return sa.literal_column(f"({where})")
