"""An operator's own chat: what they wrote, what was sent to them, and in one word what they are waiting for.

Only messages are read for their text. A held draft, a note and an error are none, so they cannot appear.
"""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from letterlock_connectors.contract import Button
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations.messages import IN_CONVERSATION, LAST_POSITION, Message, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import fresh_start
from letterlock_hub.store import Statement, Transaction, param
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import choices
from letterlock_outbox.actions.table import actions, unsent_in
from letterlock_service import chatting

PAGE_SIZE = 40
CLAIM_SECONDS = 4.0
"""A running agent with room for a task has claimed it long before this."""
TASKS_LOOKED_AT = 3

State = Literal[
    "starting", "typing", "held", "scheduled", "not_running", "retrying", "waiting", "call_held", "escalated", "paused",
    "failed", "unanswered",
]  # fmt: skip

_m, _a = messages.c, actions.c
_OWN = conversations.query(
    conversations.c.channel_id == param("channel"), conversations.c.thread == sa.cast(param("thread"), sa.Text)
)
_PAGE = messages.query(
    IN_CONVERSATION, _m.position < param("before"), order_by=[_m.position.desc()], limit=PAGE_SIZE + 1
)
_LITERAL = Statement(
    sa.select(_m.id)
    .join_from(messages.sql, actions.sql, _a.id == _m.action_id)
    .where(IN_CONVERSATION, _m.position.between(param("first"), param("last")), _a.literal)
)
_LATEST_ACTION = actions.query(_a.task_id == param("task"), order_by=[_a.position.desc()], limit=1)


@dataclass(frozen=True)
class Line:
    message: Message
    is_markdown: bool
    buttons: tuple[Button, ...]

    @property
    def starts_afresh(self) -> bool:
        return self.message.reason == fresh_start.REASON


@dataclass(frozen=True)
class Status:
    state: State
    subject: str | None = None
    """The id of the task or the action that it is about."""


def read(tx: Transaction, caller: Caller, name: str | None, before: int | None) -> dict[str, Any]:
    """Without a name, of the first such channel."""
    every = chatting.channels_of(tx, caller)
    channel = chatting.channel_named(tx, caller, name) if name else next(iter(every), None)
    chat = tx.first(_OWN, channel=channel.id, thread=caller.principal_id) if channel else None
    found = tx.all(_PAGE, conversation=chat.id, before=before or LAST_POSITION) if chat else []
    shown = found[:PAGE_SIZE][::-1]
    return {
        "channels": every,
        "channel": channel,
        "chat": chat,
        "agent": _agent(channel, chat),
        "lines": _lines(tx, shown),
        "earlier": shown[0].position if len(found) > PAGE_SIZE else None,
        "progress": _status(tx, chat, shown) if chat and not before else None,
    }


def _agent(channel: Channel | None, chat: Conversation | None) -> str | None:
    return chat.agent if chat else channel.rules.agent if channel else None


def _lines(tx: Transaction, shown: list[Message]) -> list[Line]:
    if not shown:
        return []
    span = {"conversation": shown[0].conversation_id, "first": shown[0].position, "last": shown[-1].position}
    literal = {message_id for (message_id,) in tx.tuples(_LITERAL, **span)}
    return [
        Line(each, each.direction == "out" and each.id not in literal, choices.buttons(each.choices))
        for each in shown
        if each.deleted_at is None
    ]


def _status(tx: Transaction, chat: Conversation, shown: list[Message]) -> Status | None:
    asked = dict.fromkeys(each.task_id for each in reversed(shown) if each.direction == "in" and each.task_id)
    latest = [task for task_id in list(asked)[:TASKS_LOOKED_AT] if (task := tasks.get(tx, task_id))]
    unsent, still_open = unsent_in(tx, chat.id), [task for task in latest if task.state not in ENDED]
    if held := next((action for action in unsent if action.state == "held"), None):
        return Status("held", held.id)
    if still_open:  # The others wait behind one that runs.
        in_turn = (task for task in still_open if task.state in ("running", "ready"))
        return _of_open(tx, chat, next(in_turn, still_open[0]))
    return _of_ended(tx, latest[0], shown) if latest and latest[0].turn >= chat.history_from else None


def _of_open(tx: Transaction, chat: Conversation, task: Task) -> Status:
    state: State
    if task.reason == "escalated":
        state = "escalated"
    elif chat.paused:
        state = "paused"
    elif task.state == "running":
        state = "typing"
    elif task.state == "waiting":
        state = "call_held" if task.held_calls else "waiting"
    elif tx.now > max(task.due_at, task.changed_at) + CLAIM_SECONDS:
        state = "not_running" if task.state == "ready" else "waiting"
    else:
        state = "retrying" if task.failures or task.put_offs else "starting"
    return Status(state, task.id)


def _of_ended(tx: Transaction, task: Task, shown: list[Message]) -> Status | None:
    if task.state == "failed":
        return Status("failed", task.id)
    action = tx.first(_LATEST_ACTION, task=task.id)
    if action and action.state in ("queued", "sending", "unknown"):
        return Status("scheduled" if action.due_at > tx.now else "starting", task.id)
    was_dropped = action is not None and action.state in ("failed", "cancelled")
    is_last_word = shown[-1].direction == "in" and shown[-1].task_id == task.id
    is_silent = is_last_word or (was_dropped and shown[-1].task_id == task.id)
    return Status("unanswered", task.id) if is_silent and task.reason != "stopped" else None
