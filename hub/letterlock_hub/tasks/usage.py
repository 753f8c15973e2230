"""What a task has used of each connection, as running sums, and whether a budget has refused it.

Tokens and cost are added to the manifest of the run that made the call. Only those of no run are summed here.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_hub.store import Statement, Table, Transaction, param, partial_index
from letterlock_hub.store.sets import among, packed
from letterlock_hub.tasks.manifests import manifests
from letterlock_hub.tasks.table import Task, tasks

Limit = Literal["calls_per_task", "tokens_per_task", "cost_per_day"]


@dataclass(frozen=True)
class Usage:
    """Of one call to a model."""

    model: str | None
    input_tokens: int
    output_tokens: int
    cost: float | None = None
    estimated: bool = False
    cached_tokens: int = 0
    """Part of `input_tokens`, as is the next."""
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    """Part of `output_tokens`."""
    operation: str = "chat"
    requested_model: str | None = None


@dataclass
class TaskUsage:
    id: str
    """The task's."""
    connection_id: str
    workspace_id: str
    conversation_id: str | None
    connection: str
    round: int
    """The task's round that the next two count."""
    round_calls: int = 0
    round_tokens: int = 0
    calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    estimated: bool = False
    model: str | None = None
    reason: Limit | None = None
    """The limit that has refused it in that round."""
    refused_lease_id: str | None = None
    refused_at: float | None = None
    refused_until: float | None = None
    """The end of the day, for `cost_per_day`."""


IS_REFUSED = "reason IS NOT NULL"
NOT_REFUSED: dict[str, Any] = dict.fromkeys(("reason", "refused_lease_id", "refused_at", "refused_until"))

task_usage = Table(
    "task_usage",
    TaskUsage,
    partial_index("task_usage_refused", "workspace_id", "connection_id", where=IS_REFUSED),
    key=["id", "connection_id"],
)

_c, _m = task_usage.c, manifests.c
_OF_TASK = task_usage.query(_c.id == param("task"))
_FIGURES = ("model", "input_tokens", "output_tokens", "cost", "estimated")
_OF_TASKS = Statement(sa.select(_c.id, _c.calls, *(_c[name] for name in _FIGURES)).where(among(_c.id, "ids")))
_OF_RUNS = Statement(
    sa.select(_m.task_id, *(_m[name] for name in _FIGURES[:-1])).where(among(_m.task_id, "ids")).order_by(_m.id)
)
_RUN = Statement(
    sa.select(_m.is_metered, *(_m[name] for name in _FIGURES)).where(_m.id == param("id")).with_for_update()
)
_METER_RUN = Statement(
    sa.update(manifests.sql)
    .where(_m.id == param("run"))
    .values(is_metered=sa.true(), **{name: param(f"new_{name}") for name in _FIGURES})
)


def of(tx: Transaction, task: Task, connection_id: str) -> TaskUsage | None:
    """A retry starts its counts afresh."""
    row = task_usage.get(tx, task.id, connection_id)
    if row and row.round != task.round:
        task_usage.update(tx, row, round=task.round, round_calls=0, round_tokens=0, **NOT_REFUSED)
    return row


def begin(tx: Transaction, task: Task, connection_id: str, connection: str) -> TaskUsage:
    row = TaskUsage(task.id, connection_id, task.workspace_id, task.conversation_id, connection, task.round)
    return task_usage.insert(tx, row)


def add(tx: Transaction, row: TaskUsage, manifest_id: str | None, usage: Usage | None) -> None:
    changes: dict[str, Any] = {"calls": row.calls + 1, "round_calls": row.round_calls + 1}
    if usage:
        if not (manifest_id and _add_to_run(tx, manifest_id, usage)):
            changes |= _plus(vars(row), usage)
        changes["round_tokens"] = row.round_tokens + usage.input_tokens + usage.output_tokens
        changes["estimated"] = row.estimated or usage.estimated
    task_usage.update(tx, row, **changes)


def _add_to_run(tx: Transaction, manifest_id: str, usage: Usage) -> bool:
    """What its command reported is about the same calls, so the hub's own figures take its place."""
    for is_metered, *figures in tx.tuples(_RUN, id=manifest_id):
        before = dict(zip(_FIGURES, figures, strict=True)) if is_metered else dict.fromkeys(_FIGURES)
        tx.run(_METER_RUN, run=manifest_id, **{f"new_{name}": value for name, value in _plus(before, usage).items()})
        return True
    return False


def _plus(before: dict[str, Any], usage: Usage) -> dict[str, Any]:
    models = (before["model"], usage.model) if usage.operation == "embeddings" else (usage.model, before["model"])
    return {
        "model": models[0] or models[1],
        **{name: sum_of(before[name], getattr(usage, name)) for name in ("input_tokens", "output_tokens", "cost")},
        "estimated": bool(before["estimated"] or usage.estimated),
    }


def sum_of(*figures: Any) -> Any:
    """None if none is known."""
    known = [each for each in figures if each is not None]
    return round(sum(known), 9) if known else None


def refusal_of_attempt(tx: Transaction, task: Task) -> TaskUsage | None:
    """A limit of the task's own comes before the day's, since waiting does not lift it."""
    refused = [row for row in tx.all(_OF_TASK, task=task.id) if row.reason and row.refused_lease_id == task.lease_id]
    return min(refused, key=lambda row: row.refused_until or 0, default=None)


def totals(tx: Transaction, task_ids: Collection[str]) -> dict[str, wire.TaskUsage]:
    """Over all calls, runs and rounds. A task that has used nothing is left out."""
    found = defaultdict[str, wire.TaskUsage](wire.TaskUsage)
    rows = [(task_id, 0, *figures, False) for task_id, *figures in tx.tuples(_OF_RUNS, ids=packed(task_ids))]
    for task_id, calls, model, read, written, cost, estimated in [*tx.tuples(_OF_TASKS, ids=packed(task_ids)), *rows]:
        if calls or (read, written, cost) != (None, None, None):
            total = found[task_id]
            total.calls, total.model, total.cost = total.calls + calls, model or total.model, sum_of(total.cost, cost)
            total.input_tokens += read or 0
            total.output_tokens += written or 0
            total.estimated |= bool(estimated)
    return dict(found)


MAY_HAVE_ANY = sa.exists().where(_m.task_id == tasks.c.id) | sa.exists().where(_c.id == tasks.c.id)
"""For a query of tasks."""


def summed(name: str) -> list[sa.ScalarSelect[Any]]:
    """For a query of tasks: the two parts of a figure, each of which may be null."""
    parts = ((_m[name], _m.task_id), (_c[name], _c.id))
    return [sa.select(total_of(figure)).where(task == tasks.c.id).scalar_subquery() for figure, task in parts]


def total_of(figure: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """PostgreSQL would sum integers to a decimal."""
    return sa.cast(sa.func.sum(figure), figure.type)
