"""A workspace's tasks by state and agent. Counting reads only the open and the failed ones."""

import sqlalchemy as sa

from letterlock_hub import gauges
from letterlock_hub.store import Transaction, as_indexed, is_in, paging
from letterlock_hub.tasks import titles
from letterlock_hub.tasks.states import OPEN_TASKS
from letterlock_hub.tasks.table import HAS_ENDED, Task, tasks

COUNTED = (*OPEN_TASKS, "failed")

_c = tasks.c
counts = gauges.counting(tasks, "agent", COUNTED)


def latest(
    tx: Transaction, workspace_id: str, state: str, agent: str | None, before: str | None, most: int
) -> list[Task]:
    """`state` is one of `COUNTED`, or else stands for `done` and `cancelled` together."""
    where = [*paging.matching([(_c.agent, agent)]), *([_c.id < before] if before else [])]
    if state in COUNTED:
        # Sorting by an expression keeps the database on the state's own index, and off that of all the tasks.
        chosen = sa.select(_c.id).where(is_in(_c.state, state), _c.workspace_id + "" == workspace_id, *where)
        where = [_c.id.in_(chosen.order_by((_c.id + "").desc()).limit(most))]
    else:
        where += [
            as_indexed(HAS_ENDED) if agent else is_in(_c.state, "done", "cancelled"),
            _c.workspace_id == workspace_id,
        ]
    return titles.filled(tx, tx.all(tasks.query(*where, order_by=[_c.id.desc()], limit=most)))
