"""Stored sums of tasks, sends and conversations. They are made from the rows, and can always be made again."""

from dataclasses import dataclass
from typing import Any, Literal

from letterlock_hub.store import Table

Kind = Literal["tasks", "sends", "conversations"]


@dataclass
class Summary:
    """Of the rows whose ids follow `after_id`, through `last_id`."""

    workspace_id: str
    kind: Kind
    level: int
    """0 sums rows, and 1 sums summaries."""
    last_id: str
    after_id: str
    is_stale: bool
    earliest: float
    latest: float
    groups: list[list[Any]]
    """The figures of each day, agent and channel."""
    waits: bytes
    """Each group's times to a first reply, in order."""


@dataclass
class Cursor:
    workspace_id: str
    position: int
    """The summaries that the ledger's events up to here have outdated are marked as stale."""
    changes: int


summaries = Table("summaries", Summary, key=["workspace_id", "kind", "level", "last_id"])
cursors = Table("summary_cursors", Cursor, key=["workspace_id"])
