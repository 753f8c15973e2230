"""Tables whose columns are the fields of a dataclass, so that a row's shape is written once.

Times are seconds since the epoch. A list, dict or `Any` is stored as JSON text. A `Literal` field gets a CHECK,
except `reason`: a release may add reasons without a migration.
"""

import dataclasses
import types
import typing
from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, Literal

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from letterlock_hub.store.sets import RowWrite, among, one_row, packed
from letterlock_hub.store.statements import Choice, Query, Row, Statement, is_in, param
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


class Missing(LookupError):
    """A row that another refers to. Only erasure removes such rows, and may just have done so."""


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
        self._key = tuple(key)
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
        self._insert = self._write(fields)
        self._get = self.query(*self._by_key)
        self._lock = self.query(*self._by_key, lock=True)
        first = self.c[key[0]]
        self._get_all, self._lock_all = (
            self.query(among(first, "ids"), order_by=[first], lock=lock) for lock in (False, True)
        )
        self._delete = Statement(sa.delete(self.sql).where(*self._by_key))
        self._updates: dict[tuple[str, ...], Statement] = {}

    def _write(self, names: Sequence[str], key: Sequence[str] = ()) -> Statement:
        return RowWrite(self.sql, names, key) if self._in_sets else Statement(one_row(self.sql, names, key))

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
        value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if (value := self._encode({field.name: value})[field.name]) is not None:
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
        select = sa.select(self.sql).where(*where).order_by(*order_by)
        if limit is not None:
            select = select.limit(sa.literal_column(str(limit)) if isinstance(limit, int) else limit)
        if lock:
            select = select.with_for_update(key_share=True, skip_locked=skip_locked)
        return Query(select, self.load)

    def insert(self, tx: Transaction, row: Row) -> Row:
        tx.run(self._insert, **self._encode(vars(row)))
        return row

    def get(self, tx: Transaction, *key: Any) -> Row | None:
        return tx.first(self._get, **self._keyed(key))

    def must_get(self, tx: Transaction, *key: Any) -> Row:
        """Read a row that another row refers to."""
        return self._existing(self.get(tx, *key))

    def lock(self, tx: Transaction, *key: Any) -> Row:
        """Read a row that only erasure deletes, and keep others from changing it until this transaction ends."""
        return self._existing(tx.first(self._lock, **self._keyed(key)))

    def get_all(self, tx: Transaction, ids: Collection[str], *, lock: bool = False) -> list[Row]:
        """Those that exist, in the order of their ids. Two callers thus take their locks in the same order."""
        if len(ids) > 1:
            return tx.all(self._lock_all if lock else self._get_all, ids=packed(ids))
        return tx.all(self._lock if lock else self._get, **self._keyed([*ids])) if ids else []

    def update(self, tx: Transaction, row: Row, /, **changes: Any) -> None:
        """Change the stored row, and the object with it."""
        names = tuple(changes)
        if (statement := self._updates.get(names)) is None:
            statement = self._updates[names] = self._write(names, self._key)
        tx.run(statement, **self._encode(changes), **self._key_of(row))
        vars(row).update(changes)

    def delete(self, tx: Transaction, row: Row) -> None:
        tx.run(self._delete, **self._key_of(row))

    def _existing(self, row: Row | None) -> Row:
        if row is None:
            raise Missing(f"a row of {self.sql.name} is missing")
        return row

    def _keyed(self, key: Sequence[Any]) -> dict[str, Any]:
        return {f"key_{name}": value for name, value in zip(self._key, key, strict=True)}

    def _key_of(self, row: Row) -> dict[str, Any]:
        return {f"key_{name}": getattr(row, name) for name in self._key}

    def _encode(self, values: dict[str, Any]) -> dict[str, Any]:
        return values | {name: to_json(values[name]).decode() for name in self._json if name in values}


def belongs_to(column: str, table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{table}.id"])


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def as_indexed(where: str) -> sa.ColumnElement[bool]:
    """A partial index's condition, word for word, so that the index is used. Its names mean the innermost table."""
    return sa.literal_column(f"({where})")
