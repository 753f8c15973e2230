"""Counts and waiting times of open work, for metrics. None reads a finished task or action.

A `workspace_id` of None means every workspace that is not deleted.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa

from letterlock_hub import attention
from letterlock_hub.identity.workspaces import workspaces
from letterlock_hub.ledger import events
from letterlock_hub.store import NOW, Statement, Table, Transaction, is_in, param
from letterlock_hub.tasks.states import OPEN_TASKS
from letterlock_hub.tasks.table import tasks

Figures = TypeVar("Figures")
Gauge = Callable[[Transaction, str | None], Figures]

_WANTED = sa.select(workspaces.c.id).where(
    workspaces.c.deleted_at.is_(None), workspaces.c.id == sa.func.coalesce(param("workspace"), workspaces.c.id)
)


def _is_wanted(table: Table[Any]) -> sa.ColumnElement[bool]:
    # Adding "" hides the column from the planner, which then uses the state's index and not the workspace's.
    return sa.and_((table.c.workspace_id + "").in_(_WANTED))


def counting(
    table: Table[Any], by: str, states: Sequence[str], *only: sa.ColumnElement[bool]
) -> Gauge[Counter[tuple[str, str]]]:
    """Count rows by a column and by state. Each state must have a partial index."""
    select = sa.select(table.c[by], sa.func.count()).where(_is_wanted(table), *only).group_by(table.c[by])
    by_state = {state: Statement(select.where(is_in(table.c.state, state))) for state in states}

    def read(tx: Transaction, workspace_id: str | None) -> Counter[tuple[str, str]]:
        found = Counter[tuple[str, str]]()
        for state, statement in by_state.items():
            found.update({(name, state): count for name, count in tx.tuples(statement, workspace=workspace_id)})
        return found

    return read


def timing(
    table: Table[Any], by: str, state: str, since: sa.ColumnElement[Any], *only: sa.ColumnElement[bool]
) -> Gauge[dict[str, float]]:
    """The longest wait in a state, in seconds, by a column. What is not due yet does not wait."""
    select = sa.select(table.c[by], sa.func.max(NOW - since)).group_by(table.c[by])
    statement = Statement(select.where(is_in(table.c.state, state), _is_wanted(table), *only))

    def read(tx: Transaction, workspace_id: str | None) -> dict[str, float]:
        return {name: max(0, seconds) for name, seconds in tx.tuples(statement, now=tx.now, workspace=workspace_id)}

    return read


open_tasks = counting(tasks, "agent", OPEN_TASKS)
waits_for_a_claim = timing(tasks, "agent", "ready", tasks.c.due_at)
_EVENTS_BETWEEN = Statement(
    sa.select(events.c.type, sa.func.count())
    .where(events.c.position.is_not(None), events.c.position > param("after"), events.c.position <= param("last"))
    .where((events.c.workspace_id + "") == sa.func.coalesce(param("workspace"), events.c.workspace_id))
    .group_by(events.c.type)
)


def events_between(tx: Transaction, workspace_id: str | None, after: int, last: int) -> Counter[str]:
    """By type, for a stretch of the feed."""
    return Counter(dict(tx.tuples(_EVENTS_BETWEEN, after=after, last=last, workspace=workspace_id)))


def needing_attention(
    tx: Transaction, workspace_id: str | None, sources: Sequence[attention.Source], most: int
) -> Counter[str]:
    """By kind. It stops at `most` of each, and so costs no more in a flood."""
    found = Counter[str]()
    for source in sources:
        left = most - found[source.kind.name]
        found[source.kind.name] += len(tx.tuples(_some(source), now=tx.now, workspace=workspace_id, most=left))
    return found


@cache
def _some(source: attention.Source) -> Statement:
    return Statement(attention.undismissed(source).where(_is_wanted(source.table)).limit(param("most")))
