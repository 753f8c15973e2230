"""Which rows of a target go: all of them, or those that had ended before a time.

A task goes together with its messages, its actions, its calls and its undo, so no task is left with part of its record.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub.conversations.files import attachments, blobs
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.identity import workspaces
from letterlock_hub.identity.workspaces import Workspace
from letterlock_hub.schedules.table import schedules
from letterlock_hub.store import Statement, Table, Transaction, is_in, paging, param
from letterlock_hub.store.scanning import Scan
from letterlock_hub.tasks.links import links
from letterlock_hub.tasks.matches import matches
from letterlock_hub.tasks.notes import notes
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.actions.table import IS_CALL, actions

UNSENT = ("held", "queued", "unknown")
AT_ONCE = 50

_c, _m, _t, _a, _f = conversations.c, messages.c, tasks.c, actions.c, attachments.c
_s = schedules.c
_BEFORE = sa.cast(param("before"), sa.Double)
_IT = param("target")

_Condition = sa.ColumnElement[bool]


def _none(*where: _Condition, of: sa.FromClause) -> _Condition:
    return ~sa.exists().where(*where).correlate_except(of)


def _is_open(task: Any) -> _Condition:
    return ~is_in(task.state, "done", "failed", "cancelled")


def _is_settled(action: Any) -> _Condition:
    return sa.and_(~is_in(action.state, *UNSENT, "sending"), action.changed_at < _BEFORE)


def _action_is_old(action: Any) -> _Condition:
    later = actions.sql.alias()
    return _is_settled(action) & _none(later.c.id == action.amendment_id, ~_is_settled(later.c), of=later)


def _schedule_is_old(schedule: Any) -> _Condition:
    return sa.and_(is_in(schedule.state, "ended"), schedule.changed_at < _BEFORE)


def _no_schedule_in(conversation_id: Any, needs: Callable[[Any], _Condition] = lambda _: sa.true()) -> _Condition:
    """A schedule that stays keeps its conversation, and whatever tells it whom to write to."""
    kept = schedules.sql.alias()
    return _none(kept.c.conversation_id == conversation_id, ~_schedule_is_old(kept.c), needs(kept.c), of=kept)


def _asked_for(task: Any, schedule: Any) -> _Condition:
    own = messages.sql.alias()
    in_task = (own.c.conversation_id == task.conversation_id, own.c.position.between(task.turn, task.newest))
    return ~_none(*in_task, own.c.task_id == task.id, schedule.asked_in.contains(own.c.id), of=own)


def _is_at_rest(task: Any) -> _Condition:
    action, note, link, needing = actions.sql.alias(), notes.sql.alias(), links.sql.alias(), tasks.sql.alias()
    held, of_call = held_calls.sql.alias(), actions.sql.alias()
    is_unsettled = ~_none(of_call.c.id == held.c.id, ~_is_settled(of_call.c), of=of_call)
    is_needed = ~_none(needing.c.id == link.c.task_id, _is_open(needing.c), of=needing)
    return sa.and_(
        ~_is_open(task),
        task.changed_at < _BEFORE,
        _no_schedule_in(task.conversation_id, partial(_asked_for, task)),
        _none(action.c.task_id == task.id, ~_action_is_old(action.c), of=action),
        _none(held.c.task_id == task.id, is_unsettled, of=held),
        _none(note.c.task_id == task.id, note.c.created_at >= _BEFORE, of=note),
        _none(link.c.needed_id == task.id, is_needed, of=link),
    )


def _task_is_old() -> _Condition:
    undo = tasks.sql.alias()
    its_undo = (undo.c.parent_id == _t.id, undo.c.undoes_id.is_not(None))
    return _is_at_rest(_t) & _none(*its_undo, ~_is_at_rest(undo.c), of=undo)


def _lone_message_is_old() -> _Condition:
    """One that neither an action nor a task of its own conversation takes along."""
    own, match, job = tasks.sql.alias(), matches.sql.alias(), tasks.sql.alias()
    is_being_read = ~_none(job.c.id == match.c.task_id, _is_open(job.c), of=job)
    return sa.and_(
        _m.action_id.is_(None),
        _m.received_at < _BEFORE,
        _none(own.c.id == _m.task_id, own.c.conversation_id.is_not(None), of=own),
        _none(match.c.id == _m.id, is_being_read, of=match),
    )


def _count(*where: _Condition, of: sa.FromClause) -> sa.ScalarSelect[int]:
    return sa.select(sa.func.count()).select_from(of).where(*where).correlate(None).scalar_subquery()


class Selection:
    """Its statements take `target`, and `before` if they go by age."""

    def __init__(self, *, by_age: bool) -> None:
        task = _task_is_old() if by_age else sa.true()
        is_no_opener_in_use = (_a.position > 1) | _no_schedule_in(_a.conversation_id, lambda it: it.asked_in == "[]")
        lone_action = _a.task_id.is_(None) & (_action_is_old(_a) & is_no_opener_in_use if by_age else sa.true())
        lone_action &= ~IS_CALL
        lone_message = _lone_message_is_old() if by_age else sa.true()
        self.is_left = (_c.updated_at < _BEFORE) & ~_c.paused & _no_schedule_in(_c.id) if by_age else sa.true()
        self.parts = [(tasks.sql, task), (actions.sql, lone_action), (messages.sql, lone_message)]

        self.tasks = tasks.query(_t.conversation_id == _IT, task, order_by=[_t.turn], limit=AT_ONCE, lock=True)
        self.task = tasks.query(_t.id == _IT, task)
        self.actions = actions.query(_a.conversation_id == _IT, lone_action, order_by=[_a.position], limit=1)
        self.messages = messages.query(_m.conversation_id == _IT, lone_message, order_by=[_m.position], limit=1)
        self.schedule = schedules.query(_s.id == _IT, _schedule_is_old(_s) if by_age else sa.true(), lock=True)
        self.conversation = conversations.query(_c.id == _IT, self.is_left)

        roots = sa.select(_t.id).where((_t.conversation_id == _IT) | (_t.id == _IT), task).correlate(None)
        undo = tasks.sql.alias()
        undos = sa.select(undo.c.id).where(undo.c.parent_id.in_(roots), undo.c.undoes_id.is_not(None))
        task_ids = sa.union_all(roots, undos)
        its_actions = (_a.conversation_id == _IT, lone_action | _a.task_id.in_(roots))
        action_ids = sa.select(_a.id).where(*its_actions).correlate(None)
        its_messages = (_m.conversation_id == _IT, lone_message | _m.task_id.in_(roots) | _m.action_id.in_(action_ids))
        self._counted = {
            "messages": _count(*its_messages, of=messages.sql),
            "tasks": _count(_t.id.in_(task_ids), of=tasks.sql),
            "notes": _count(notes.c.task_id.in_(task_ids), of=notes.sql),
            "actions": _count(*its_actions, of=actions.sql),
            "open_tasks": _count(_t.id.in_(task_ids), _is_open(_t), of=tasks.sql),
            "unsent_actions": _count(*its_actions, is_in(_a.state, *UNSENT), of=actions.sql),
            "sends_in_flight": _count(*its_actions, is_in(_a.state, "sending"), of=actions.sql),
        }
        self._counts = Statement(sa.select(*self._counted.values()))
        self._files = Statement(sa.select(_m.attachments).where(*its_messages, _m.attachments != "[]"))
        everything = (_count(table.c.conversation_id == _IT, of=table) for table, _ in self.parts)
        self._size = Statement(sa.select(_count(_t.id.in_(roots), of=tasks.sql), *everything))

    def count(self, tx: Transaction, target: str, before: float | None) -> Counter[str]:
        """What removing the target would count. It only reads."""
        if target.startswith("att_"):
            return Counter(files=1)
        it = {"target": target, "before": before}
        counts = Counter(dict(zip(self._counted, tx.tuples(self._counts, **it)[0], strict=True)))
        counts["files"] = sum(len(from_json(listed)) for (listed,) in tx.tuples(self._files, **it))
        going, *stored = tx.tuples(self._size, **it)[0]
        if stored == [going, counts["actions"], counts["messages"]] and tx.all(self.conversation, **it):
            counts["conversations"] = 1
        return counts


EVERYTHING, OLD = Selection(by_age=False), Selection(by_age=True)


def of(before: float | None) -> Selection:
    return EVERYTHING if before is None else OLD


def _in_workspace(columns: Any) -> _Condition:
    return sa.and_(paging.broad(columns.workspace_id == param("workspace")), columns.created_at < _BEFORE)


_IS_EMPTY = sa.and_(*(_none(table.c.conversation_id == _c.id, of=table) for table, _ in OLD.parts))
_HAS_OLD_PARTS = sa.or_(*(~_none(table.c.conversation_id == _c.id, old, of=table) for table, old in OLD.parts))

OLD_TARGETS = [
    Scan(conversations, [_c.id], _in_workspace(_c), _HAS_OLD_PARTS | (OLD.is_left & _IS_EMPTY)),
    Scan(tasks, [_t.id], _in_workspace(_t), _t.conversation_id.is_(None), _t.undoes_id.is_(None), _task_is_old()),
    Scan(attachments, [_f.id], _in_workspace(_f), _f.message_id.is_(None), _f.task_id.is_(None)),
    Scan(schedules, [_s.id], _in_workspace(_s), _schedule_is_old(_s)),
]
"""Whatever in a `workspace` has something to remove from `before` a time."""

_ROOTS: list[tuple[Table[Any], list[_Condition]]] = [
    (conversations, []),
    (schedules, [_s.conversation_id.is_(None)]),
    (tasks, [_t.conversation_id.is_(None), _t.undoes_id.is_(None)]),
    (attachments, [_f.message_id.is_(None), _f.task_id.is_(None)]),
]
ALL_TARGETS = [
    Scan(table, [table.c.id], paging.broad(table.c.workspace_id == param("workspace")), *where)
    for table, where in _ROOTS
]
_ANYTHING = [
    Statement(sa.select(table.c.workspace_id).where(table.c.workspace_id == param("workspace")).limit(1))
    for table in (conversations, tasks, schedules, blobs)
]


def deleted_but_not_erased(tx: Transaction) -> list[Workspace]:
    return [each for each in workspaces.deleted(tx) if any(tx.scalar(query, workspace=each.id) for query in _ANYTHING)]
