"""What must be true of the stored rows if the six promises have been kept. Each query names the rows that break one."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from letterlock_hub.conversations.files import attachments, blobs
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.ledger import events
from letterlock_hub.people.addresses import people
from letterlock_hub.people.facts import facts
from letterlock_hub.schedules.table import schedules
from letterlock_hub.store import Table, is_in
from letterlock_hub.tasks.asks import asks
from letterlock_hub.tasks.leases import leases
from letterlock_hub.tasks.links import links
from letterlock_hub.tasks.locks import IS_STRANDED
from letterlock_hub.tasks.steps import steps
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.actions.table import actions
from letterlock_outbox.calls.table import calls


@dataclass(frozen=True)
class Invariant:
    promise: int
    problem: str
    offenders: sa.Select[Any]


_e, _m, _t, _a = events.c, messages.c, tasks.c, actions.c
_other = tasks.sql.alias("other").c
_INBOUND, _OUTBOUND = is_in(_m.direction, "in"), is_in(_m.direction, "out")
_IS_HEAD = is_in(_t.state, "ready", "running")


def _none(*where: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return ~sa.exists().where(*where)


def _recorded_but_gone(event_type: str, table: Table[Any]) -> sa.Select[Any]:
    """Unless the ledger has its erasure too."""
    gone = sa.select(_e.subject_id).where(is_in(_e.type, event_type), _none(table.c.id == _e.subject_id))
    erased = sa.select(_e.subject_id).where(is_in(_e.type, f"{event_type.partition('.')[0]}.erased"))
    return sa.select(sa.except_(gone, erased).subquery().c.subject_id)


def _never_recorded(table: Table[Any], *event_types: str) -> sa.Select[Any]:
    recorded = sa.select(_e.subject_id).where(is_in(_e.type, *event_types))
    return sa.select(sa.except_(sa.select(table.c.id), recorded).subquery().c.id)


def _state_not_as_recorded(table: Table[Any]) -> sa.Select[Any]:
    latest = sa.select(sa.func.max(_e.number)).where(_e.data.contains('"state":')).group_by(_e.subject_id)
    as_recorded = _e.data.contains('"state":"' + table.c.state + '"')
    return sa.select(table.c.id).where(_e.number.in_(latest), table.c.id == _e.subject_id, ~as_recorded)


def _count(*event_types: str) -> sa.ColumnElement[int]:
    return sa.func.count().filter(is_in(_e.type, *event_types))


_IS_SIGNED_TEXT = (_a.signature != "") & (_a.text == _m.fresh_text)


def _approved_as_it_reads() -> sa.Select[Any]:
    approved = sa.select(_a.id).where(_a.approver_id.is_not(None))
    recorded = sa.select(_a.id).where(
        is_in(_e.type, "action.approved", "call.approved"), _a.id == _e.subject_id, _e.data.contains(_a.digest)
    )
    return sa.select(sa.except_(approved, recorded).subquery().c.id)


INVARIANTS = [
    Invariant(1, "it was acknowledged, and is gone", _recorded_but_gone("message.received", messages)),
    Invariant(
        1,
        "its raw bytes are gone",
        sa.select(_m.id).where(_INBOUND, _none(blobs.c.workspace_id == _m.workspace_id, blobs.c.digest == _m.raw_blob)),
    ),
    Invariant(
        1,
        "its content is gone",
        sa.select(attachments.c.id).where(
            _none(blobs.c.workspace_id == attachments.c.workspace_id, blobs.c.digest == attachments.c.blob)
        ),
    ),
    Invariant(
        2,
        "more than one of its tasks is ready or running",
        sa.select(_t.conversation_id)
        .where(_IS_HEAD, _t.conversation_id.is_not(None))
        .group_by(_t.conversation_id)
        .having(sa.func.count() > 1),
    ),
    Invariant(
        2,
        "it is blocked, though its conversation's turn is free",
        sa.select(_t.id).where(
            is_in(_t.state, "blocked"),
            conversations.c.id == _t.conversation_id,
            ~conversations.c.paused,
            ~is_in(_t.reason, "escalated"),
            _none(_other.conversation_id == _t.conversation_id, is_in(_other.state, "ready", "running")),
        ),
    ),
    Invariant(
        2,
        "it is running without a lease that can expire",
        sa.select(_t.id).where(
            is_in(_t.state, "running"), _t.lease_expires_at.is_(None) | _none(leases.c.id == _t.lease_id)
        ),
    ),
    Invariant(
        2,
        "it is held back, though none of its dependencies is open",
        sa.select(_t.id).where(
            is_in(_t.reason, "dependency"),
            _none(
                links.c.task_id == _t.id,
                _other.id == links.c.needed_id,
                ~is_in(_other.state, "done", "failed", "cancelled"),
            ),
        ),
    ),
    Invariant(2, "it waits for a lock that no job holds", sa.select(_t.id).where(IS_STRANDED)),
    Invariant(
        3,
        "it failed or was cancelled, and nothing undoes its steps",
        sa.select(_t.id).where(
            is_in(_t.state, "failed", "cancelled"),
            _t.undo_id.is_(None),
            sa.exists().where(steps.c.task_id == _t.id, steps.c.undo.is_not(None), ~steps.c.undone),
        ),
    ),
    Invariant(
        3,
        "it has neither a task nor a reason",
        sa.select(_m.id).where(_INBOUND, _m.reason.is_(None), _none(_t.id == _m.task_id)),
    ),
    Invariant(
        3,
        "it ended with neither a reply nor a reason",
        sa.select(_t.id).where(
            _t.conversation_id.is_not(None),
            is_in(_t.state, "done", "failed", "cancelled"),
            _t.reason.is_(None) | (is_in(_t.reason, "replied") & _none(_a.task_id == _t.id, ~_a.interim)),
        ),
    ),
    Invariant(
        3,
        "it is active, and has no next time",
        sa.select(schedules.c.id).where(is_in(schedules.c.state, "active"), schedules.c.next_at.is_(None)),
    ),
    Invariant(
        4,
        "it was tried again although the try before may have gone out",
        sa.select(_e.subject_id)
        .where(_e.type.startswith("action."))
        .group_by(_e.subject_id)
        .having(
            _count("action.sending")
            > 1 + _count("action.deferred", "action.part_sent", "action.resent", "action.queued")
        ),
    ),
    Invariant(
        4,
        "it was made without an approval, or again although the try before may have been carried out",
        sa.select(_e.subject_id)
        .where(_e.type.startswith("call."))
        .group_by(_e.subject_id)
        .having(
            (_count("call.sending") > 1 + _count("call.deferred", "call.queued"))
            | ((_count("call.sending") > 0) & (_count("call.approved") == 0))
        ),
    ),
    Invariant(
        4,
        "it became more than one message",
        sa.select(_m.action_id)
        .where(_OUTBOUND, _m.action_id.is_not(None))
        .group_by(_m.action_id)
        .having(sa.func.count() > 1),
    ),
    Invariant(
        5,
        "it went out, but is not what an action of its conversation says",
        sa.select(_m.id).where(
            _OUTBOUND,
            _m.action_id.is_not(None) | _m.raw_blob.is_(None),  # Otherwise a person sent it from the account itself.
            _none(
                _a.id == _m.action_id,
                _a.conversation_id == _m.conversation_id,
                (_a.text == _m.text) | _IS_SIGNED_TEXT | _m.edited_at.is_not(None) | _m.deleted_at.is_not(None),
                _a.to == _m.to,
            ),
        ),
    ),
    Invariant(
        5,
        "it is a reply outside its task's conversation",
        sa.select(_a.id).where(
            _a.task_id.is_not(None), _none(_t.id == _a.task_id, _t.conversation_id == _a.conversation_id)
        ),
    ),
    Invariant(
        5,
        "it is a question, and its exchange is gone or is another task's",
        sa.select(_a.id).where(
            _a.asked_by_id.is_not(None), _none(asks.c.id == _a.id, asks.c.task_id == _a.asked_by_id)
        ),
    ),
    Invariant(5, "its approval is not in the ledger for what it now says", _approved_as_it_reads()),
    Invariant(6, "the ledger has it, and it is gone", _recorded_but_gone("message.sent", messages)),
    Invariant(6, "the ledger has it, and it is gone", _recorded_but_gone("message.observed", messages)),
    Invariant(6, "the ledger has it, and it is gone", _recorded_but_gone("task.created", tasks)),
    Invariant(6, "the ledger has it, and it is gone", _recorded_but_gone("action.created", actions)),
    Invariant(6, "the ledger has it, and it is gone", _recorded_but_gone("call.requested", calls)),
    Invariant(6, "it was held, and its request is gone", _recorded_but_gone("call.held", held_calls)),
    Invariant(
        6,
        "the ledger does not have it",
        _never_recorded(messages, "message.received", "message.sent", "message.observed"),
    ),
    Invariant(6, "the ledger does not have it", _never_recorded(tasks, "task.created")),
    Invariant(6, "the ledger does not have it", _never_recorded(schedules, "schedule.created")),
    Invariant(6, "the ledger does not have it", _never_recorded(facts, "fact.remembered")),
    Invariant(6, "the ledger does not have it", _never_recorded(people, "person.linked")),
    Invariant(
        6,
        "it was forgotten or erased, and is still there",
        sa.select(facts.c.id).where(
            facts.c.id.in_(sa.select(_e.subject_id).where(is_in(_e.type, "fact.forgotten", "fact.erased")))
        ),
    ),
    Invariant(6, "the ledger does not have it", _never_recorded(actions, "action.created", "call.held")),
    Invariant(6, "the ledger does not have it", _never_recorded(calls, "call.requested")),
    Invariant(6, "its state is not the one that the ledger last recorded", _state_not_as_recorded(tasks)),
    Invariant(6, "its state is not the one that the ledger last recorded", _state_not_as_recorded(actions)),
]
