"""What a task has done so far, so that a later attempt goes on from there. Each write takes the task locked.

A step is recorded as begun before its effect and as finished after it. In between, only its key can keep an outside
service from doing it twice.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from letterlock_client import units
from letterlock_client.models import Page, Paging, StepBeginning, StepEnd
from letterlock_hub import ledger
from letterlock_hub.errors import Invalid, LimitReached
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Table, Transaction, belongs_to, paging, param, partial_index
from letterlock_hub.tasks.table import IN_GOOD_HEALTH, Task, tasks

MOST_STEPS = 1000
MOST_BYTES = 8 * 2**20


@dataclass
class Step:
    id: str
    workspace_id: str
    task_id: str
    number: int
    name: str
    key: str
    agent: str
    undo: str | None
    size: int
    begun_at: float
    finished_at: float | None = None
    action_id: str | None = None
    undone: bool = False
    input: Any = None
    result: Any = None


steps = Table(
    "steps",
    Step,
    belongs_to("task_id", "tasks"),
    sa.Index("steps_of_task", "task_id", "number"),
    # A step has one result, however many attempts reach it.
    partial_index("steps_once", "task_id", "name", where="NOT undone", unique=True),
)

_c = steps.c
_OF_TASK = _c.task_id == param("task")
# Spelled as in the partial index.
_STANDS: sa.ColumnElement[bool] = sa.literal_column("NOT steps.undone")
_NAMED = steps.query(_OF_TASK, _STANDS, _c.name == param("name"))
_KEYED = steps.query(_OF_TASK, _c.key == param("key"))
_STANDING = steps.query(_OF_TASK, _STANDS, order_by=[_c.number])
_ANY_FINISHED = Statement(sa.select(_c.id).where(_OF_TASK, _STANDS, _c.finished_at.is_not(None)).limit(1))
_USED = Statement(sa.select(sa.func.count(), sa.func.coalesce(sa.func.sum(_c.size), 0)).where(_OF_TASK, _STANDS))
_LAST_NUMBER = Statement(sa.select(sa.func.max(_c.number)).where(_OF_TASK))


def begin(tx: Transaction, task: Task, name: str, how: StepBeginning) -> Step:
    """Return the step as it stands if it was begun before."""
    if how.undo and task.undoes_id:
        raise Invalid(("undo", "an undo task's own steps cannot be undone"))
    if step := named(tx, task, name):
        if how.undo and not step.undo:
            steps.update(tx, step, undo=how.undo)
        return step
    size = len(to_json(how.input))
    _require_room(tx, task, size, more_steps=1)
    # The round, so that a step that was undone is new to the service when its task is retried.
    key = f"{task.id}-{task.round}-{hashlib.sha256(name.encode()).hexdigest()[:20]}"
    number = (tx.scalar(_LAST_NUMBER, task=task.id) or 0) + 1
    step = Step(new_id("stp"), task.workspace_id, task.id, number, name, key, task.agent, how.undo, size, tx.now)
    step.input = how.input
    steps.insert(tx, step)
    if not task.under_way:
        tasks.update(tx, task, under_way=True)
    ledger.record(tx, "task.step_begun", task, step=step.id)
    return step


def put(tx: Transaction, task: Task, name: str, end: StepEnd) -> Step:
    """Only the first result is kept."""
    step = begin(tx, task, name, StepBeginning(undo=end.undo))
    if step.finished_at is None:
        _require_room(tx, task, len(to_json(end.result)), more_steps=0)
        finish(tx, task, step, end.result)
    return step


def finish(tx: Transaction, task: Task, step: Step, result: Any) -> None:
    steps.update(tx, step, result=result, finished_at=tx.now, size=step.size + len(to_json(result)))
    if task.forgiven != task.failures or task.put_offs:
        tasks.update(tx, task, forgiven=task.failures, **IN_GOOD_HEALTH)
    ledger.record(tx, "task.step_finished", task, step=step.id)


def link_reply(tx: Transaction, task: Task, key: str, action_id: str) -> None:
    """So that an undo finds the reply of a step that died before it could store the id."""
    if task.under_way and (step := tx.first(_KEYED, task=task.id, key=key)):
        steps.update(tx, step, action_id=action_id)


def reopen_for(tx: Transaction, task: Task, action_id: str) -> None:
    """Have the step that made this reply run again, under the same key, as it would after a crash."""
    for step in standing(tx, task):
        if step.action_id == action_id:
            steps.update(tx, step, action_id=None, finished_at=None, result=None, size=len(to_json(step.input)))


def named(tx: Transaction, task: Task, name: str) -> Step | None:
    return tx.first(_NAMED, task=task.id, name=name)


def standing(tx: Transaction, task: Task) -> list[Step]:
    """Those that were not undone, in the order of their beginning."""
    return tx.all(_STANDING, task=task.id) if task.under_way else []


def any_finished(tx: Transaction, task: Task) -> bool:
    return task.under_way and tx.scalar(_ANY_FINISHED, task=task.id) is not None


def results(tx: Transaction, task: Task) -> dict[str, Any]:
    return {step.name: step.result for step in standing(tx, task) if step.finished_at is not None}


def listing(tx: Transaction, task: Task, wanted: Paging) -> Page[Any]:
    return paging.page(tx, steps, wanted, _c.task_id == task.id, size=_c.size)


def _require_room(tx: Transaction, task: Task, size: int, *, more_steps: int) -> None:
    ((count, used),) = tx.tuples(_USED, task=task.id)
    if count + more_steps > MOST_STEPS or used + size > MOST_BYTES:
        raise LimitReached(
            f"A task holds at most {MOST_STEPS} steps, with {units.size(MOST_BYTES)} of results together. "
            "Store references instead of data, or split the work into follow-on tasks."
        )
