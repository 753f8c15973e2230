"""Which rows may count differently, by the ledger's events. Naming one too many only costs time."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub import ledger
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.ledger import events
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.store.sets import among, packed
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.table import actions

EVENTS_AT_ONCE = 5000

_e, _t, _a, _m = events.c, tasks.c, actions.c, messages.c
_OF_A_CALL = sa.case((sa.func.substr(_e.type, 1, 5) == "call.", _e.data))
_SEEN = sa.select(_e.position, _e.at, _e.type, _e.subject_id, _e.scope_id, _OF_A_CALL)
_FOLLOWING = Statement(
    _SEEN.where(ledger.IS_SEQUENCED, _e.workspace_id == param("workspace"), _e.position > param("after"))
    .order_by(_e.position)
    .limit(EVENTS_AT_ONCE)
)
_UNSEQUENCED = Statement(_SEEN.where(_e.position.is_(None), _e.workspace_id + "" == param("workspace")))
_OPENED = Statement(
    sa.select(conversations.c.id).where(among(conversations.c.id, "ids"), conversations.c.created_at >= param("at"))
)
_TASKS_OF_ACTIONS = Statement(sa.select(_a.task_id).where(among(_a.id, "ids")))
_WHERE_A_PERSON_WROTE = Statement(
    sa.select(_m.conversation_id).where(among(_m.id, "ids"), is_in(_m.direction, "out"), is_in(_m.kind, "human"))
)
_OPEN_TASKS_IN = [
    Statement(sa.select(_t.id).where(among(_t.conversation_id, "ids"), is_in(_t.state, *states)))
    for states in (("ready", "running"), ("blocked",), ("waiting",))
]
_ALL_IN = [Statement(sa.select(c.id).where(among(c.conversation_id, "ids"))) for c in (_t, _a)]


def following(tx: Transaction, workspace_id: str, position: int) -> tuple[int, list[str]]:
    """For a stretch of the events after a position, return where it ends, and the ids in their order."""
    rows = tx.tuples(_FOLLOWING, workspace=workspace_id, after=position)
    return rows[-1][0] if rows else position, sorted(_named_by(tx, rows))


def since(tx: Transaction, workspace_id: str, position: int) -> list[str]:
    """For all the events after a position, and those that have none yet."""
    ids, reached = _named_by(tx, tx.tuples(_UNSEQUENCED, workspace=workspace_id)), -1
    while reached < position:
        reached, (position, more) = position, following(tx, workspace_id, position)
        ids.update(more)
    return sorted(ids)


def _named_by(tx: Transaction, rows: list[tuple[Any, ...]]) -> set[str]:
    ids, active, with_news, upset, written = (set[str]() for _ in range(5))
    for _, _, type, subject_id, scope_id, of_a_call in rows:
        ids.add((from_json(of_a_call).get("task") or "") if of_a_call else subject_id)
        if not scope_id.startswith("cnv_"):
            ids.add(scope_id)
            continue
        active.add(scope_id)
        if type.endswith((".erased", ".readdressed")) or type.startswith("conversation."):
            upset.add(scope_id)
        elif type in ("message.sent", "message.observed"):
            written.add(subject_id)
        elif type.startswith("message."):  # It may have joined an open task.
            with_news.add(scope_id)
    upset |= _found(tx, [_WHERE_A_PERSON_WROTE], written)
    ids |= _found(tx, [_TASKS_OF_ACTIONS], [each for each in ids if each.startswith("act_")])
    ids |= _found(tx, _OPEN_TASKS_IN, with_news) | _found(tx, _ALL_IN, upset)
    ids |= _found(tx, [_OPENED], active, at=min((row[1] for row in rows), default=0))
    return {each for each in ids if each.startswith(("tsk_", "act_", "cnv_"))}


def _found(tx: Transaction, statements: list[Statement], ids: Collection[str], **more: float) -> set[str]:
    rows = (row for statement in statements if ids for row in tx.tuples(statement, ids=packed(ids), **more))
    return {each for (each,) in rows if each}
