"""Keep the gate's index of who first wrote what up with the ledger."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from letterlock_hub import backfill, ledger
from letterlock_hub.identity import workspaces
from letterlock_hub.store import Store, Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.gate import index
from letterlock_service.runtime import sequencing

IDLE_SECONDS = 1.0
# While new events keep coming, it rests this many times as long as it works, so that ingest keeps its speed.
REST_WHEN_BUSY = 9


class Indexer:
    def __init__(self, store: Store, vault: Vault, large_work: asyncio.Lock) -> None:
        self._store, self._vault, self._large_work = store, vault, large_work
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._long_texts: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._catching_up: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._order, self._caught_up_from = count(1), defaultdict[str, int](int)

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            async with self._large_work:
                began, was_behind = clock(), await self.step()
            if not was_behind:
                await asyncio.sleep(IDLE_SECONDS)
            elif await self._store.read(ledger.has_unsequenced):
                await asyncio.sleep((clock() - began) * REST_WHEN_BUSY)

    async def step(self) -> bool:
        """Index a batch of each workspace that is behind. Return whether any was."""
        behind = await self._store.read(_behind)
        for workspace_id, of_backlog in behind:
            await self._batch(workspace_id, of_backlog=of_backlog)
        return bool(behind)

    async def catch_up(self, workspace_id: str) -> None:
        """Return once the index holds everything that was committed before this call."""
        came_at = next(self._order)
        async with self._catching_up[workspace_id]:
            if self._caught_up_from[workspace_id] < came_at:  # Or another caller has done it for all who waited.
                began_at = next(self._order)
                await self._catch_up(workspace_id)
                self._caught_up_from[workspace_id] = began_at

    async def _catch_up(self, workspace_id: str) -> None:
        if await self._store.write(self._at_once, workspace_id):
            return
        await sequencing.sequence_events(self._store, self._vault)
        head = await self._store.read(ledger.latest_position, workspace_id)
        while await self._batch(workspace_id) < head:
            pass

    @asynccontextmanager
    async def caught_up(self, workspace_id: str) -> AsyncIterator[None]:
        """Callers with a long text take turns, so that a reply waits for at most one such text."""
        async with self._long_texts[workspace_id]:
            await self.catch_up(workspace_id)
            yield

    def _at_once(self, tx: Transaction, workspace_id: str) -> bool:
        """Mostly only a few events are new. Sequencing and indexing them in one commit saves a reply a sync."""
        more = backfill.is_due(tx) and backfill.sequence(tx, self._vault)
        return not more and index.add_if_little(tx, self._vault, workspace_id)

    async def _batch(self, workspace_id: str, *, of_backlog: bool = False) -> float:
        """Index one batch, and return the position reached."""
        async with self._turns[workspace_id]:
            batch = await self._store.read(index.next_batch, self._vault, workspace_id, of_backlog=of_backlog)
            if batch is None:
                return float("inf")
            await self._store.write(index.store, batch)
            return batch.through


def _behind(tx: Transaction) -> list[tuple[str, bool]]:
    """The workspaces with events to index, and whether those are only a backlog."""
    cursors = ((index.cursor_of(tx, each), ledger.latest_position(tx, each)) for each in workspaces.live_ids(tx))
    return [(each.workspace_id, each.front >= last) for each, last in cursors if each.complete_through < last]
