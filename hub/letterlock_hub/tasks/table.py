"""A task's row. Only `transitions` changes its state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import sqlalchemy as sa

from letterlock_client.models.tasks import DEFAULT_TIME_LIMIT, LONGEST_NAME
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.ids import new_id
from letterlock_hub.store import Missing, Table, Transaction, belongs_to, partial_index
from letterlock_hub.tasks.states import Reason, State


class Correction(TypedDict):
    """One time that a newer message refused a task's reply, or interrupted its attempt."""

    round: int
    at: float
    text: str | None
    """Of the refused reply."""
    lease: str | None
    """The lease that was refused, until a reply under that lease is accepted."""
    call: str | None
    """A digest of the refused call's key and body."""
    messages: list[str]
    follow_up: bool
    after_steps: bool
    repeated: bool
    """The call has been refused a second time."""


class Firing(TypedDict):
    """What a task takes from the schedule that made it, since the schedule may change or be deleted. See `Schedule`."""

    due_at: float
    """The earliest of the times that it stands for."""
    asked_in: list[str]
    is_by_a_task: bool
    delayed_at: float
    """When a task with messages asked for this single firing, or else 0."""
    worded: str
    is_outreach: bool
    family: str
    unanswered: int
    responsible: str | None


@dataclass
class Task:
    id: str
    workspace_id: str
    agent: str
    state: State
    due_at: float
    """When it may be claimed. For a `waiting` task, when the wait times out."""
    created_at: float
    changed_at: float
    reason: Reason | None = None
    conversation_id: str | None = None
    channel_id: str = ""
    """Empty for a job."""
    turn: int = 0
    """The position of its first message. A conversation's tasks are offered in this order."""
    newest: int = 0
    """The position of its newest message."""
    message_count: int = 0
    characters: int = 0
    round: int = 1
    """Rises with each `retry`. Idempotency keys start afresh in a round."""
    overtaken: bool = False
    """A person answered while it ran."""
    claims: int = 0
    attempt: int = 0
    failures: int = 0
    forgiven: int = 0
    """The failures that came before its latest finished step, which no longer count toward the limit."""
    started_at: float | None = None
    """When it was first claimed."""
    under_way: bool = False
    """It has begun a step or a wait, so a person's answer does not finish it."""
    was_escalated: bool = False
    has_notes: bool = False
    releases: int = 0
    time_limit: float = DEFAULT_TIME_LIMIT
    lease_id: str | None = None
    lease_expires_at: float | None = None
    manifest_id: str | None = None
    """The manifest of the run that is going on."""
    creator_id: str | None = None
    parent_id: str | None = None
    depth: int = 0
    children: int = 0
    undoes_id: str | None = None
    undo_id: str | None = None
    has_dependents: bool = False
    """Whether any task ever depended on it or waited for it. It spares most tasks a query as they end."""
    traceparent: str | None = None
    depends_on: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    waits_for: Any = None
    title: str = ""
    detail: str | None = None
    input: Any = None
    result: Any = None
    read_through: int = 0
    """The position of the newest of its messages that its agent has been given."""
    told_through: int = 0
    """Other tasks' messages up to this position neither refuse its replies nor join it."""
    corrected_at: list[int] = field(default_factory=list)
    """What `newest` was before each correction that has joined it since its latest wait or reply."""
    edited: list[str] = field(default_factory=list)
    """Its messages that were edited since its agent was given them, or since a step was done for them."""
    corrections: list[Correction] = field(default_factory=list)
    replied: bool = False
    """It has made a final reply since its newest message, whether or not that reply was sent."""
    put_offs: int = 0
    """How often in a row it was released with `back_off`, because a service is down."""
    retrying_since: float | None = None
    """Set once it has failed so often in a row that a person is told, and later tasks go first."""
    paused_conversation: bool = False
    """Its latest escalation was what paused its conversation."""
    asked_for_no_pause: bool = False
    sent_back: list[str] = field(default_factory=list)
    """The actions that reviewers have given it to write again, oldest first."""
    cut_off_at: float | None = None
    """When its channel was deleted, if it was open and unanswered then."""
    run_at: float | None = None
    """It is never due before this, whatever lets it go."""
    priority: int = 0
    expires_at: float | None = None
    retry: Any = None
    """A job's own list of the seconds between attempts."""
    lock: str | None = None
    lock_scope: str = ""
    """The conversation or task to which a task token's lock is kept. Empty for a lock of the whole workspace."""
    schedule_id: str | None = None
    firing: Firing | None = None
    lock_turn: int = 0
    """The jobs of a lock hold it in this order."""
    held_calls: int = 0
    """How many of its calls have needed approval. It spares most claims a query."""
    responsible_id: str | None = None
    responsible: str | None = None
    """As of its making or, in a conversation, its latest claim. See `responsible.responsible_for`."""
    asks: int = 0
    """How many questions it has put to contacts. It spares most claims a query."""
    history_from: int = 0
    """The position of the latest `/new` before it."""

    @property
    def is_unprompted(self) -> bool:
        """A schedule made it in a conversation, and no wait has brought it a message. It owes no reply."""
        return bool(self.firing and self.conversation_id) and not self.message_count

    def due_from(self, now: float) -> float:
        return max(now, self.run_at or now)

    @property
    def writes_outreach(self) -> bool:
        return bool(self.firing and self.firing["is_outreach"]) and self.is_unprompted

    def is_held_by(self, lease_id: str | None, now: float) -> bool:
        return self.lease_id == lease_id and (self.lease_expires_at or 0) > now


