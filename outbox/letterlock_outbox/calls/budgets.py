"""Hold calls to their connection's budget, and count each one that is made.

A call is admitted while something is left, so the last one may pass the limit. While a call is under way, its row holds
the most that it is expected to use. Further calls wait for it if that would leave nothing.
"""

import math
from typing import Any, get_args

import sqlalchemy as sa

from letterlock_client.units import DAY, dollars
from letterlock_hub import ledger
from letterlock_hub.connections import rules
from letterlock_hub.connections.table import Connection, connections, names_loopback
from letterlock_hub.errors import HubError, OverBudget
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.store.tables import as_indexed
from letterlock_hub.tasks import administration, table
from letterlock_hub.tasks import usage as used
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.usage import NOT_REFUSED, Limit, TaskUsage, Usage, sum_of, task_usage
from letterlock_outbox.calls import spans
from letterlock_outbox.calls.spending import Spending, spending, turn_the_day
from letterlock_outbox.calls.table import CallRow, calls

_NO_LIMITS = (None, None, None)

_c = calls.c
_IS_THE_TASKS = _c.task_id == param("task")
_UNDER_WAY = Statement(
    sa.select(
        sa.func.count().filter(_IS_THE_TASKS),
        used.total_of(sa.case((_IS_THE_TASKS, _c.input_tokens + _c.output_tokens))),
        sa.func.sum(_c.cost),
    ).where(is_in(_c.state, "sending"), _c.connection_id == param("connection"))
)
_REFUSED = task_usage.query(
    as_indexed(used.IS_REFUSED),
    task_usage.c.workspace_id == param("workspace"),
    task_usage.c.connection_id == param("connection"),
    order_by=[task_usage.c.id],
)


class Reserved(OverBudget):
    """The calls under way may use up what is left. Nobody is told, since they may as well not."""

    retry_after = 5


def topic(connection_id: str) -> str:
    """It is woken when a call has been counted."""
    return f"budget:{connection_id}"


def check(tx: Transaction, connection: Connection, task: Task) -> HubError | None:
    """Return a refusal, and tell a person of the first. Raises `Reserved`, for a call that should wait its turn."""
    if (limits := _limits(connection)) == _NO_LIMITS:
        return None
    most_calls, most_tokens, most_cost = limits
    tx.exclude_others(topic(connection.id))
    own = used.of(tx, task, connection.id) or used.begin(tx, task, connection.id, connection.name)
    ((open_calls, open_tokens, open_cost),) = tx.tuples(_UNDER_WAY, connection=connection.id, task=task.id)
    if _reaches(own.round_calls + open_calls, most_calls):
        return _refuse_task(tx, task, own, "calls_per_task", most_calls)
    if _reaches(own.round_tokens, most_tokens):
        return _refuse_task(tx, task, own, "tokens_per_task", most_tokens)
    spent = 0.0
    if most_cost is not None:
        turn_the_day(tx, day := _spending_of(tx, connection))
        if _reaches(spent := day.day_cost, most_cost):
            return _refuse_for_today(tx, task, own, day, most_cost)
    for limit, is_taken in (
        ("tokens_per_task", _reaches(own.round_tokens + (open_tokens or 0), most_tokens)),
        ("cost_per_day", _reaches(spent + (open_cost or 0), most_cost)),
    ):
        if is_taken:
            raise Reserved(
                f"The calls under way may use up what is left of {connection.name}'s `{limit}`. "
                "Repeat this one when they have ended."
            )
    return None


def columns_of(usage: Usage | None) -> dict[str, Any]:
    """For a call's row."""
    figures = {name: getattr(usage, name, None) for name in ("model", "input_tokens", "output_tokens", "cost")}
    return figures | {"estimated": bool(usage and usage.estimated)}


def charge(tx: Transaction, call: CallRow, usage: Usage | None) -> None:
    """Count a call that has just got its final state. It counts for the day even if its task has been erased.

    Without `usage`, a call that may have been made counts what was reserved for it.
    """
    if usage is None and call.state == "unknown":
        usage = _in_row(call)
    if usage or call.input_tokens is not None:
        calls.update(tx, call, **columns_of(usage))
    task, connection = tasks.get(tx, call.task_id), connections.get(tx, call.connection_id)
    if connection and _limits(connection) != _NO_LIMITS:
        tx.wake(topic(connection.id))
    spans.ended(tx, call, usage)
    if call.state in ("failed", "cancelled") and call.status is None:  # An outage uses up nobody's calls.
        return
    tx.exclude_others(topic(call.connection_id))
    if task:
        own = used.of(tx, task, call.connection_id) or used.begin(tx, task, call.connection_id, call.connection)
        used.add(tx, own, call.manifest_id, usage)
    if connection:
        _add(tx, connection, _spending_of(tx, connection), usage)


def charge_held(tx: Transaction, call: CallRow) -> None:
    """Its row has what its answer said or, without an answer, what was expected when it was held."""
    charge(tx, call, _in_row(call) if call.state == "sent" else None)


