"""One statement for a set of rows. The set travels as one value in JSON, so the SQL is the same for any size."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from letterlock_hub.store.statements import BY_KEY, PLAN_EACH_TIME, Choice, Statement, param, tuple_of
from letterlock_hub.store.upserts import Upsert


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _as_a_subquery(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    as_numbers = "::bigint[]" * isinstance(next(iter(element.clauses)).type, sa.Integer)
    texts = f"ARRAY(SELECT json_array_elements_text(CAST({values} AS json)))"
    return f"{column} = ANY({texts}{as_numbers}) {PLAN_EACH_TIME}"


def among(column: sa.ColumnElement[Any], name: str | sa.BindParameter[str]) -> sa.ColumnElement[bool]:
    """The column is one of some texts or integers, which the statement takes as `name=packed(values)`."""
    return _Among(column, param(name) if isinstance(name, str) else name)


class _AmongDigests(FunctionElement[bool]):
    inherit_cache = True


@compiles(_AmongDigests)
def _as_slices(element: _AmongDigests, compiler: SQLCompiler, **options: Any) -> str:
    column, joined, length = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        starts = f"SELECT 1 UNION ALL SELECT n + {length} FROM starts WHERE n + {length} < length({joined})"
        return f"{column} IN (WITH RECURSIVE starts(n) AS ({starts}) SELECT substr({joined}, n, {length}) FROM starts)"
    joined = f"CAST({joined} AS bytea)"
    slices = f"SELECT substr({joined}, n, {length}) FROM generate_series(1, length({joined}), {length}) AS n"
    return f"{column} = ANY(ARRAY({slices})) {PLAN_EACH_TIME}"


def among_digests(column: sa.ColumnElement[bytes], name: str, length: int) -> sa.ColumnElement[bool]:
    """As `among`, for bytes of one length, which JSON cannot hold. The statement takes them joined."""
    return _AmongDigests(column, param(name), sa.literal_column(str(length)))


def stored_among(column: sa.Column[str], name: str, *scope: sa.ColumnElement[bool]) -> Statement:
    """Which of some texts are in a key's last column. With `among`, PostgreSQL may read all of the key's `scope`."""
    given = _Texts(param(name)).table_valued("value").alias("given")
    found = sa.select(column).where(*scope, column == given.c.value).scalar_subquery()
    return Statement(sa.select(given.c.value).where(found.is_not(None)).suffix_with(BY_KEY))


class _Texts(FunctionElement[str]):
    inherit_cache = True
    name = "texts"


@compiles(_Texts)
def _as_a_table(element: _Texts, compiler: SQLCompiler, **options: Any) -> str:
    values = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return f"json_each({values})"
    return f"json_array_elements_text(CAST({values} AS json))"


def packed(values: Iterable[Any]) -> str:
    return to_json(list(values), inf_nan_mode="strings").decode()


def one_row(
    table: sa.Table, names: Sequence[str], key: Sequence[str] = (), constants: Mapping[str, str] = {}
) -> sa.ClauseElement:
    """Insert a row or, given a `key`, change one. Parameters are named as columns, and the key's with `key_`.

    `constants` has the SQL for further columns of an insert.
    """
    values: dict[str, sa.ColumnElement[Any]] = {name: param(name) for name in names}
    values |= {name: sa.literal_column(sql) for name, sql in constants.items()}
    where = [table.c[name] == param(f"key_{name}") for name in key]
    return table.update().where(*where).values(values) if key else table.insert().values(values).inline()


class RowWrite(Statement):
    """A write of `one_row`, of which `Transaction.in_sets` may run many as one."""

    def __init__(
        self,
        table: sa.Table,
        names: Sequence[str],
        key: Sequence[str] = (),
        constants: Mapping[str, str] = {},
        *,
        if_new: bool = False,
    ) -> None:
        """With `if_new`, an insert passes over a row that is there already."""
        super().__init__(Upsert(table) if if_new else one_row(table, names, key, constants))
        self._constants = constants
        self._on_conflict = " ON CONFLICT DO NOTHING" * if_new
        self._binary = [name for name in names if isinstance(table.c[name].type, sa.LargeBinary)]
        self.table, self.key = table, [f"key_{name}" for name in key]
        self._names = list(names)
        self.has_a_set = len(key) < 2 and not any(isinstance(table.c[name].type, sa.LargeBinary) for name in key)
        """Whether `for_a_set` can name its rows."""
        self.key_of = tuple_of(itemgetter, self.key)
        self.choices_of = tuple_of(itemgetter, [name for name in names if isinstance(table.c[name].type, Choice)])
        """A set changes its rows in any order, which a partial unique index allows only if all get the same state."""
        self._for_a_set = ""

    def for_a_set(self, dialect: sa.Dialect) -> str:
        """PostgreSQL's SQL for all the `rows` at once. It inserts them in their order."""
        if not self._for_a_set:
            quote, table = dialect.identifier_preparer.quote, self.table
            types = {quote(name): table.c[name].type.compile(dialect) for name in self._names}
            given = f"given({', '.join(f'{name} {kind}' for name, kind in types.items())})"
            columns = ", ".join([*types, *map(quote, self._constants)])
            if self.key:
                # As a join, this would need a new plan whenever the table has grown.
                key, rows = table.c[self.key[0].removeprefix("key_")], "CAST(%(rows)s AS jsonb)"
                own = f"{table.name}.{quote(key.name)}"
                keys = (
                    f"SELECT CAST(jsonb_object_keys({rows}) AS {'bigint' if key.type.python_type is int else 'text'})"
                )
                row = f"SELECT * FROM jsonb_to_record({rows} -> CAST({own} AS text)) AS {given}"
                self._for_a_set = (
                    f"UPDATE {table.name} SET ({columns}) = ({row}) WHERE {own} = ANY(ARRAY({keys})) {BY_KEY}"
                )
            else:
                values = ", ".join(["*", *self._constants.values()])
                select = f"SELECT {values} FROM json_to_recordset(CAST(%(rows)s AS json)) AS {given}"
                self._for_a_set = f"INSERT INTO {table.name} ({columns}) {select}{self._on_conflict}"
        return self._for_a_set

    def packed(self, rows: list[dict[str, Any]]) -> str:
        """The `rows` of `for_a_set`, which it uses up."""
        for row in rows if self._binary else ():
            row |= {name: "\\x" + row[name].hex() for name in self._binary if row[name] is not None}
        given = {row.pop(self.key[0]): row for row in rows} if self.key else rows
        return to_json(given, inf_nan_mode="strings").decode()


class Sets:
    """Writes that wait to be run together: for each table, those of one statement."""

    def __init__(self) -> None:
        self._open: dict[sa.Table, tuple[RowWrite, dict[object, dict[str, Any]], object]] = {}

    def add(self, write: RowWrite, values: dict[str, Any]) -> bool:
        """Return False if it must follow one that waits: of another kind in its table, or to the same row."""
        if (waiting := self._open.get(write.table)) is None:
            waiting = self._open[write.table] = write, {}, write.choices_of(values)
        kind, rows, choices = waiting
        if kind is not write:
            return False
        if not write.key:
            rows[len(rows)] = values
            return True
        return write.choices_of(values) == choices and rows.setdefault(write.key_of(values), values) is values

    def take(self) -> list[tuple[RowWrite, list[dict[str, Any]]]]:
        taken, self._open = self._open, {}
        referred_to_first = sorted(taken.values(), key=lambda waiting: bool(waiting[0].table.foreign_keys))
        return [(write, list(rows.values())) for write, rows, _ in referred_to_first]