IN_GOOD_HEALTH = {"retrying_since": None, "put_offs": 0}

# Each index spells "ready" in its own way, so a query that repeats the words can use no other, whatever the statistics.
IS_READY = "state || '' = 'ready'"
# A longer title might not fit in PostgreSQL's index.
IS_READY_JOB = f"'' || state = 'ready' AND conversation_id IS NULL AND length(title) BETWEEN 1 AND {LONGEST_NAME}"
HOLDS_LOCK = (
    "lock IS NOT NULL AND state IN ('blocked', 'ready', 'running', 'waiting') AND coalesce(reason, '') <> 'lock'"
)
HAS_ENDED = "state || '' IN ('done', 'cancelled')"
MAY_EXPIRE = "expires_at IS NOT NULL AND started_at IS NULL AND state IN ('blocked', 'ready')"

tasks = Table(
    "tasks",
    Task,
    belongs_to("conversation_id", "conversations"),
    # One task at a time per conversation, whatever the code does.
    partial_index("tasks_one_at_a_time", "conversation_id", where="state IN ('ready', 'running')", unique=True),
    partial_index("tasks_ready", "workspace_id", "agent", "due_at", "id", where="state = 'ready'"),
    partial_index(
        "tasks_ready_by_channel", "workspace_id", "agent", "channel_id", "due_at", "id", where="state = 'ready'"
    ),
    partial_index("tasks_by_priority", "workspace_id", "agent", "priority", "due_at", "id", where=IS_READY),
    partial_index(
        "tasks_by_title",
        *("workspace_id", "agent", "title", "priority", "due_at", "id"),
        where=IS_READY_JOB,
    ),
    # One job at a time per lock, whatever the code does.
    partial_index("tasks_holding_lock", "workspace_id", "lock_scope", "lock", where=HOLDS_LOCK, unique=True),
    partial_index("tasks_awaiting_lock", "workspace_id", "lock_scope", "lock", "lock_turn", where="reason = 'lock'"),
    partial_index("tasks_expiring", "expires_at", where=MAY_EXPIRE),
    partial_index("tasks_blocked", "conversation_id", "turn", where="state = 'blocked'"),
    partial_index("tasks_waiting", "due_at", where="state = 'waiting'"),
    partial_index("tasks_set_aside", "conversation_id", "turn", where="state = 'waiting'"),
    partial_index("tasks_of_parent", "parent_id", "id", where="parent_id IS NOT NULL"),
    partial_index("tasks_running", "lease_expires_at", where="state = 'running'"),
    partial_index("tasks_failed", "workspace_id", "id", where="state = 'failed'"),
    partial_index("tasks_escalated", "workspace_id", where="reason = 'escalated'"),
    partial_index("tasks_retrying", "workspace_id", where="retrying_since IS NOT NULL"),
    partial_index("tasks_held_up", "workspace_id", "agent", where="state IN ('blocked', 'waiting')"),
    partial_index("tasks_cut_off", "workspace_id", where="cut_off_at IS NOT NULL"),
    partial_index("tasks_abandoned", "workspace_id", where="reason = 'abandoned'"),
    partial_index("tasks_of_conversation", "conversation_id", "turn", where="conversation_id IS NOT NULL"),
    partial_index("tasks_noted", "conversation_id", "id", where="has_notes"),
    partial_index("tasks_ended", "workspace_id", "agent", "id", where=HAS_ENDED),
    sa.Index("tasks_of_workspace", "workspace_id", "id"),
    added_from="read_through",
    in_sets=True,
)

