"""The graph of which task needs which to end: by `depends_on`, or by waiting for it. It has no cycle.

A job that waits for a lock needs those ahead of it too, so no link may close a cycle through a lock either.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from letterlock_client.models import TaskOutcome
from letterlock_hub.errors import DependencyCycle, LimitReached
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Statement, Table, Transaction, among, belongs_to, packed, param
from letterlock_hub.tasks import locks, table, visibility
from letterlock_hub.tasks.table import Task, tasks

MOST_SEARCHED = 10_000

Kind = Literal["depends", "waits"]


@dataclass
class Link:
    task_id: str
    needed_id: str
    kind: Kind
    workspace_id: str


links = Table(
    "links",
    Link,
    belongs_to("task_id", "tasks"),
    belongs_to("needed_id", "tasks"),
    sa.Index("links_by_needed", "needed_id"),
    key=["task_id", "needed_id", "kind"],
)

_c, _t = links.c, tasks.c
_OWN = (_c.task_id == param("task"), _c.kind == param("kind"))
_NEEDING = links.query(_c.needed_id == param("task"), order_by=[_c.task_id])
_NEEDED = Statement(sa.select(_c.needed_id).where(_c.task_id == param("task")))
_STATES = Statement(sa.select(_t.id, _t.state).where(*_OWN, _t.id == _c.needed_id).order_by(_t.id))
_PLACES = sa.select(_t.id, _t.conversation_id)
_NAMED = Statement(_PLACES.where(among(_t.id, "ids"), _t.workspace_id + "" == param("workspace")))
_NEEDING_ANY = Statement(_PLACES.where(among(_c.needed_id, "ids"), _t.id == _c.task_id))
_AT_A_LOCK = tasks.query(_t.id == param("task"), _t.reason == "lock")
_REMOVE_ALL = Statement(sa.delete(links.sql).where(*_OWN))


def lock_graph(tx: Transaction, caller: Caller) -> None:
    """Call it before linking a task that others may already need, and before any other lock."""
    tx.exclude_others(f"links:{caller.workspace_id}")


def lock_needed(tx: Transaction, caller: Caller, ids: Sequence[str]) -> list[Task]:
    """Locked, so that none ends unnoticed between now and the commit of the link."""
    if not ids:
        return []
    seen = [visibility.linkable_task(tx, caller, task_id) for task_id in dict.fromkeys(ids)]
    return [table.lock(tx, task.id, task.conversation_id)[0] for task in seen]


def lock_all_needed(tx: Transaction, caller: Caller, ids: set[str]) -> None:
    """Before `lock_needed`, which goes in the order of the request, and so could deadlock with a batch."""
    table.lock_all(tx, dict(tx.tuples(_NAMED, ids=packed(ids), workspace=caller.workspace_id)))


def lock_all_needing(tx: Transaction, ending: Sequence[Task]) -> None:
    """Before many tasks end. Two batches might otherwise reach the same dependents in opposite orders."""
    if len(ids := [task.id for task in ending if task.has_dependents]) > 1:
        if with_a_lock := next((task for task in ending if task.lock), None):
            locks.guard(tx, with_a_lock)  # A single job, too, hands its lock on before it turns to its dependents.
        table.lock_all(tx, dict(tx.tuples(_NEEDING_ANY, ids=packed(ids))))


def add(tx: Transaction, task: Task, needed: Sequence[Task], kind: Kind) -> None:
    _refuse_cycle(tx, task, needed)
    for each in needed:
        links.insert(tx, Link(task.id, each.id, kind, task.workspace_id))
        if not each.has_dependents:
            tasks.update(tx, each, has_dependents=True)


def remove(tx: Transaction, task: Task, needed_id: str, kind: Kind) -> None:
    links.delete(tx, Link(task.id, needed_id, kind, task.workspace_id))


def remove_all(tx: Transaction, task: Task, kind: Kind) -> None:
    tx.run(_REMOVE_ALL, task=task.id, kind=kind)


def needing(tx: Transaction, task: Task) -> list[Link]:
    return tx.all(_NEEDING, task=task.id) if task.has_dependents else []


def states(tx: Transaction, task: Task, kind: Kind) -> dict[str, str]:
    """Return the state of each task that it needs, by id."""
    return dict(tx.tuples(_STATES, task=task.id, kind=kind))


def outcomes(tx: Transaction, ids: Sequence[str]) -> list[TaskOutcome]:
    """One that has been erased is left out."""
    return [TaskOutcome.model_validate(vars(task)) for task_id in ids if (task := tasks.get(tx, task_id))]


def _refuse_cycle(tx: Transaction, task: Task, needed: Sequence[Task]) -> None:
    reached_from = {each.id: task.id for each in needed}
    # A task that nothing needs is on no cycle, so a chain grows at no cost.
    frontier = deque(reached_from if task.has_dependents or locks.has_followers(tx, task) else ())
    while frontier and task.id not in reached_from:
        if len(reached_from) > MOST_SEARCHED:
            raise LimitReached(
                f"That task rests on over {MOST_SEARCHED} others, which is too many to search for a cycle."
            )
        current = frontier.popleft()
        linked = [needed_id for (needed_id,) in tx.tuples(_NEEDED, task=current)]
        at_lock = locks.in_the_way(tx, waiter, task) if (waiter := tx.first(_AT_A_LOCK, task=current)) else []
        for further in (*linked, *at_lock):
            if further not in reached_from:
                reached_from[further] = current
                frontier.append(further)
    if task.id in reached_from:
        path = [task.id, reached_from[task.id]]
        while path[-1] != task.id:
            path.append(reached_from[path[-1]])
        raise DependencyCycle(path[::-1], at_a_lock=any(tx.first(_AT_A_LOCK, task=each) for each in path))
