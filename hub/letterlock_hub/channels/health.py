"""Whether a channel can receive, with the time of the last proof, and whether it can send."""

import sqlalchemy as sa

from letterlock_hub import attention, ledger
from letterlock_hub.channels.table import CHANGED, Channel, channels
from letterlock_hub.identity import principals
from letterlock_hub.store import Transaction, is_in

_c = channels.c

ATTENTION = [
    attention.Source(
        attention.Kind("channel_failing", "mend", "A channel cannot receive", command="channel test {}"),
        "The channel cannot receive. Its health names the cure.",
        channels,
        since=_c.health_since,
        where=is_in(_c.health, "failing"),
        reason=_c.health_reason,
        argument=channels.c.name,
    ),
    attention.Source(
        attention.Kind(
            "channel_gap",
            "mend",
            "A channel may have missed messages",
            "They cannot be fetched. Look in the chat, or ask the senders.",
        ),
        "Messages may have been missed, and cannot be fetched. Its health says which. "
        "Look in the chat, or ask the senders.",
        channels,
        since=_c.gap_at,
        where=_c.gap_at.is_not(None),
        reason=_c.gap_reason,
    ),
    attention.Source(
        attention.Kind(
            "channel_cannot_send",
            "mend",
            "A channel cannot send",
            "Its messages wait meanwhile.",
            command="channel test {}",
        ),
        "The channel cannot send, and its actions wait. Its health names the cure.",
        channels,
        since=_c.send_since,
        where=_c.send_reason.is_not(None) & ~_c.paused,
        reason=_c.send_reason,
        argument=channels.c.name,
    ),
    attention.Source(
        attention.Kind(
            "channel_without_agent",
            "mend",
            "A channel's agent was deleted",
            "Its messages are kept, and nobody answers them.",
            command="channel show {}",
        ),
        "The channel or one of its routes names an agent that was deleted. Hand that agent's work to another.",
        channels,
        since=_c.agent_gone_at,
        where=_c.agent_gone_at.is_not(None),
        reason=sa.literal("agent_deleted"),
        argument=channels.c.name,
    ),
]


def missing_agents(tx: Transaction, channel: Channel) -> list[str]:
    named = {channel.rules.agent, *(route.agent for route in channel.rules.routes)}
    return sorted(name for name in named if name and not principals.named(tx, channel.workspace_id, "agent", name))


def check_agents(tx: Transaction, channel: Channel) -> None:
    """Call it when its rules change, and when an agent is added or deleted."""
    if (lacks_one := bool(missing_agents(tx, channel))) != (channel.agent_gone_at is not None):
        channels.update(tx, channel, agent_gone_at=tx.now if lacks_one else None)


def prove(tx: Transaction, channel: Channel) -> None:
    """The channel has just shown that it can receive."""
    if not channel.paused:
        channels.update(tx, channel, proof_at=tx.now)
        _set(tx, channel, "ok", None, None)


def fail(tx: Transaction, channel: Channel, reason: str, detail: str) -> None:
    if not channel.paused:
        _set(tx, channel, "failing", reason, detail)


def gap(tx: Transaction, channel: Channel, reason: str, detail: str) -> None:
    channels.update(tx, channel, gap_at=tx.now, gap_reason=reason, gap_detail=detail)
    ledger.record(tx, "channel.gap", channel, reason=reason)


def doubt(tx: Transaction, channel: Channel) -> None:
    """Its receiver is starting, and what an earlier one proved no longer holds."""
    if channel.health == "ok":
        _set(tx, channel, "unknown", None, None)


def pause(tx: Transaction, channel: Channel, reason: str, detail: str) -> None:
    """Neither receive nor send, and let nothing expire, until the channel is mended."""
    fail(tx, channel, reason, detail)
    if not channel.paused:
        channels.update(tx, channel, paused=True)
        ledger.record(tx, "channel.paused", channel, reason=reason)
        tx.wake(CHANGED)


def restart(tx: Transaction, channel: Channel) -> None:
    """What kept it from working may have been mended: end every wait, and start its receiver afresh."""
    if channel.paused:
        channels.update(tx, channel, paused=False, resumed_at=tx.now)
        ledger.record(tx, "channel.resumed", channel)
    channels.update(tx, channel, revision=channel.revision + 1)
    _set(tx, channel, "unknown", None, None)
    can_send(tx, channel)
    tx.wake(CHANGED)


def cannot_send(tx: Transaction, channel: Channel, reason: str, detail: str, until: float) -> None:
    if channel.send_reason != reason:
        channels.update(tx, channel, send_since=tx.now)
        ledger.record(tx, "channel.sending_changed", channel, reason=reason)
    channels.update(tx, channel, send_reason=reason, send_detail=detail, rests_until=until)


def can_send(tx: Transaction, channel: Channel) -> None:
    if channel.send_reason is not None:
        channels.update(tx, channel, send_reason=None, send_detail=None, send_since=None, rests_until=0.0)
        ledger.record(tx, "channel.sending_changed", channel)


def _set(tx: Transaction, channel: Channel, status: str, reason: str | None, detail: str | None) -> None:
    if (channel.health, channel.health_reason) != (status, reason):
        channels.update(tx, channel, health=status, health_reason=reason, health_since=tx.now)
        ledger.record(tx, "channel.health_changed", channel, status=status, reason=reason)
    if channel.health_detail != detail:
        channels.update(tx, channel, health_detail=detail)
