"""An action's row. Every change to it is made under its conversation's lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from letterlock_hub.conversations.files import Listed
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.store import Query, Table, Transaction, belongs_to, is_in, param, partial_index
from letterlock_hub.tasks import table as task_rows
from letterlock_outbox.actions.content import Content
from letterlock_outbox.actions.states import Reason, State

DUE = "outbox"
"""The topic that is woken when there may be something to send."""

NOTIFICATION = "notification"
"""The `notice` of an action that goes to a linked operator. It never becomes a message of any conversation."""
CALL, PUSH = "call", "push"
"""The `notice` of a held call through a connection. See `letterlock_outbox.via.holding`."""

Operation = Literal["send", "edit", "retract"]


@dataclass
class Action:
    id: str
    workspace_id: str
    conversation_id: str
    channel_id: str
    channel: str
    position: int
    task_id: str | None
    author_id: str
    author: str
    state: State
    reason: Reason | None
    interim: bool
    follow_up: bool
    send_at: float | None
    due_at: float
    """When it may first be sent."""
    next_try_at: float
    expires_in: float
    expires_at: float
    created_at: float
    changed_at: float
    digest: str
    correspondent: str
    """The first recipient, for counting."""
    recipient_count: int
    to: list[str]
    cc: list[str]
    refused: list[str]
    subject: str
    attachments: list[Listed]
    context: dict[str, Any]
    operation: Operation = "send"
    manifest_id: str | None = None
    amends_id: str | None = None
    amendment_id: str | None = None
    """The latest action that amends this one."""
    detail: str | None = None
    passage: str | None = None
    approver_id: str | None = None
    approver: str | None = None
    approved_at: float | None = None
    was_held: bool = False
    """Whether it was `held` at some time before its present state."""
    edited_by_person: bool = False
    overtaken: bool = False
    """A person answered while it was in flight or in doubt, so it is not tried again."""
    late: list[str] = field(default_factory=list)
    """Recipients whom the provider put off, once someone in `to` has it."""
    despite_pause: bool = False
    """It was approved while its conversation was paused."""
    tries: int = 0
    """The number of the latest attempt, over all parts."""
    deferrals: int = 0
    node: str | None = None
    """The node that makes the latest attempt."""
    deadline: float | None = None
    tried_at: float | None = None
    doubted_since: float | None = None
    """The start of the first attempt that may have sent its current part."""
    probes: int = 0
    resent: bool = False
    restored: bool = False
    """It was unsent in a backup that has been restored, and no person has let it go since."""
    proof: str | None = None
    """The `Proof` that it went out, if one came while an attempt was in flight or in doubt."""
    bounced: bool = False
    to_file: bool = False
    sent_at: float | None = None
    traceparent: str | None = None
    text: str = ""
    progress: bool = False
    notice: str | None = None
    """For a notice: which of the hub's fixed texts it is."""
    stale_count: int = 0
    """How many messages and edits came while it was held or scheduled."""
    literal: bool = False
    """Its text is not Markdown."""
    sent_back: bool = False
    """It was rejected, and its task was given back to write it again."""
    rewrite_id: str | None = None
    """The reply that was written in its place."""
    choices: list[str] = field(default_factory=list)
    hold: str | None = None
    """Why its agent wants a person to approve it. It is no part of the `Content`."""

    buttons: list[dict[str, Any]] = field(default_factory=list)
    """Of a notification: the fields of each `Button`."""
    is_outreach: bool = False
    """Its task is a firing of an agent's own schedule, so the rules for outreach apply beside those for replies."""
    bcc: list[str] = field(default_factory=list)
    display_name: str = ""
    signature: str = ""
    asked_by_id: str | None = None
    """Of a question to a contact: the task that waits for the answer. See `letterlock_hub.tasks.asks`."""

    @property
    def automatic(self) -> bool:
        return not self.author.startswith("operator:")

    @property
    def is_bound_by_policy(self) -> bool:
        """Also by brakes and pauses. A person's send is not, nor is a retraction or a notice."""
        return self.automatic and self.operation != "retract" and not self.notice

    @property
    def is_notification(self) -> bool:
        return self.notice == NOTIFICATION

    @property
    def is_call(self) -> bool:
        return self.notice in (CALL, PUSH)

    @property
    def noun(self) -> str:
        return "call" if self.is_call else "action"

    @property
    def is_push(self) -> bool:
        """The hub lacks its pack, so only its task can make it."""
        return self.notice == PUSH

    @property
    def is_reply(self) -> bool:
        """An agent's own message within a task."""
        return bool(self.task_id) and not (self.amends_id or self.notice or self.progress)

    @property
    def opens_conversation(self) -> bool:
        return self.position == 1

    @property
    def content(self) -> Content:
        of_mail = self.bcc, self.display_name, self.signature
        return Content(self.to, self.cc, self.subject, self.text, self.attachments, self.choices, *of_mail)


def _in_state(state: str, *columns: str, unique: bool = False) -> sa.Index:
    return partial_index(f"actions_{state}", *columns, where=f"state = '{state}'", unique=unique)


