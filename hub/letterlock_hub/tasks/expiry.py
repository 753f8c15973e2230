"""Fail the jobs that did not start in time. No claim gets one in the meantime: see `offers`."""

from letterlock_hub.store import Transaction, as_indexed, param
from letterlock_hub.tasks import lifecycle
from letterlock_hub.tasks.table import MAY_EXPIRE, Task, tasks

SWEEP_BATCH = 100

_LATE = (as_indexed(MAY_EXPIRE), tasks.c.expires_at <= param("now"))
OVERDUE = tasks.query(*_LATE, order_by=[tasks.c.expires_at], limit=SWEEP_BATCH)
_STILL_LATE = tasks.query(*_LATE, tasks.c.id == param("id"), lock=True)


def overdue(tx: Transaction) -> list[Task]:
    return tx.all(OVERDUE, now=tx.now)


def expire(tx: Transaction, seen: Task) -> None:
    if job := tx.first(_STILL_LATE, id=seen.id, now=tx.now):
        lifecycle.end(tx, job, "fail", "expired")
