"""Counts and waiting times of open actions, for metrics. See `hub.levels`."""

from collections import Counter

from hub import levels
from hub.store import Transaction
from outbox.states import OPEN_ACTIONS, QUEUED_SINCE, actions

_OPEN = levels.counting(actions, "channel", OPEN_ACTIONS)
_WAITS = levels.timing(actions, "channel", "queued", QUEUED_SINCE)


def open_actions(tx: Transaction, workspace_id: str | None) -> Counter[tuple[str, str]]:
    """By channel and state."""
    return levels.counts(tx, _OPEN, workspace_id)


def waits_to_be_sent(tx: Transaction, workspace_id: str | None) -> dict[str, float]:
    """By channel."""
    return levels.longest_waits(tx, _WAITS, workspace_id)
