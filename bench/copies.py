"""Fill a hub with copies of what it has. Answering half a million mails one by one would take hours."""

from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sa

from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.ledger import events, latest_position
from letterlock_hub.store import Statement, Table, Transaction, param
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.table import actions
from letterlock_outbox.gate import index

COPIES_AT_ONCE = 50_000

_OWN_IDS = ("id", "conversation_id", "task_id", "action_id", "subject_id", "scope_id")
_copies = sa.table("seeds", sa.column("n", sa.Integer), sa.column("tag", sa.Text), sa.column("words", sa.Text))


def make(tx: Transaction, conversation_id: str, texts: Iterable[str], seconds: float) -> None:
    """One for each text, with its messages, task, action and events, spread over the past `seconds`.

    Their ids sort before all real ones.
    """
    tx.run(Statement(sa.text("CREATE TABLE seeds (n INTEGER, tag TEXT, words TEXT)")))
    insert = sa.insert(_copies).values({name: param(name) for name in ("n", "tag", "words")})
    tx.run_many(Statement(insert), ({"n": n, "tag": f"{n:013}", "words": text} for n, text in enumerate(texts, 1)))
    last = tx.scalar(Statement(sa.select(sa.func.max(events.c.position))))
    count = tx.scalar(Statement(sa.select(sa.func.max(_copies.c.n))))
    ago = (count + 1 - _copies.c.n) * (seconds / count)
    for table, scope in (
        (conversations, "id"),
        *((each, "conversation_id") for each in (tasks, actions, messages)),
        (events, "scope_id"),
    ):
        source: Any = (
            sa.select(table.sql).where(table.c[scope] == conversation_id).cte("one").prefix_with("MATERIALIZED")
        )
        copied = sa.select(*(_copied(column, last, ago) for column in source.c)).join_from(_copies, source, sa.true())
        _insert(tx, table, copied.order_by(_copies.c.n), _copies.c.n, count)
    tx.run(Statement(sa.text("DROP TABLE seeds")))
    # Or the next reply would wait for the gate to index them all.
    workspace_id = conversations.must_get(tx, conversation_id).workspace_id
    index.store(tx, index.Batch(workspace_id, b"", 0, latest_position(tx, workspace_id)))


def _copied(column: sa.ColumnClause[Any], last_position: int, ago: Any) -> Any:
    if isinstance(column.type, sa.Double) and column.name.endswith(("at", "provider_time")):
        return column - ago + (_copies.c.n % 997 if column.name == "sent_at" else 0)
    if column.name in _OWN_IDS:
        return sa.func.substr(column, 1, 4, type_=sa.Text) + _copies.c.tag + sa.func.substr(column, 18, type_=sa.Text)
    if "link" in column.table.c and column.name in ("number", "position"):  # type: ignore[union-attr]
        shift = _copies.c.n * last_position
        return column - shift - last_position if column.name == "number" else column + shift
    return {"fingerprint": sa.cast(sa.null(), sa.LargeBinary), "text": _copies.c.words}.get(column.name, column)


def analyse(tx: Transaction) -> None:
    """PostgreSQL would by itself, within a minute. A hub never does on SQLite."""
    if tx.database == "postgresql":
        tx.run(Statement(sa.text("ANALYZE")))


def of_row(
    tx: Transaction, /, table: Table[Any], row_id: str, count: int, **changes: Callable[[Any, Any], Any]
) -> None:
    """Copy one row. Each change is given the column's value and the copy's number."""
    series = sa.select(sa.cast(1, sa.BigInteger).label("n")).cte("series", recursive=True, nesting=True)
    series = series.union_all(sa.select(series.c.n + 1).where(series.c.n < count))
    one = sa.select(table.sql).where(table.c.id == row_id).cte("one", nesting=True).prefix_with("MATERIALIZED")
    changes = {"id": numbered, **changes}
    values = (changes.get(column.name, lambda value, _: value)(column, series.c.n) for column in one.c)
    copied = sa.select(*values).join_from(series, one, sa.true())
    _insert(tx, table, copied, series.c.n, count)


def _insert(tx: Transaction, table: Table[Any], copied: Any, number: sa.ColumnElement[int], count: int) -> None:
    """In slices, each with an answer: a hub gives up on a PostgreSQL that is silent for long during a write."""
    for first in range(1, count + 1, COPIES_AT_ONCE):
        some = copied.where(number.between(first, first + COPIES_AT_ONCE - 1))
        tx.run(Statement(sa.insert(table.sql).from_select(table.c.keys(), some).inline()))
        tx.scalar(Statement(sa.select(sa.literal_column("1"))))


def numbered(value: Any, number: Any) -> Any:
    return value + sa.cast(number + 10**7, sa.Text)
