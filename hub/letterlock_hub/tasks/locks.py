"""The line of the jobs that share a lock.

One open job holds the lock, in whatever state it is, and a unique index allows no second. The others are `blocked` with
the reason `lock`, so no claim ever meets them. `lifecycle.settle_lock` hands the lock on.
"""

from typing import Any

import sqlalchemy as sa

from letterlock_hub.store import Statement, Transaction, as_indexed, is_in, param
from letterlock_hub.tasks.table import HOLDS_LOCK, Task, tasks

_c, _other = tasks.c, tasks.sql.alias("other").c
_NAME = ("workspace_id", "lock_scope", "lock")
_SAME = [_c[name] == param(name) for name in _NAME]
_IN_LINE = is_in(_c.reason, "lock")
_HOLDS = as_indexed(HOLDS_LOCK)
_HOLDER = tasks.query(*_SAME, _HOLDS)
_FIRST = tasks.query(*_SAME, _IN_LINE, order_by=[_c.lock_turn], limit=1, lock=True)
_LAST_TURN = Statement(sa.select(sa.func.max(_c.lock_turn)).where(*_SAME, _IN_LINE))
_AHEAD_WITH_NEEDS = Statement(
    sa.select(_c.id).where(*_SAME, _IN_LINE, _c.lock_turn < param("turn"), _c.depends_on != "[]")
)
_ALIKE = [_other[name] == _c[name] for name in _NAME]

IS_STRANDED = _IN_LINE & ~sa.exists().where(*_ALIKE, _HOLDS)
"""It waits for a lock that nobody holds. Release 0.1.0 ends a job without handing its lock on."""
_STRANDED = tasks.query(IS_STRANDED, limit=1)


def is_awaited_since(time: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Of a row: it holds a lock, for which a job waits that was due before that time."""
    waiter = sa.exists().where(*_ALIKE, is_in(_other.reason, "lock"), _other.due_at < time)
    return sa.and_(_HOLDS, waiter)


def guard(tx: Transaction, job: Task) -> None:
    """Call it before deciding who holds a lock. One for the workspace, so that a batch needs no order among many."""
    tx.exclude_others(f"locks:{job.workspace_id}")


def join(tx: Transaction, job: Task) -> bool:
    """Give a job that is not stored yet its place. Return whether others are ahead of it."""
    guard(tx, job)
    held_by, last = holder(tx, job), tx.scalar(_LAST_TURN, **_name(job))
    ahead = max(held_by.lock_turn if held_by else 0, last or 0)
    # The time only keeps the places of jobs that have ended, in case they are retried.
    job.lock_turn = max(int(tx.now * 1_000_000), ahead + 1)
    return bool(ahead)


def holder(tx: Transaction, job: Task) -> Task | None:
    return tx.first(_HOLDER, **_name(job))


def first_in_line(tx: Transaction, job: Task) -> Task | None:
    """Locked."""
    return tx.first(_FIRST, **_name(job))


def stranded(tx: Transaction) -> Task | None:
    return tx.first(_STRANDED)


def has_followers(tx: Transaction, job: Task) -> bool:
    last = tx.scalar(_LAST_TURN, **_name(job)) if job.lock else None
    return last is not None and (job.reason != "lock" or last > job.lock_turn)


def in_the_way(tx: Transaction, waiter: Task, suspect: Task) -> list[str]:
    """Of the jobs that are ahead of a waiter: the suspect, the holder, and those that need other tasks."""
    ahead = [job_id for (job_id,) in tx.tuples(_AHEAD_WITH_NEEDS, turn=waiter.lock_turn, **_name(waiter))]
    if held_by := holder(tx, waiter):
        ahead.append(held_by.id)
    is_ahead = _name(suspect) == _name(waiter) and suspect.lock_turn < waiter.lock_turn
    return [suspect.id] if is_ahead else ahead


def _name(job: Task) -> dict[str, Any]:
    return {name: getattr(job, name) for name in _NAME}
