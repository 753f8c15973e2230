"""Which task an expected mail was matched to. That task's token may read it, and nothing else of its conversation."""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub.conversations.messages import Message, messages
from letterlock_hub.store import Table, Transaction, belongs_to, param
from letterlock_hub.tasks.table import Task


@dataclass
class Match:
    id: str
    """The message's id."""
    workspace_id: str
    task_id: str


matches = Table("draws", Match, belongs_to("task_id", "tasks"), sa.Index("draws_of_task", "task_id"))


def is_matched_to(task_id: str | sa.BindParameter[str]) -> sa.ColumnElement[bool]:
    return sa.and_(messages.c.id.in_(sa.select(matches.c.id).where(matches.c.task_id == task_id)))


_OF_TASK = messages.query(is_matched_to(param("task")), order_by=[messages.c.id])


def of_task(tx: Transaction, task: Task) -> list[Message]:
    return tx.all(_OF_TASK, task=task.id) if task.under_way else []