IS_UNPROMPTED = tasks.c.schedule_id.is_not(None) & (tasks.c.message_count == sa.literal_column("0"))
"""For a task of a conversation."""


def blank(tx: Transaction, workspace_id: str, agent: str) -> Task:
    """A task that is not stored yet. `transitions.create` decides its state."""
    return Task(new_id("tsk"), workspace_id, agent, "blocked", due_at=tx.now, created_at=tx.now, changed_at=tx.now)


def topic(workspace_id: str, agent: str) -> str:
    """The topic that is woken when an agent may have something to claim."""
    return f"tasks:{workspace_id}:{agent}"


def newer_topic(scope_id: str) -> str:
    """The topic of a job or a conversation. It is woken when a lease or a task ends there, or a message arrives."""
    return f"news:{scope_id}"


def lock(tx: Transaction, task_id: str, conversation_id: str | None) -> tuple[Task, Conversation | None]:
    if not conversation_id:
        return tasks.lock(tx, task_id), None
    locked = conversations.get_all_later(tx, [conversation_id], lock=True)
    task = tasks.lock(tx, task_id)
    for conversation in locked():
        return task, conversation
    raise Missing("a row of conversations is missing")


Locked = dict[str, tuple[Task, Conversation | None]]


def lock_all(tx: Transaction, conversation_of: Mapping[str, str | None]) -> Locked:
    """Lock tasks by their ids, after their conversations, in the order that every batch uses. Some may be erased."""
    return lock_all_later(tx, conversation_of)()


def lock_all_later(tx: Transaction, conversation_of: Mapping[str, str | None]) -> Callable[[], Locked]:
    """As `lock_all`, through `Transaction.later`."""
    of_tasks = conversations.get_all_later(tx, {each for each in conversation_of.values() if each}, lock=True)
    found = tasks.get_all_later(tx, conversation_of.keys(), lock=True)

    def locked() -> Locked:
        by_id = {each.id: each for each in of_tasks()}
        return {task.id: (task, by_id.get(task.conversation_id or "")) for task in found()}

    return locked


def read(tx: Transaction, task_id: str, conversation_id: str | None) -> tuple[Task, Conversation | None]:
    tasks.read_ahead(tx, task_id)
    conversation = conversations.must_get(tx, conversation_id) if conversation_id else None
    return tasks.must_get(tx, task_id), conversation


def lock_by_id(tx: Transaction, task_id: str) -> tuple[Task, Conversation | None]:
    return lock(tx, task_id, tasks.must_get(tx, task_id).conversation_id)


def job_of(tx: Transaction, task_id: str) -> Task | None:
    """None also for a conversation's task."""
    return task if (task := tasks.get(tx, task_id)) and task.conversation_id is None else None
