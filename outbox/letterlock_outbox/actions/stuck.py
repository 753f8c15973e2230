"""The actions that need a person, and the tasks that they leave unanswered."""

import sqlalchemy as sa

from letterlock_client.units import DAY
from letterlock_hub.attention import STUCK_SECONDS, Kind, Source
from letterlock_hub.channels.table import channels
from letterlock_hub.store import NOW, is_in
from letterlock_hub.tasks.stuck import TASK_STALLED, TASK_UNANSWERED
from letterlock_hub.tasks.table import IS_UNPROMPTED, tasks
from letterlock_outbox.actions.answers import IS_ANSWERED
from letterlock_outbox.actions.table import IS_A_MESSAGE, IS_CALL, QUEUED_SINCE, actions

_c = actions.c
_sibling = actions.sql.alias("sibling").c
_STUCK_SINCE = QUEUED_SINCE + STUCK_SECONDS
_HAS_A_CHANNEL = sa.exists().where(channels.c.id == tasks.c.channel_id)
_GIVEN_UP = sa.union_all(
    *(sa.select(_c.conversation_id).where(is_in(_c.state, state)) for state in ("failed", "cancelled"))
)
_LAST_GIVEN_UP = (
    sa.select(sa.func.max(_c.changed_at))
    .where(_c.conversation_id == tasks.c.conversation_id, is_in(_c.state, "failed", "cancelled"))
    .where((_c.task_id == tasks.c.id) | _c.task_id.is_(None))
    .correlate(tasks.sql)  # It is also used inside the look for a dismissal, a level further from its task.
    .scalar_subquery()
)
# Its task's next try, or a person, has since reached the same correspondent with a message that counts for as much.
_IS_MADE_GOOD = is_in(_c.operation, "send") & sa.exists().where(
    _sibling.conversation_id == _c.conversation_id,
    _sibling.position > _c.position,
    _sibling.correspondent == _c.correspondent,
    is_in(_sibling.state, "sent"),
    is_in(_sibling.operation, "send"),
    _sibling.notice.is_(None),
    ~_sibling.interim | _c.interim,
    sa.or_(
        (_sibling.task_id == _c.task_id) & (~_sibling.follow_up | _c.follow_up),
        _sibling.author.startswith("operator:"),
        _c.task_id.is_(None) & (_sibling.digest == _c.digest),
    ),
)

_ACTION_DELAYED = Kind("action_delayed", "stuck", "Has not gone out yet")

SOURCES = [
    Source(
        Kind("action_held", "decide", "Waits for your approval", command="outbox show {}"),
        "It waits for a person, for the reason in its detail. Approve, edit or reject it.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.state, "held") & ~IS_CALL,
    ),
    Source(
        Kind(
            "action_unknown",
            "decide",
            "May or may not have been sent",
            "Look at the provider's side before you choose. Sending again may deliver it twice.",
            command="outbox resolve {} sent|resend|drop",
        ),
        "The provider may or may not have taken it. Find out, and resolve it: sent, resend or drop.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.state, "unknown") & IS_A_MESSAGE,
    ),
    Source(
        Kind("action_failed", "stuck", "Could not be sent", "It will not be tried again.", command="task retry {}"),
        "It was not delivered, and will not be. Mend the cause and retry its task, or dismiss this.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.state, "failed") & ~_IS_MADE_GOOD & IS_A_MESSAGE,
        argument=_c.task_id,
    ),
    Source(
        _ACTION_DELAYED,
        "It has waited 15 minutes to be sent. Its detail says what the provider answered.",
        actions,
        since=_STUCK_SINCE,
        where=is_in(_c.state, "queued") & (_STUCK_SINCE < NOW) & IS_A_MESSAGE,
    ),
    Source(
        _ACTION_DELAYED,
        "It is scheduled, and its task has gone a day without any reply. Edit its `send_at`, or dismiss this.",
        actions,
        since=_c.created_at + DAY,
        where=sa.and_(
            is_in(_c.state, "queued"),
            _c.task_id.is_not(None),
            _c.created_at + DAY < NOW,
            _c.due_at > NOW,
            ~sa.exists().where(_sibling.task_id == _c.task_id, _sibling.sent_at.is_not(None)),
        ),
        reason=sa.literal("scheduled"),
    ),
    Source(
        TASK_STALLED,
        "It has been waiting for a day, and its people have heard nothing. Write to them, or dismiss this.",
        tasks,
        since=tasks.c.changed_at + DAY,
        where=sa.and_(
            is_in(tasks.c.state, "waiting"),
            tasks.c.conversation_id.is_not(None),
            tasks.c.changed_at + DAY < NOW,
            ~tasks.c.overtaken,
            ~IS_UNPROMPTED,
            ~sa.exists().where(
                _sibling.task_id == tasks.c.id, _sibling.position > tasks.c.newest, _sibling.sent_at.is_not(None)
            ),
        ),
        reason=sa.literal("waiting"),
    ),
    Source(
        Kind("action_partly_refused", "stuck", "Reached only some recipients", "Reach the others another way."),
        "The provider turned down the recipients in its `refused`. Reach them another way, or dismiss this.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.reason, "partly_refused") & ~IS_CALL,
    ),
    Source(
        TASK_UNANSWERED,
        "It is done, but its reply was not sent. Answer it yourself, retry it, or dismiss this.",
        tasks,
        since=_LAST_GIVEN_UP,
        is_listed=True,
        where=tasks.c.conversation_id.in_(_GIVEN_UP)
        & is_in(tasks.c.state, "done")
        & is_in(tasks.c.reason, "replied", "answered_elsewhere")
        & ~IS_UNPROMPTED
        & ~IS_ANSWERED
        & ~sa.exists().where(
            _sibling.task_id == tasks.c.id,
            _sibling.position > tasks.c.newest,
            ~_sibling.interim,
            is_in(_sibling.reason, "superseded", "stopped"),
        ),
        reason=sa.case((_HAS_A_CHANNEL, "reply_not_sent"), else_="channel_deleted"),
        argument=sa.case((_HAS_A_CHANNEL, tasks.c.id)),
    ),
]
