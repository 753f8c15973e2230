"""Find the conversations that a filter can match, if they are few. A list would otherwise pass over all the others."""

import sqlalchemy as sa

from letterlock_client.models import ConversationFilter
from letterlock_hub.conversations.messages import IS_SET_ASIDE, messages
from letterlock_hub.conversations.table import IS_PAUSED, conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.store.paging import Conditions, broad, one_of, unindexed
from letterlock_hub.tasks.table import tasks

MOST_LISTED = 2000

_c, _m, _t = conversations.c, messages.c, tasks.c


def _some(column: sa.Column[str], *where: sa.ColumnElement[bool]) -> Statement:
    return Statement(sa.select(column).where(*where).limit(param("most")))


def _with_open_tasks(*where: sa.ColumnElement[bool]) -> list[Statement]:
    # One for each of two partial indexes. Adding "" keeps the database off the others.
    here = param("workspace")
    in_turn = (is_in(_t.state, "ready", "running"), _t.conversation_id > "", _t.workspace_id + "" == here)
    held_up = (is_in(_t.state, "blocked", "waiting"), _t.conversation_id + "" != "", broad(_t.workspace_id == here))
    return [_some(_t.conversation_id, *each, *where) for each in (in_turn, held_up)]


_HERE = _c.workspace_id == param("workspace")
_OF_AGENT = _some(_c.id, _HERE, _c.agent == param("value"))
_OF_CHANNEL = _some(_c.id, _HERE, _c.channel == param("value"))
_SINCE = _some(_c.id, _HERE, _c.updated_at >= param("value"))
PAUSED = [_some(_c.id, _c.workspace_id + "" == param("workspace"), IS_PAUSED)]
_SEEN_BY_AGENT = [_OF_AGENT, *_with_open_tasks(_t.agent == param("value"))]
OPEN = _with_open_tasks()
SET_ASIDE = [_some(_m.conversation_id, _m.workspace_id == param("workspace"), IS_SET_ASIDE)]


def few(tx: Transaction, caller: Caller, wanted: ConversationFilter, most: int) -> list[str] | None:
    """None if there may be over `most`. Some of those returned may not match."""
    ways = [
        ([_OF_AGENT], wanted.agent),
        ([_OF_CHANNEL], wanted.channel),
        (PAUSED, wanted.paused or None),
        ([_SINCE], wanted.since and wanted.since.timestamp()),
        (_SEEN_BY_AGENT, None if caller.is_operator or caller.task_id else caller.name),
    ]
    found = (named_by(tx, caller, statements, most, value) for statements, value in ways if value is not None)
    return next((ids for ids in found if ids is not None), None)


def named_by(
    tx: Transaction, caller: Caller, statements: list[Statement], most: int, value: object = None
) -> list[str] | None:
    ids: list[str] = []
    for statement in statements:
        rows = tx.tuples(statement, workspace=caller.workspace_id, value=value, most=most + 1 - len(ids))
        if len(ids := ids + [each for (each,) in rows]) > most:
            return None
    return ids


def only(ids: list[str] | None, where: Conditions) -> Conditions:
    return where if ids is None else [one_of(_c.id, ids), unindexed(*where)]
