"""The tasks that need a person."""

import sqlalchemy as sa

from letterlock_hub.attention import STUCK_SECONDS, Kind, Source
from letterlock_hub.conversations.table import IS_PAUSED, conversations
from letterlock_hub.identity.principals import principals
from letterlock_hub.store import NOW, is_in
from letterlock_hub.tasks import locks
from letterlock_hub.tasks.endings import WORRYING
from letterlock_hub.tasks.links import links
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import tasks

_c, _needed = tasks.c, tasks.sql.alias("needed").c
_READY = is_in(_c.state, "ready")
_HELD_UP = is_in(_c.state, "blocked", "waiting") & _c.reason.is_distinct_from("escalated")
_FAILED = is_in(_c.state, "failed") & _c.undoes_id.is_(None)
# A job may be put off for as long as its agent likes. Behind a conversation's task, someone is waiting.
_PUT_OFF = is_in(_c.reason, "released", "released_too_often") & _c.conversation_id.is_not(None)
_STUCK_SINCE = sa.case((_PUT_OFF, _c.changed_at), else_=_c.due_at) + STUCK_SECONDS
_AGENT_EXISTS = sa.exists().where(
    principals.c.workspace_id == _c.workspace_id, is_in(principals.c.kind, "agent"), principals.c.name == _c.agent
)

_TASK_FAILED = Kind("task_failed", "stuck", "A task failed", command="task retry {}")
_UNDO_FAILED = Kind(
    "undo_failed",
    "stuck",
    "An undo failed",
    "Some of what a failed task did may still stand. Its steps show what.",
    command="task retry {}",
)
TASK_STALLED = Kind(
    "task_stalled",
    "stuck",
    "A task is not moving",
    causes={
        "not_claimed": "No worker has claimed it for 15 minutes. Start one for its agent, or give it to another.",
        "agent_deleted": "Its agent was deleted. Give it to another, or hand all of its work over on the Agents page.",
        "put_off": "Its agent has put it off, and someone is waiting.",
        "paused": "It waits in a paused conversation.",
        "holds_lock": "It holds a lock while it waits for other tasks, and jobs have waited 15 minutes for that lock.",
        "waiting": "It has waited for a day, and its people have heard nothing.",
    },
)
TASK_UNANSWERED = Kind(
    "task_unanswered",
    "stuck",
    "Nobody has been answered",
    "No reply went out.",
    causes={"channel_deleted": "Its channel was deleted. Reach the sender another way."},
    command="task retry {}",
)
_TASK_RETRYING = Kind(
    "task_retrying",
    "stuck",
    "A task keeps being tried again",
    "Later messages do not wait for it.",
    causes={
        "error": "Its attempts keep failing, and the hub goes on until they are used up. "
        "Check its agent and the model.",
        "put_off": "Its agent keeps putting it off, since something that it needs is down.",
    },
    command="task manifests {}",
)

SOURCES = [
    Source(
        _TASK_FAILED,
        "The agent gave up on it, or ran out of attempts. Retry it, or dismiss this.",
        tasks,
        since=_c.changed_at,
        where=_FAILED & ~is_in(_c.reason, "dependency_failed", "expired", "over_budget"),
    ),
    Source(
        _TASK_FAILED,
        "It did not start in time. Retry it to run it after all, or dismiss this.",
        tasks,
        since=_c.changed_at,
        where=_FAILED & is_in(_c.reason, "expired"),
    ),
    Source(
        TASK_STALLED,
        "It holds a lock while it waits for other tasks. If those need the lock too, cancel one of them.",
        tasks,
        since=_c.changed_at + STUCK_SECONDS,
        where=sa.and_(
            locks.is_awaited_since(NOW - STUCK_SECONDS),
            _c.changed_at + STUCK_SECONDS < NOW,
            sa.exists().where(
                links.c.task_id == _c.id, _needed.id == links.c.needed_id, ~is_in(_needed.state, *sorted(ENDED))
            ),
            is_in(_c.state, "waiting") | (is_in(_c.reason, "dependency") & (_c.due_at < NOW)),
        ),
        reason=sa.literal("holds_lock"),
        argument=sa.null(),
    ),
    Source(
        _TASK_FAILED,
        "A task that it depends on failed or was cancelled. Retry that one, unlink it, or dismiss this.",
        tasks,
        since=_c.changed_at,
        where=_FAILED & is_in(_c.reason, "dependency_failed"),
        argument=sa.null(),
    ),
    *(
        Source(
            _UNDO_FAILED,
            "Some of what a failed task did may still stand. See its steps, and retry this or take them back yourself.",
            tasks,
            since=_c.changed_at,
            where=given_up & _c.undoes_id.is_not(None),
        )
        for given_up in (is_in(_c.state, "failed"), is_in(_c.reason, "abandoned"))
    ),
    Source(
        _TASK_RETRYING,
        "It keeps failing or being put off, and is still being tried. Mend the cause, and retry it to end its wait.",
        tasks,
        since=_c.retrying_since,
        where=_c.retrying_since.is_not(None) & is_in(_c.state, "blocked", "ready", "running"),
        reason=sa.case((_c.put_offs >= WORRYING, "put_off"), else_="error"),
    ),
    Source(
        Kind("task_escalated", "decide", "An agent asks for a person", command="task retry|cancel {}"),
        "The agent asked for a person. Answer or cancel it and resume its conversation, or retry it to hand it back.",
        tasks,
        since=_c.changed_at,
        where=is_in(_c.reason, "escalated"),
    ),
    Source(
        TASK_UNANSWERED,
        "Its agent cancelled it, with no reply and no reason. Retry it, or dismiss this.",
        tasks,
        since=_c.changed_at,
        where=is_in(_c.reason, "abandoned") & _c.undoes_id.is_(None),
    ),
    Source(
        TASK_STALLED,
        "Nobody has claimed it for 15 minutes. Start a worker for its agent, or assign it to another.",
        tasks,
        since=_STUCK_SINCE,
        where=_READY & (_STUCK_SINCE < NOW) & _AGENT_EXISTS,
        reason=sa.case((_c.due_at > NOW, "put_off"), else_="not_claimed"),
    ),
    *(
        Source(
            TASK_STALLED,
            "Its agent was deleted. Assign it to another, or hand all of that agent's work over.",
            tasks,
            since=_c.changed_at,
            where=is_open & ~_AGENT_EXISTS,
            reason=sa.literal("agent_deleted"),
        )
        for is_open in (_READY, _HELD_UP)
    ),
    Source(
        TASK_UNANSWERED,
        "Its channel was deleted before anyone answered. Reach the sender another way, and dismiss this.",
        tasks,
        since=_c.cut_off_at,
        where=_c.cut_off_at.is_not(None),
        reason=sa.literal("channel_deleted"),
        argument=sa.null(),
    ),
    Source(
        TASK_STALLED,
        "It has waited 15 minutes in a paused conversation. Resume the conversation, or deal with it.",
        tasks,
        since=_STUCK_SINCE,
        where=sa.and_(
            _c.conversation_id.in_(sa.select(conversations.c.id).where(IS_PAUSED)),
            is_in(_c.state, "blocked"),
            ~is_in(_c.reason, "escalated"),
            _STUCK_SINCE < NOW,
            _AGENT_EXISTS,
        ),
        reason=sa.literal("paused"),
    ),
]
