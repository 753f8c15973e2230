"""The budgets that need a person."""

import sqlalchemy as sa

from letterlock_hub.attention import Kind, Source
from letterlock_hub.store import NOW, Transaction, is_in, param
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.usage import task_usage
from letterlock_outbox.calls.spending import spending

OVER_BUDGET = Kind("over_budget", "stuck", "A budget is used up", command="task retry {}")
MODEL_UNPRICED = Kind("model_unpriced", "mend", "A model has no price")

UNPRICED = (
    "The hub knows no price for {} at {}, so its calls count nothing toward `cost_per_day`. "
    "Add it to the connection's `prices`, with 0 if it is free."
)
_CURES = {
    "failed": "It has failed. Retry it, which starts its count afresh, and first raise the budget if it needs more.",
    "done": "It is done all the same. If it was cut short, retry it. Otherwise dismiss this.",
}

_u, _s, _t = task_usage.c, spending.c, tasks.c
_ITS_TASK = (_t.id == _u.id, _t.round == _u.round)
_FAILED_AT = sa.select(_t.changed_at).where(*_ITS_TASK, is_in(_t.state, "failed")).scalar_subquery()
_OF_TASK = task_usage.query(_u.id == param("task"), is_in(_u.reason, "calls_per_task", "tokens_per_task"))


def limits_of(tx: Transaction, task: Task) -> list[str]:
    """Those of its own that stand in its way."""
    rows = tx.all(_OF_TASK, task=task.id) if task.state != "cancelled" else []
    return [f"{row.connection}'s `{row.reason}`" for row in rows if row.round == task.round]


def of_task(tx: Transaction, task_id: str) -> str:
    task = tasks.must_get(tx, task_id)
    cure = _CURES.get(task.state, "If it fails for that, retry it. Or raise the budget, so that it can go on.")
    return f"A task of {task.agent} has used up {' and '.join(limits_of(tx, task))}. {cure}"


def of_day(tx: Transaction, connection_id: str) -> str:
    return (
        f"{spending.must_get(tx, connection_id).connection} has used up its `cost_per_day`. "
        "Its tasks wait until midnight, unless an owner raises the budget."
    )


def of_model(tx: Transaction, connection_id: str) -> str:
    row = spending.must_get(tx, connection_id)
    return UNPRICED.format(row.unpriced_model or "the model", row.connection)


SOURCES = [
    Source(
        OVER_BUDGET,
        of_task,
        task_usage,
        since=sa.func.coalesce(_FAILED_AT, _u.refused_at),  # So that a failure shows, even after a dismissal.
        where=sa.and_(
            _u.reason.is_not(None),
            _u.refused_until.is_(None),
            sa.exists().where(*_ITS_TASK, ~is_in(_t.state, "cancelled")),
        ),
        argument=sa.select(_t.id).where(*_ITS_TASK, is_in(_t.state, "failed", "done")).scalar_subquery(),
    ),
    Source(
        OVER_BUDGET,
        of_day,
        spending,
        since=_s.refused_at,
        where=_s.refused_at.is_not(None) & (_s.day_ends_at > NOW),
        reason=sa.literal("cost_per_day"),
        argument=sa.null(),
    ),
    Source(
        MODEL_UNPRICED,
        of_model,
        spending,
        since=_s.unpriced_at,
        where=_s.unpriced_at.is_not(None),
        reason=sa.null(),
    ),
]
