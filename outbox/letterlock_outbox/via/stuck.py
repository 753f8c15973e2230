"""The held calls that need a person."""

import sqlalchemy as sa

from letterlock_hub.attention import Kind, Source
from letterlock_hub.store import is_in
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.actions.table import IS_CALL, actions

_c = actions.c
_own, _later = held_calls.sql.alias("own").c, held_calls.sql.alias("later").c
_WAS_ASKED_AGAIN = sa.exists().where(
    _own.id == _c.id, _later.task_id == _own.task_id, _later.sameness == _own.sameness, _later.id > _own.id
)
_ITS_TASK_HAS_ENDED = sa.exists().where(tasks.c.id == held_calls.c.task_id, is_in(tasks.c.state, *sorted(ENDED)))
_ANSWERED_AT = sa.select(_c.changed_at).where(_c.id == held_calls.c.id).correlate(held_calls.sql).scalar_subquery()
_REFUSED = Kind(
    "call_refused",
    "stuck",
    "The service refused an approved call",
    "It will not be made again. Do what is missing at the service, or retry its task.",
    command="call show {}",
)

SOURCES = [
    Source(
        Kind("call_held", "decide", "A call waits for your approval", command="call show {}"),
        "An agent wants to make this request with a borrowed credential. Approve or reject it.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.state, "held") & IS_CALL,
    ),
    Source(
        Kind(
            "call_unknown",
            "decide",
            "A call may or may not have been made",
            "Look at the service before you choose. Making it again may do it twice.",
            command="call resolve {} sent|resend|drop",
        ),
        "The service may or may not have carried it out. Find out, and resolve it: sent, resend or drop.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.state, "unknown") & IS_CALL,
    ),
    Source(
        Kind("call_failed", "stuck", "A call was not made", "It will not be tried again.", command="call show {}"),
        "It was not carried out, and will not be. If its task repeats it, it is held anew. Or dismiss this.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.state, "failed") & IS_CALL & ~_WAS_ASKED_AGAIN,
    ),
    Source(
        _REFUSED,
        "The service answered with an error, and its task ended without learning of it. Read the answer.",
        held_calls,
        since=_ANSWERED_AT,
        where=sa.and_(sa.text("needs_notice"), _ITS_TASK_HAS_ENDED),
        reason=sa.literal("error_status"),
    ),
    Source(
        _REFUSED,
        "The git server took only some of its refs. Its detail names the others.",
        actions,
        since=_c.changed_at,
        where=is_in(_c.reason, "partly_refused") & IS_CALL,
    ),
]
