"""Which actions may be tried now.

A conversation's actions go in order, one at a time. Those that are held, unknown or not yet due hold up no others,
and nor does one that waits only for recipients whom the provider put off.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import NOW, Statement, Transaction, is_in, param
from letterlock_outbox.actions import table
from letterlock_outbox.actions.table import IS_PUSH, Action, actions

SENDS_PER_CHANNEL = 4
"""At once, on all nodes together."""

_c = actions.c
_other = actions.sql.alias("other").c
_QUEUED = is_in(_c.state, "queued")
_SAME_CONVERSATION = _other.conversation_id == _c.conversation_id
_MAY_GO = (
    _QUEUED,
    _c.next_try_at <= NOW,
    ~IS_PUSH,
    ~sa.exists().where(channels.c.id == _c.channel_id, channels.c.paused | (channels.c.rests_until > NOW)),
    ~sa.exists().where(_SAME_CONVERSATION, is_in(_other.state, "sending")),
    ~sa.exists().where(
        _SAME_CONVERSATION,
        is_in(_other.state, "queued"),
        _other.position < _c.position,
        _other.due_at <= NOW,
        _other.late == "[]",
    ),
)
_CHANNEL_TIMES = sa.select(
    _c.channel_id, sa.func.min(_c.next_try_at), sa.func.min(_c.next_try_at).filter(_c.next_try_at > NOW)
).group_by(_c.channel_id)
_CHANNELS = Statement(_CHANNEL_TIMES.where(_QUEUED))
_SENDING = Statement(
    sa.select(_c.channel_id, sa.func.count()).where(is_in(_c.state, "sending")).group_by(_c.channel_id)
)
_SENDING_ON = Statement(sa.select(sa.func.count()).where(is_in(_c.state, "sending"), _c.channel_id == param("channel")))
_DUE_ON_CHANNEL = Statement(
    sa.select(_c.id).where(_c.channel_id == param("channel"), *_MAY_GO).order_by(_c.next_try_at).limit(param("most"))
)
PROBE_PAUSES = (3, 10, 30, 120, 600, 3600)
TO_PROBE = (is_in(_c.state, "unknown"), _c.probes <= len(PROBE_PAUSES))
_IN_DOUBT = Statement(_CHANNEL_TIMES.where(*TO_PROBE))
_PROBES_ON_CHANNEL = Statement(
    sa.select(_c.id)
    .where(_c.channel_id == param("channel"), *TO_PROBE, _c.next_try_at <= NOW)
    .order_by(_c.next_try_at)
    .limit(SENDS_PER_CHANNEL)
)
_IS_DUE = Statement(sa.select(_c.id).where(_c.id == param("action"), *_MAY_GO))
_REST = Statement(
    sa.update(actions.sql)
    .where(_c.conversation_id == param("conversation"), _QUEUED, _c.next_try_at < param("until"))
    .values(next_try_at=param("until"))
)
_HURRY = Statement(
    sa.update(actions.sql)
    .where(_c.channel_id == param("channel"), _QUEUED, _c.due_at <= NOW, _c.next_try_at > NOW)
    .values(next_try_at=NOW)
)


@dataclass(frozen=True)
class Due:
    actions: list[tuple[str, str]]
    """Pairs of a channel's id and an action's."""
    probes: list[tuple[str, str]]
    seconds_to_next: float | None


def due(tx: Transaction, busy: Mapping[str, int]) -> Due:
    """Name a few actions of each channel that has room, so that one slow provider holds up no other."""
    found: list[tuple[str, str]] = []
    sending = dict(tx.tuples(_SENDING))
    for channel_id, earliest, _ in (queued := tx.tuples(_CHANNELS, now=tx.now)):
        room = SENDS_PER_CHANNEL - sending.get(channel_id, 0)
        if earliest <= tx.now and room > 0 and busy.get(channel_id, 0) < SENDS_PER_CHANNEL:
            rows = tx.tuples(_DUE_ON_CHANNEL, channel=channel_id, now=tx.now, most=room)
            found += [(channel_id, action_id) for (action_id,) in rows]
    probes: list[tuple[str, str]] = []
    for channel_id, earliest, _ in (in_doubt := tx.tuples(_IN_DOUBT, now=tx.now)):
        if earliest <= tx.now:
            probes += [(channel_id, each) for (each,) in tx.tuples(_PROBES_ON_CHANNEL, channel=channel_id, now=tx.now)]
    waits = (later - tx.now for _, _, later in (*queued, *in_doubt) if later is not None)
    return Due(found, probes, min(waits, default=None))


def is_due(tx: Transaction, action: Action) -> bool:
    """Whether it may be tried now. If so, its channel keeps room for it until this transaction ends."""
    if tx.scalar(_IS_DUE, action=action.id, now=tx.now) is None:
        return False
    tx.exclude_others(f"sends of {action.channel_id}")
    return bool(tx.scalar(_SENDING_ON, channel=action.channel_id) < SENDS_PER_CHANNEL)


def rest(tx: Transaction, conversation: Conversation, seconds: float) -> None:
    """Keep to the provider's rate for one conversation."""
    tx.run(_REST, conversation=conversation.id, until=tx.now + seconds)


def hurry(tx: Transaction, channel: Channel) -> None:
    """End the backoff of a channel's actions, since what made them wait may just have been mended."""
    tx.run(_HURRY, channel=channel.id, now=tx.now)
    tx.wake(table.DUE)
