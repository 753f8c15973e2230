"""A schedule's row. Take its conversation's lock before its own."""

from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from letterlock_client.models import ScheduleState
from letterlock_hub import ledger
from letterlock_hub.attention import Kind, Source
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.schedules.timing import Timing
from letterlock_hub.store import Table, Transaction, is_in, param, partial_index

MOST_UNANSWERED = 30

Reason = Literal["by_operator", "by_agent", "unanswered", "channel_deleted", "fired", "missed", "stopped"]


@dataclass
class Schedule:
    id: str
    workspace_id: str
    creator_id: str
    creator: str
    agent: str
    created_at: float
    changed_at: float
    """When its state last changed."""
    family_id: str
    """Its own id, or the family of the firing that made it. A family shares one count of unanswered firings."""
    worded_id: str
    """An id from when its title and input were written, by which the gate tells what was written later."""
    state: ScheduleState = "active"
    reason: Reason | None = None
    name: str | None = None
    conversation_id: str | None = None
    asked_in: list[str] = field(default_factory=list)
    """The messages whose senders its firings write to. With none, they write where the conversation's opener went."""
    made_by_id: str | None = None
    """The task whose token made it. Such a schedule is limited."""
    call: str | None = None
    """A digest of that token's request."""
    is_outreach: bool = False
    """An agent's own token had a hand in it, so what its firings send is judged as outreach too."""
    tz: str = "UTC"
    at: float | None = None
    every: float | None = None
    counted_from: float = 0
    cron: str | None = None
    skips_missed: bool = False
    next_at: float | None = None
    """Null unless it is active."""
    firings: int = 0
    fired_at: float | None = None
    last_task_id: str | None = None
    unanswered: int = 0
    heard_through: int = 0
    """The conversation's position when `unanswered` was last counted."""
    title: str = ""
    input: Any = None
    responsible_id: str | None = None
    """The operator whose words its firings carry out."""

    @property
    def timing(self) -> Timing:
        return Timing(self.tz, self.at, self.every, self.counted_from, self.cron)


# It has no foreign key, since release 0.1.0 erases conversations without knowing of it.
schedules = Table(
    "schedules",
    Schedule,
    partial_index("schedules_due", "next_at", where="state = 'active'"),
    partial_index("schedules_paused", "workspace_id", where="state = 'paused'"),
    partial_index("schedules_by_name", "workspace_id", "name", where="name IS NOT NULL", unique=True),
    partial_index("schedules_of_conversation", "conversation_id", "state", where="conversation_id IS NOT NULL"),
    sa.Index("schedules_of_workspace", "workspace_id", "id"),
)

_c = schedules.c
IS_LIVE = is_in(_c.state, "active", "paused")
SIZE = sa.func.length(_c.input)
_IN_CONVERSATION = _c.conversation_id == param("conversation")
_LIVE_IN = schedules.query(_IN_CONVERSATION, IS_LIVE, order_by=[_c.id])
_ALL_IN = schedules.query(_IN_CONVERSATION, order_by=[_c.id])
_LOCKED = schedules.query(_c.id == param("id"), lock=True)
_OF_AGENT = schedules.query(_c.workspace_id == param("workspace"), _c.agent == param("agent"), order_by=[_c.id])

ATTENTION = Source(
    Kind(
        "schedule_paused",
        "stuck",
        "A schedule has paused itself",
        causes={
            "unanswered": f"It fired {MOST_UNANSWERED} times with no word from the person who asked for it.",
            "channel_deleted": "Its conversation's channel was deleted, so nothing can be sent there.",
        },
        command="schedule resume|delete {}",
    ),
    "Nobody answers its firings, or its channel is gone. Resume it, delete it, or dismiss this.",
    schedules,
    since=_c.changed_at,
    where=is_in(_c.state, "paused") & is_in(_c.reason, "unanswered", "channel_deleted"),
)


def live_in(tx: Transaction, conversation_id: str) -> list[Schedule]:
    return tx.all(_LIVE_IN, conversation=conversation_id)


def all_in(tx: Transaction, conversation_id: str) -> list[Schedule]:
    return tx.all(_ALL_IN, conversation=conversation_id)


def of_agent(tx: Transaction, workspace_id: str, agent: str) -> list[Schedule]:
    return tx.all(_OF_AGENT, workspace=workspace_id, agent=agent)


def lock(tx: Transaction, seen: Schedule) -> tuple[Schedule | None, Conversation | None]:
    """Either may have been deleted since it was seen."""
    is_there = seen.conversation_id and conversations.get(tx, seen.conversation_id)
    conversation = conversations.lock(tx, seen.conversation_id) if is_there else None
    return tx.first(_LOCKED, id=seen.id), conversation


def halt(tx: Transaction, schedule: Schedule, state: Literal["paused", "ended"], reason: Reason) -> None:
    schedules.update(tx, schedule, state=state, reason=reason, next_at=None, changed_at=tx.now)
    ledger.record(tx, "schedule.paused" if state == "paused" else "schedule.ended", schedule, reason=reason)


def delete(tx: Transaction, schedule: Schedule) -> None:
    schedules.delete(tx, schedule)
    ledger.record(tx, "schedule.deleted", schedule)


def hand_all_to(tx: Transaction, conversation: Conversation, agent: str) -> None:
    for schedule in live_in(tx, conversation.id):
        hand_to(tx, schedule, agent)


def hand_to(tx: Transaction, schedule: Schedule, agent: str) -> None:
    if schedule.agent != agent:
        schedules.update(tx, schedule, agent=agent)
        ledger.record(tx, "schedule.assigned", schedule, agent=agent)
