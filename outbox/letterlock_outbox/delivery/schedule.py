"""Which actions may be tried now.

A conversation's actions go in order, one at a time. Those that are held, unknown or not yet due hold up no others,
and nor does one that waits only for recipients whom the provider put off.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from letterlock_connectors.contract import Relay
from letterlock_hub.channels.relays import SENDS_AT_ONCE, relay_of
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import NOW, Statement, Transaction, is_in, param
from letterlock_outbox.actions import table
from letterlock_outbox.actions.table import IS_PUSH, Action, actions

WITH_FILES_AT_ONCE = 4
"""For one relay, however wide its window, since a send holds its files in memory."""

Windows = Mapping[str, int]
"""How many sends each relay may have at once on all nodes together, by its name. One that is absent starts afresh."""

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
_HAS_FILES = _c.attachments != "[]"
_through = channels.sql.alias("through")
_RELAY = (_through.c.workspace_id, _through.c.kind, _through.c.config)


def _with_relays(by_channel: sa.Select[Any]) -> Statement:
    """Put what `relay_of` takes in the place of the channel's id, which is the first column."""
    channel_id, *more = (rows := by_channel.subquery()).c
    return Statement(
        sa.select(channel_id, *_RELAY, *more).select_from(rows.outerjoin(_through, _through.c.id == channel_id))
    )


_CHANNEL_TIMES = sa.select(
    _c.channel_id, sa.func.min(_c.next_try_at), sa.func.min(_c.next_try_at).filter(_c.next_try_at > NOW)
).group_by(_c.channel_id)
_CHANNELS = _with_relays(_CHANNEL_TIMES.where(_QUEUED))
_SENDING = _with_relays(
    sa.select(_c.channel_id, _c.node, sa.func.count(), sa.func.count().filter(_HAS_FILES))
    .where(is_in(_c.state, "sending"))
    .group_by(_c.channel_id, _c.node)
)
_due_on_channel = (
    sa.select(_c.id, _HAS_FILES)
    .where(_c.channel_id == param("channel"), *_MAY_GO)
    .order_by(_c.next_try_at)
    .limit(param("most"))
)
_DUE_ON_CHANNEL, _DUE_WITHOUT_FILES = Statement(_due_on_channel), Statement(_due_on_channel.where(~_HAS_FILES))
PROBE_PAUSES = (3, 10, 30, 120, 600, 3600)
TO_PROBE = (is_in(_c.state, "unknown"), _c.probes <= len(PROBE_PAUSES))
_IN_DOUBT = Statement(_CHANNEL_TIMES.where(*TO_PROBE))
_PROBES_ON_CHANNEL = Statement(
    sa.select(_c.id)
    .where(_c.channel_id == param("channel"), *TO_PROBE, _c.next_try_at <= NOW)
    .order_by(_c.next_try_at)
    .limit(SENDS_AT_ONCE)
)
_IS_DUE = _with_relays(sa.select(_c.channel_id).where(_c.id == param("action"), *_MAY_GO))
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
    is_crowded: bool
    """Whether a relay that has something due is full, once these have begun."""


class Load:
    """The sends in flight on all nodes.

    A channel's sends on a node that has fallen `silent` hold up no others, unless the provider limits its connections.
    """

    def __init__(self, tx: Transaction, windows: Windows, silent: Collection[str] = ()) -> None:
        self._windows = windows
        self.of_channel: Counter[str] = Counter()
        self.of_relay: Counter[str] = Counter()
        self._with_files: Counter[str] = Counter()
        for channel_id, workspace_id, kind, config, node, count, with_files in tx.tuples(_SENDING):
            relay = relay_of(channel_id, workspace_id, kind, config)
            if node not in silent or relay.is_limit or kind is None:
                self.add(channel_id, relay, count, with_files)

    def add(self, channel_id: str, relay: Relay, count: int, with_files: int) -> None:
        self.of_channel[channel_id] += count
        self.of_relay[relay.name] += count
        self._with_files[relay.name] += with_files

    def room(self, relay: Relay) -> int:
        return min(self._windows.get(relay.name, SENDS_AT_ONCE), relay.connections) - self.of_relay[relay.name]

    def admits(self, relay: Relay, has_files: bool) -> bool:
        return self.room(relay) > 0 and not (has_files and self._with_files[relay.name] >= WITH_FILES_AT_ONCE)


def due(tx: Transaction, windows: Windows, held_back: Collection[str] = (), silent: Collection[str] = ()) -> Due:
    """Name the actions that their relays have room for, so that one slow provider holds up no other.

    Of the channels that share a relay, the one with the fewest sends goes first, and then the one that waited longest.
    """
    tx.read_ahead(_SENDING)
    for statement in (_CHANNELS, _IN_DOUBT):
        tx.read_ahead(statement, now=tx.now)
    load, queued = Load(tx, windows, silent), tx.tuples(_CHANNELS, now=tx.now)
    waiting: list[tuple[int, float, str, str, Relay, bool]] = []
    for *channel, earliest, _ in queued:
        channel_id, relay = channel[0], relay_of(*channel)
        if earliest <= tx.now and load.room(relay) > 0 and channel_id not in held_back:
            statement = _DUE_ON_CHANNEL if load.admits(relay, has_files=True) else _DUE_WITHOUT_FILES
            rows = tx.tuples(statement, channel=channel_id, now=tx.now, most=load.room(relay))
            for place, (action_id, has_files) in enumerate(rows, load.of_channel[channel_id]):
                waiting.append((place, earliest, channel_id, action_id, relay, bool(has_files)))
    found: list[tuple[str, str]] = []
    for _, _, channel_id, action_id, relay, has_files in sorted(waiting):
        if load.admits(relay, has_files):
            load.add(channel_id, relay, 1, has_files)
            found.append((channel_id, action_id))
    probes: list[tuple[str, str]] = []
    for channel_id, earliest, _ in (in_doubt := tx.tuples(_IN_DOUBT, now=tx.now)):
        if earliest <= tx.now:
            probes += [(channel_id, each) for (each,) in tx.tuples(_PROBES_ON_CHANNEL, channel=channel_id, now=tx.now)]
    waits = (later - tx.now for *_, later in (*queued, *in_doubt) if later is not None)
    is_crowded = any(earliest <= tx.now and load.room(relay_of(*channel)) <= 0 for *channel, earliest, _ in queued)
    return Due(found, probes, min(waits, default=None), is_crowded)


def lock_relays(tx: Transaction, wanted: list[Action]) -> dict[str, Relay]:
    """Return the relay of each action that is due. No other transaction begins a send there until this one ends."""
    asked = {action.id: tx.later(_IS_DUE, action=action.id, now=tx.now) for action in wanted}
    relays = {action_id: relay_of(*row) for action_id, rows in asked.items() for row in rows()}
    for name in sorted({relay.name for relay in relays.values()}):
        tx.exclude_others(f"sends of {name}")
    return relays


def has_a_place(tx: Transaction, call: Action) -> bool:
    relay = lock_relays(tx, [call]).get(call.id)
    return relay is not None and Load(tx, {}).admits(relay, has_files=False)


def rest(tx: Transaction, conversation: Conversation, seconds: float) -> None:
    """Keep to the provider's rate for one conversation."""
    tx.run(_REST, conversation=conversation.id, until=tx.now + seconds)


def hurry(tx: Transaction, channel: Channel) -> None:
    """End the backoff of a channel's actions, since what made them wait may just have been mended."""
    tx.run(_HURRY, channel=channel.id, now=tx.now)
    tx.wake(table.DUE)