def reconsider(tx: Transaction, connection: Connection, *, is_deleted: bool = False) -> None:
    """After an owner's change: forget the refusals that no longer hold, and offer the tasks that wait for the day."""
    tx.exclude_others(topic(connection.id))
    tx.wake(topic(connection.id))
    budget, day = {} if is_deleted else connection.budget, spending.get(tx, connection.id)
    today = day.today(tx.now) if day else 0
    for row in tx.all(_REFUSED, workspace=connection.workspace_id, connection=connection.id):
        spent = {"calls_per_task": row.round_calls, "tokens_per_task": row.round_tokens}.get(row.reason or "", today)
        if not _reaches(spent, budget.get(row.reason or "")):
            _let_go(tx, row)
    if day and is_deleted:
        spending.delete(tx, day)
    elif day:
        if not _reaches(today, budget.get("cost_per_day")):
            spending.update(tx, day, refused_at=None)
        if budget.get("cost_per_day") is None or own_price(connection, day.unpriced_model or ""):
            spending.update(tx, day, unpriced_at=None, unpriced_model=None)


def own_price(connection: Connection, *names: str) -> dict[str, Any] | None:
    """For any of a model's names. A name itself comes before a pattern, and a longer pattern before a shorter one."""
    patterns = sorted(connection.prices, key=lambda pattern: ("*" in pattern, -len(pattern)))
    return next(
        (connection.prices[each] for each in patterns if any(rules.matches(each, name) for name in names)), None
    )


def _in_row(call: CallRow) -> Usage | None:
    if call.input_tokens is None:
        return None
    return Usage(call.model, call.input_tokens, call.output_tokens or 0, call.cost, call.estimated)


def _limits(connection: Connection) -> tuple[Any, ...]:
    return tuple(map(connection.budget.get, get_args(Limit)))


def _reaches(spent: float, most: float | None) -> bool:
    return most is not None and spent >= most


def _spending_of(tx: Transaction, connection: Connection) -> Spending:
    found = spending.get(tx, connection.id)
    return found or spending.insert(tx, Spending(connection.id, connection.workspace_id, connection.name))


def _add(tx: Transaction, connection: Connection, row: Spending, usage: Usage | None) -> None:
    changes: dict[str, Any] = {"calls": row.calls + 1}
    if usage:
        turn_the_day(tx, row)
        for name in ("input_tokens", "output_tokens", "cost"):
            changes[name] = sum_of(getattr(row, name), getattr(usage, name))
        changes["day_cost"] = sum_of(row.day_cost, usage.cost)
        is_limited = connection.budget.get("cost_per_day") is not None
        if is_limited and _lacks_price(connection, usage) and (row.unpriced_at is None or _is_news(tx, row, usage)):
            changes |= {"unpriced_at": tx.now, "unpriced_model": usage.model}
            ledger.record(tx, "connection.model_unpriced", row, name=row.connection)
    spending.update(tx, row, **changes)


def _lacks_price(connection: Connection, usage: Usage) -> bool:
    """A model on this machine is taken to be free, which an owner who limits its cost cannot have meant."""
    names = (usage.model or "", usage.requested_model or "")
    is_assumed_free = usage.cost == 0 and names_loopback(connection.url) and not own_price(connection, *names)
    return usage.cost is None or is_assumed_free


def _is_news(tx: Transaction, row: Spending, usage: Usage) -> bool:
    """Another model without a price is told of too, but at most once a day."""
    return usage.model != row.unpriced_model and (row.unpriced_at or 0) < tx.now - DAY


def _refuse_task(tx: Transaction, task: Task, own: TaskUsage, limit: Limit, most: Any) -> OverBudget:
    if own.reason in (None, "cost_per_day"):
        task_usage.update(tx, own, refused_at=tx.now)
        ledger.record(tx, "task.over_budget", task, connection=own.connection, limit=limit)
    task_usage.update(tx, own, reason=limit, refused_lease_id=task.lease_id, refused_until=None)
    return OverBudget(
        f"This task has used up {own.connection}'s `{limit}` of {most:,}, and a person has been told. "
        "They can raise the connection's budget, or retry the task, which starts its count afresh."
    )


def _refuse_for_today(tx: Transaction, task: Task, own: TaskUsage, day: Spending, most: float) -> OverBudget:
    if day.refused_at is None:
        spending.update(tx, day, refused_at=tx.now)
        ledger.record(tx, "connection.over_budget", day, name=day.connection, limit="cost_per_day")
    refused = {"refused_lease_id": task.lease_id, "refused_at": tx.now, "refused_until": day.day_ends_at}
    task_usage.update(tx, own, reason="cost_per_day", **refused)
    refusal = OverBudget(
        f"{day.connection} has used up its `cost_per_day` of {dollars(most)}, and a person has been told. "
        "Calls go on at midnight in the workspace's time zone, or once an owner raises the connection's budget."
    )
    refusal.retry_after = math.ceil(day.day_ends_at - tx.now)
    return refusal


def _let_go(tx: Transaction, row: TaskUsage) -> None:
    """A task that has failed stays on the attention list, since only a person may decide to run it again."""
    for task, conversation in table.lock_all(tx, {row.id: row.conversation_id}).values():
        if row.refused_until:
            is_waiting = task.state in ("ready", "blocked") and abs(task.due_at - row.refused_until) < 0.001
            if is_waiting and task.due_at > tx.now:
                administration.hurry(tx, task, conversation)
        elif task.round == row.round:
            if task.state == "failed":
                return
            ledger.record(tx, "task.within_budget", task, connection=row.connection)
    task_usage.update(tx, row, **NOT_REFUSED)
