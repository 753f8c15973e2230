"""Name a task that has no subject by its first words.

The name is never stored, so it follows an edit, a deletion and an erasure.
"""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub.conversations.messages import messages
from letterlock_hub.store import Statement, Transaction, is_in
from letterlock_hub.tasks import undo
from letterlock_hub.tasks.table import Task, tasks

LONGEST = 80

_t, _m, _own = tasks.c, messages.c, messages.sql.alias("own").c
_FIRST_MESSAGE = (
    sa.select(_own.id)
    .where(_own.conversation_id == _t.conversation_id, _own.position.between(_t.turn, _t.newest))
    .where(_own.task_id == _t.id, is_in(_own.direction, "in"))
    .order_by(_own.deleted_at.is_not(None), _own.position)
    .limit(1)
    .correlate(tasks.sql)
    .scalar_subquery()
)
_OPENING = sa.func.substr(sa.func.coalesce(_m.fresh_text, _m.text), 1, sa.literal_column(str(10 * LONGEST)))
_OPENINGS = sa.select(_t.id, _m.sender_name, _OPENING, _m.attachments, _m.deleted_at).where(_m.id == _FIRST_MESSAGE)


def filled(tx: Transaction, listed: Sequence[Task]) -> list[Task]:
    """Copies to show to an operator, who may read every message. It takes one query however many they are."""
    sources = {task.id: source for task in listed if (source := _source(task))}
    if not sources:
        return list(listed)
    wanted = _OPENINGS.where(_t.id.in_([sa.literal(each) for each in set(sources.values())]))
    found = {task_id: _title(*opening) for task_id, *opening in tx.tuples(Statement(wanted))}
    return [
        replace(task, title=f"{task.title.strip()} {found[source]}".strip())
        if (source := sources.get(task.id)) in found
        else task
        for task in listed
    ]


def _source(task: Task) -> str | None:
    """The task whose messages give this one its name."""
    if task.undoes_id:
        return task.undoes_id if task.title == undo.PREFIX else None
    return task.id if task.conversation_id and not task.title.strip() else None


def _title(sender: str, text: str, attachments: str, deleted_at: float | None) -> str:
    files = ", ".join(file["filename"] or "a file" for file in from_json(attachments))
    words = text.strip() or files or ("(deleted)" if deleted_at else "(no text)")
    title = " ".join(f"{sender[: LONGEST // 3]}: {words}".split() if sender.strip() else words.split())
    return title if len(title) <= LONGEST else f"{title[: LONGEST - 1].rstrip()}…"
