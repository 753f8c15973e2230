"""Private text on a task. It has its own table, which nothing that sends ever reads from."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hub import ledger
from hub.errors import LimitReached
from hub.ids import new_id
from hub.store import Statement, Table, Transaction, belongs_to, paging, param
from hub.tasks.table import Task, tasks
from letterlock_client.models import Page, Paging

MOST_NOTES = 1000
NOTES_IN_A_CLAIM = 50


@dataclass
class Note:
    id: str
    workspace_id: str
    task_id: str
    author: str
    created_at: float
    text: str
    audience: str = "agent"


notes = Table(
    "notes", Note, belongs_to("task_id", "tasks"), sa.Index("notes_of_task", "task_id", "id"), added_from="audience"
)

_OF_TASK = notes.c.task_id == param("task")
_COUNT = Statement(sa.select(sa.func.count()).where(_OF_TASK))
_LATEST = notes.query(_OF_TASK, order_by=[notes.c.id.desc()], limit=NOTES_IN_A_CLAIM)


def add(tx: Transaction, task: Task, text: str) -> Note:
    if tx.scalar(_COUNT, task=task.id) >= MOST_NOTES:
        raise LimitReached(f"A task holds at most {MOST_NOTES} notes. Go on without this one.")
    note = notes.insert(tx, Note(new_id("nte"), task.workspace_id, task.id, tx.actor, tx.now, text))
    if not task.has_notes:
        tasks.update(tx, task, has_notes=True)
    ledger.record(tx, "task.noted", task, note=note.id)
    return note


def latest(tx: Transaction, task: Task) -> list[Note]:
    return tx.all(_LATEST, task=task.id)[::-1] if task.has_notes else []


def listing(tx: Transaction, task: Task, wanted: Paging) -> Page[Any]:
    return paging.page(tx, notes, wanted, notes.c.task_id == task.id, size=sa.func.length(notes.c.text))