actions = Table(
    "actions",
    Action,
    belongs_to("conversation_id", "conversations"),
    belongs_to("task_id", "tasks"),
    # A conversation never has two sends in flight, so they cannot overtake each other.
    _in_state("sending", "conversation_id", unique=True),
    _in_state("queued", "channel_id", "next_try_at"),
    *(_in_state(state, "workspace_id", "id") for state in ("held", "unknown", "failed", "cancelled")),
    partial_index("actions_waiting", "workspace_id", "id", where="state = 'queued'"),
    partial_index("actions_to_probe", "next_try_at", where="state = 'unknown'"),
    partial_index("actions_in_line", "conversation_id", "position", where="state = 'queued'"),
    partial_index("actions_held_in", "conversation_id", where="state = 'held'"),
    partial_index("actions_expiring", "expires_at", where="state = 'queued'"),
    partial_index("actions_to_push", "id", where="notice = 'push' AND state IN ('held', 'queued')"),
    partial_index("actions_partly_refused", "workspace_id", where="reason = 'partly_refused'"),
    sa.Index("actions_of_conversation", "conversation_id", "position"),
    sa.Index("actions_rate_of_conversation", "conversation_id", "due_at"),
    sa.Index("actions_rate_of_correspondent", "channel_id", "correspondent", "due_at"),
    partial_index("actions_outreach", "author_id", "due_at", where="task_id IS NULL"),
    partial_index("actions_scheduled_outreach", "author_id", "due_at", where="is_outreach"),
    partial_index("actions_to_file", "channel_id", "id", where="to_file"),
    sa.Index("actions_of_task", "task_id"),
    sa.Index("actions_of_workspace", "workspace_id", "id"),
    added_from="progress",
)

BY_A_PERSON = actions.c.author.startswith("operator:")
_NOTICE = sa.func.coalesce(actions.c.notice, sa.literal_column("''"))
IS_CALL, IS_PUSH = is_in(_NOTICE, CALL, PUSH), is_in(_NOTICE, PUSH)
IS_A_MESSAGE = ~is_in(_NOTICE, NOTIFICATION, CALL, PUSH)
"""It is written to a conversation's people."""
QUEUED_SINCE = actions.c.expires_at - actions.c.expires_in
"""When it last joined the queue. `changed_at` moves with every attempt."""
# Spelled as in the partial index.
TO_FILE: sa.ColumnElement[bool] = sa.literal_column("actions.to_file")

IS_OUTREACH: sa.ColumnElement[bool] = sa.literal_column("actions.is_outreach")


# Each state has an index of its own, so a long conversation's sent actions are not read.
_HELD_OR_QUEUED = Query(
    sa.union_all(
        *(
            sa.select(actions.sql).where(
                actions.c.conversation_id == param("conversation"), is_in(actions.c.state, each)
            )
            for each in ("held", "queued")
        )
    ),
    actions.load,
)


def read_unsent_ahead(tx: Transaction, conversation_id: str) -> None:
    tx.read_ahead(_HELD_OR_QUEUED, conversation=conversation_id)


def unsent_in(tx: Transaction, conversation_id: str) -> list[Action]:
    """Its held and queued actions of which no part has gone out, in order."""
    found = tx.all(_HELD_OR_QUEUED, conversation=conversation_id)
    return sorted((action for action in found if action.sent_at is None), key=lambda action: action.position)


_IF_PLAIN = sa.select(actions.c.conversation_id).where(
    actions.c.id == param("action"), ~IS_CALL, actions.c.asked_by_id.is_(None)
)
_OF_A_PLAIN_ACTION, _UNLESS_LOCKED = (
    conversations.query(conversations.c.id == _IF_PLAIN.scalar_subquery(), lock=True, skip_locked=skip)
    for skip in (False, True)
)


def lock(tx: Transaction, action_id: str) -> tuple[Action, Conversation]:
    conversation = tx.first(_OF_A_PLAIN_ACTION, action=action_id) or _lock_after_its_task(tx, action_id)
    return actions.must_get(tx, action_id), conversation


def lock_later(tx: Transaction, action_ids: Sequence[str]) -> Callable[[], list[tuple[Action, Conversation]]]:
    """Of several, it leaves out those that would have to wait, need a task's lock, or share a conversation."""
    is_alone = len(action_ids) == 1
    for action_id in action_ids:
        tx.read_ahead(_OF_A_PLAIN_ACTION if is_alone else _UNLESS_LOCKED, action=action_id)
    for action_id in action_ids:
        actions.read_ahead(tx, action_id)

    def locked() -> list[tuple[Action, Conversation]]:
        if is_alone:
            return [lock(tx, action_ids[0])]
        free = {found.id: (each, found) for each in action_ids if (found := tx.first(_UNLESS_LOCKED, action=each))}
        return [(actions.must_get(tx, action_id), conversation) for action_id, conversation in free.values()]

    return locked


def _lock_after_its_task(tx: Transaction, action_id: str) -> Conversation:
    seen = actions.must_get(tx, action_id)
    # A call's or a question's task may cancel it, or be woken by it. Only 0.1.0 erases a task and leaves its calls.
    task_id = seen.context["task"] if seen.is_call else seen.asked_by_id
    if task_id and (task := task_rows.tasks.get(tx, task_id)):
        task_rows.lock(tx, task.id, task.conversation_id)
    return conversations.lock(tx, seen.conversation_id)
