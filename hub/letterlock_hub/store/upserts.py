"""An insert that may meet a row with its key. Both databases spell that alike, but Core has it only in each dialect."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class Upsert(sa.Insert):
    """A row that is there already takes the columns in `renew`, and is otherwise left alone. It returns nothing."""

    inherit_cache = False

    def __init__(self, table: sa.Table, *renew: str) -> None:
        super().__init__(table)
        self.renew = renew


@compiles(Upsert)
def _upsert(element: Upsert, compiler: SQLCompiler, **options: Any) -> str:
    insert, quote = compiler.visit_insert(element.inline(), **options), compiler.preparer.quote  # type: ignore[no-untyped-call]
    if not element.renew:
        return f"{insert} ON CONFLICT DO NOTHING"
    key = ", ".join(quote(column.name) for column in element.table.primary_key)
    renewed = ", ".join(f"{name} = excluded.{name}" for name in map(quote, element.renew))
    return f"{insert} ON CONFLICT ({key}) DO UPDATE SET {renewed}"
