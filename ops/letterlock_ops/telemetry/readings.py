"""Read the figures for /metrics from the database, so that every node gives those of the whole hub.

Anyone may ask, so those who ask together share one reading, and the database gets a rest after each.
"""

import asyncio
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from letterlock_hub import gauges, ledger
from letterlock_hub.channels.table import Channel, every_channel, of_workspace
from letterlock_hub.cluster import node_locks
from letterlock_hub.identity import principals
from letterlock_hub.store import Store, Transaction
from letterlock_outbox.actions import gauges as outbox_gauges
from letterlock_outbox.calls import spending
from letterlock_service.attention import SOURCES

MOST_ATTENTION = 1000
MOST_NEW_EVENTS = 250_000
REST_RATIO = 4
LONGEST_REST_SECONDS = 2.0


@dataclass(frozen=True)
class Reading:
    now: float
    agents: list[str]
    """Empty for the whole hub."""
    channels: list[Channel]
    tasks: Counter[tuple[str, str]]
    task_waits: dict[str, float]
    actions: Counter[tuple[str, str]]
    action_waits: dict[str, float]
    spending: list[spending.Spending]
    attention: Counter[str]
    nodes: Counter[str]
    events: Counter[str]
    """Since the first reading."""
    position: int


def read(tx: Transaction, workspace_id: str | None, before: Reading | None) -> Reading:
    position, events = ledger.last_position(tx), Counter[str]()
    # After a long gap the counts start again, as Prometheus knows counters to do.
    if before and 0 <= position - before.position <= MOST_NEW_EVENTS:
        events = before.events + gauges.events_between(tx, workspace_id, before.position, position)
    everyone = principals.everyone(tx, workspace_id) if workspace_id else []
    return Reading(
        now=tx.now,
        agents=[each.name for each in everyone if each.kind == "agent"],
        channels=of_workspace(tx, workspace_id) if workspace_id else every_channel(tx),
        tasks=gauges.open_tasks(tx, workspace_id),
        task_waits=gauges.waits_for_a_claim(tx, workspace_id),
        actions=outbox_gauges.open_actions(tx, workspace_id),
        action_waits=outbox_gauges.waits_to_be_sent(tx, workspace_id),
        spending=spending.everywhere_or_in(tx, workspace_id),
        attention=gauges.needing_attention(tx, workspace_id, SOURCES, MOST_ATTENTION),
        nodes=Counter(lock.name.split(":")[1] for lock in node_locks.named(tx, node_locks.PRESENT)),
        events=events,
        position=position,
    )


class Meter:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._latest: dict[str | None, Reading] = {}
        self._begun_at: defaultdict[str | None, float] = defaultdict(float)
        self._rests_until = 0.0

    async def reading(self, store: Store, workspace_id: str | None) -> Reading:
        """Return a reading that began after this call did, so that it is never stale."""
        asked_at = time.monotonic()
        async with self._turn:
            if self._begun_at[workspace_id] <= asked_at:
                await asyncio.sleep(self._rests_until - time.monotonic())
                begun_at = time.monotonic()
                self._latest[workspace_id] = await store.read(read, workspace_id, self._latest.get(workspace_id))
                self._begun_at[workspace_id], now = begun_at, time.monotonic()
                self._rests_until = now + min((now - begun_at) * REST_RATIO, LONGEST_REST_SECONDS)
            return self._latest[workspace_id]
