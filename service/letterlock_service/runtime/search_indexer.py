"""Keep the search index up with the ledger, and build it anew whenever it is damaged."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import replace

import structlog

from letterlock_client.units import DAY
from letterlock_hub import ledger
from letterlock_hub.search import faults, feeding
from letterlock_hub.search.index import Damaged, Index, Mark, Older, Result
from letterlock_hub.store import Store
from letterlock_hub.vault import Vault
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.gate_indexer import IDLE_SECONDS, REST_WHEN_BUSY

log = structlog.get_logger(__name__)

FIRST_AUDIT_SECONDS = 60
AUDIT_SECONDS = DAY
BATCHES_WAITED_FOR = 100
REPLACE_OLDER_SECONDS = 600
"""In a rolling upgrade the old nodes replace our index in turn, so we try only this often."""


class Searcher:
    def __init__(self, store: Store, vault: Vault, index: Index, large_work: asyncio.Lock) -> None:
        self._store, self._vault, self.index, self._large_work = store, vault, index, large_work
        self._turn = asyncio.Lock()
        self._going_through = asyncio.Lock()
        self._may_be_stale = True
        self._may_replace_at = -math.inf
        self.fresh_starts = 0
        """A search during which this changes may have asked an empty index."""

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        audit_at = clock() + FIRST_AUDIT_SECONDS
        while True:
            async with self._large_work:
                began, batch = clock(), await self.step()
            if batch is None or batch.is_last:
                if self._may_be_stale:
                    await self._purge_one()
                if clock() >= audit_at:
                    await self.audit()
                    audit_at = clock() + AUDIT_SECONDS
                await asyncio.sleep(IDLE_SECONDS)
            elif await self._store.read(ledger.has_unsequenced):
                await asyncio.sleep((clock() - began) * REST_WHEN_BUSY)

    async def current(self) -> Index | None:
        """The index, holding all that was committed before this call. None if a search must do without it."""
        await sequencing.sequence_events(self._store, self._vault)
        for _ in range(BATCHES_WAITED_FOR):
            if (batch := await self.step()) is None or batch.mark.built_through is not None:
                break
            if batch.is_last:
                return self.index
        return None

    async def catch_up(self) -> bool:
        """As `current`, however long it takes, and keep no old word. Return False if the index stays damaged."""
        await sequencing.sequence_events(self._store, self._vault)
        fresh_starts = self.fresh_starts
        while self.fresh_starts < fresh_starts + 2:
            self._may_replace_at = -math.inf
            if (batch := await self.step()) and batch.is_last and await self._purge_one() is False:
                return True
        return False

    async def step(self) -> feeding.Batch | None:
        """Take in one batch. Return None if the index proved damaged, or is an earlier release's."""
        async with self._turn:
            try:
                mark = await asyncio.to_thread(self.index.mark)
                batch = await self._store.read(feeding.next_batch, mark)
                if batch.mark != mark and not await asyncio.to_thread(self.index.add, batch.entries, mark, batch.mark):
                    return replace(batch, is_last=False)  # Another node was first, and may not have come as far.
            except Damaged as damage:
                await self._begin_again(damage)
                return None
            except Older:
                if (now := asyncio.get_running_loop().time()) >= self._may_replace_at:
                    self._may_replace_at = now + REPLACE_OLDER_SECONDS
                    await self._begin_again(None)
                return None
            self._may_be_stale |= bool(batch.entries)
            if batch.is_last and await self._store.read(faults.exist):
                await self._store.write(faults.clear)
                log.info("search.rebuilt")
            return batch

    async def audit(self) -> None:
        await self._go_through(self.index.audit)

    async def compact(self) -> bool:
        """Return False if a reader is in the way. A damaged index is deleted, which does as well."""
        return await self._go_through(self.index.compact) is not False

    async def _purge_one(self) -> bool | None:
        self._may_be_stale = False
        had_one = await self._go_through(self.index.purge)
        self._may_be_stale |= bool(had_one)
        return had_one

    async def _go_through(self, work: Callable[[], Result]) -> Result | None:
        """Searches go on meanwhile. Return None if the index proved damaged."""
        async with self._going_through:
            fresh_starts = self.fresh_starts
            try:
                return await asyncio.to_thread(work)
            except Damaged as damage:
                if self.fresh_starts == fresh_starts:
                    await self.discard(damage)
                return None

    async def discard(self, damage: Damaged) -> None:
        """For damage that a search has met."""
        async with self._turn:
            await self._begin_again(damage)

    async def _begin_again(self, damage: Damaged | None) -> None:
        self.fresh_starts += 1
        mark: Mark = await self._store.read(feeding.first_mark)
        has_lost_some = mark.built_through is not None  # A new hub has lost nothing.
        if damage and has_lost_some and not await self._store.read(faults.exist):
            log.warning("search.damaged", reason=damage.reason)
            await self._store.write(faults.report, damage.reason)
        try:
            await asyncio.to_thread(self.index.begin, mark)
        except Damaged as again:
            await self._store.write(faults.report, again.reason)
