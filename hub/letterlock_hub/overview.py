"""Conversations as an inbox lists them: the latest to have changed first, each with how it stands."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from letterlock_client.models import ConversationFilter
from letterlock_hub import access, narrowing
from letterlock_hub.conversations.messages import IS_HISTORY, messages
from letterlock_hub.conversations.table import IS_PAUSED, Conversation, conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.store.paging import any_row
from letterlock_hub.tasks.states import OPEN_TASKS
from letterlock_hub.tasks.table import Task, tasks

PAGE = 50
PREVIEW_CHARACTERS = 200

_c, _m, _t = conversations.c, messages.c, tasks.c
_LATEST_MESSAGE = Statement(
    sa.select(
        _m.direction,
        _m.status,
        sa.func.substr(sa.func.coalesce(_m.fresh_text, _m.text), 1, sa.literal_column(str(PREVIEW_CHARACTERS))),
    )
    .where(_m.conversation_id == param("conversation"))
    .order_by(_m.position.desc())
    .limit(1)
)
_LATEST_NAME = Statement(
    sa.select(_m.sender_name)
    .where(_m.conversation_id == param("conversation"), is_in(_m.direction, "in"))
    .order_by(_m.position.desc())
    .limit(1)
)
_IN_CONVERSATION = _t.conversation_id == param("conversation")
_LATEST_TASK = tasks.query(
    _IN_CONVERSATION, _t.reason.is_(None) | ~is_in(_t.reason, "merged"), order_by=[_t.turn.desc()], limit=1
)
_NEXT_TASKS = [
    tasks.query(_IN_CONVERSATION, is_in(_t.state, *states), order_by=[_t.turn], limit=1)
    for states in (("ready", "running"), ("blocked",), ("waiting",))
]
_HAS_AN_OPEN_TASK = any_row(_t.conversation_id == _c.id, is_in(_t.state, *OPEN_TASKS))
_IS_ITS_MESSAGE = _m.conversation_id == _c.id
# Outreach has no message until it is sent.
_IS_LET_IN = sa.or_(
    any_row(_t.conversation_id == _c.id),
    any_row(_IS_ITS_MESSAGE, IS_HISTORY),
    _c.invited != "[]",
    ~any_row(_IS_ITS_MESSAGE),
)
_NAMING = {"open": narrowing.OPEN, "paused": narrowing.PAUSED, "not_let_in": narrowing.SET_ASIDE}

Only = Literal["open", "paused", "not_let_in"]


@dataclass
class Line:
    conversation: Conversation
    name: str
    task: Task | None
    direction: str = "out"
    status: str = "accepted"
    preview: str = ""

    @property
    def cursor(self) -> str:
        return f"{self.conversation.updated_at:.6f}"


def page(
    tx: Transaction,
    caller: Caller,
    wanted: ConversationFilter,
    only: Only | None,
    before: float | None,
) -> tuple[list[Line], bool]:
    """Return those that come after the time `before` and the id `wanted.after`, and whether there are more."""
    where = access.wanted_conversations(tx, caller, wanted)
    choices = {"open": _HAS_AN_OPEN_TASK, "paused": IS_PAUSED, "not_let_in": ~_IS_LET_IN}
    where.append(choices[only] if only else _IS_LET_IN)
    if only:
        where = narrowing.only(narrowing.named_by(tx, caller, _NAMING[only], narrowing.MOST_LISTED), where)
    if before is not None:
        where += [_c.updated_at <= before, (_c.updated_at < before) | (_c.id < (wanted.after or ""))]
    rows = tx.all(conversations.query(*where, order_by=[_c.updated_at.desc(), _c.id.desc()], limit=PAGE + 1))
    lines = [
        Line(
            row,
            name_of(tx, row),
            current_task(tx, row.id),
            *next(iter(tx.tuples(_LATEST_MESSAGE, conversation=row.id)), ()),
        )
        for row in rows[:PAGE]
    ]
    return lines, len(rows) > PAGE


def name_of(tx: Transaction, conversation: Conversation) -> str:
    """The name of the person that it is with. A chat knows its people by ids, which say nothing to a reader."""
    if conversation.thread is not None and (name := tx.scalar(_LATEST_NAME, conversation=conversation.id)):
        return str(name)
    return listed(list(conversation.participants) or conversation.invited or [conversation.mailbox])


def listed(people: list[str]) -> str:
    return ", ".join(people[:2]) + (f" and {len(people) - 2} more" if len(people) > 2 else "")


def current_task(tx: Transaction, conversation_id: str) -> Task | None:
    """The one that its agent has or gets next or, with none open, the latest."""
    found = (tx.first(query, conversation=conversation_id) for query in (*_NEXT_TASKS, _LATEST_TASK))
    return next(filter(None, found), None)
