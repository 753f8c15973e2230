"""Carry erasures through, and begin one whenever an age limit is due.

All that is left to do is in the database, so a hub that was killed goes on by itself. One node works at a time, which
only spares the others the effort: every step may be run twice.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

import structlog

from letterlock_hub import ledger
from letterlock_hub.store import Store, Transaction
from letterlock_service.erasure import blobs, copies, finding, leftovers, removal, selection, table
from letterlock_service.erasure.home_copies import look as look_for_copies
from letterlock_service.erasure.table import AgeLimit, Erasure, Stage
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.services import Services

log = structlog.get_logger(__name__)

SAFETY_NET_SECONDS = 30.0
RETRY_SECONDS = 2.0
BATCHES_IN_A_TURN = 500


class Eraser:
    def __init__(self, services: Services) -> None:
        self._services, self._store, self._vault = services, services.store, services.vault

    async def run(self) -> None:
        with self._store.wakeups.listen(table.DUE) as waiter:
            while True:
                is_waiting = False
                if await self._store.read(_has_work):
                    # Losing the node lock must not cut a long stage short, since that would begin again.
                    async with self._services.node.holding("eraser", interrupt=False):
                        is_waiting = await self.drain()
                await waiter.wait(RETRY_SECONDS if is_waiting else SAFETY_NET_SECONDS)

    async def drain(self) -> bool:
        """Do all that can be done now. Return whether an erasure is left waiting for something that passes soon."""
        while True:
            for limit in await self._store.read(table.limits_due):
                await self._begin_sweep(limit)
            unfinished = await self._store.read(table.unfinished)
            if not any([await self.turn(erasure) for erasure in unfinished]):
                return any(each.reason != copies.REASON for each in await self._store.read(table.unfinished))

    async def turn(self, erasure: Erasure) -> bool:
        """Take it a stage further, or some batches, so that a long one holds up no other. False if it must wait."""
        stage, reason = await self._work_on(erasure)
        if (stage, reason) != (erasure.stage, erasure.reason):
            erasure = await self._store.write(table.advance, erasure, stage, reason)
            if reason:
                log.info("erasure.waiting", erasure=erasure.id, reason=reason)
            elif stage == "done":
                log.info("erasure.finished", erasure=erasure.id, cause=erasure.shown_cause, **erasure.counts)
        return reason is None

    async def _work_on(self, erasure: Erasure) -> tuple[Stage, str | None]:
        """Return the stage that comes next, and what it must wait for."""
        searcher = self._services.searcher
        if erasure.stage == "remove":
            return await self._remove(erasure)
        if erasure.stage == "tidy":
            await self._tidy(erasure)
            return "compact", None
        if erasure.stage == "flush":
            return await self._finish(erasure)
        if not await searcher.catch_up():
            return "compact", "search_index"
        if not erasure.compact:
            return await self._finish(erasure)
        if not await searcher.compact():
            return "compact", "reader_open"
        obstacle = await self._store.compact()
        return "compact" if obstacle else "flush", obstacle

    async def _finish(self, erasure: Erasure) -> tuple[Stage, str | None]:
        if erasure.compact and erasure.reason != copies.REASON and not await asyncio.to_thread(self._store.empty_log):
            return "flush", "reader_open"
        await look_for_copies(self._store, self._services.node.home)
        return ("flush", copies.REASON) if await self._store.read(copies.holding_up, erasure) else ("done", None)

    async def _begin_sweep(self, limit: AgeLimit) -> None:
        erasure = await self._store.read(table.blank, limit.workspace_id, "retention", "hub", limit.max_age)
        if await self._add_found_targets(erasure):
            await self._store.write(table.begin, erasure)
        await self._store.write(table.put_off, limit)

    async def _add_found_targets(self, erasure: Erasure) -> bool:
        has_any = False
        async for some in found_targets(self._store, erasure):
            await self._store.write(table.add_targets, erasure, some)
            has_any = True
        return has_any

    async def _remove(self, erasure: Erasure) -> tuple[Stage, str | None]:
        after, batches, has_moved, is_waiting = "", 0, False, False
        while some := await self._store.read(table.targets_after, erasure, after):
            for after in some:
                if after == erasure.workspace_id:
                    await self._add_found_targets(erasure)
                progress = "more"
                while progress == "more":
                    if batches >= BATCHES_IN_A_TURN:
                        return "remove", None
                    progress = await self._store.write(removal.remove_some, self._vault, erasure.id, after)
                    batches += progress != "waiting"
                has_moved, is_waiting = has_moved or progress == "done", is_waiting or progress == "waiting"
        if has_moved:  # It may have added targets that sort before those that it had passed.
            return "remove", None
        return ("remove", "send_in_flight") if is_waiting else ("tidy", None)

    async def _tidy(self, erasure: Erasure) -> None:
        store, workspace_id = self._store, erasure.workspace_id
        for leftover in leftovers.LEFTOVERS:
            if erasure.before is None or not leftover.is_anothers:
                async for rows in leftover.scan.read(store, leftover.confirm, now=erasure.created_at):
                    for start in range(0, len(rows), leftovers.ROWS_AT_ONCE):
                        await store.write(
                            leftovers.remove, self._vault, leftover, rows[start : start + leftovers.ROWS_AT_ONCE]
                        )
        while loose := await store.read(blobs.loose, workspace_id):
            await sequencing.sequence_events(store, self._vault)
            since, in_use = await store.read(ledger.latest_position, workspace_id), set[str]()
            for scan in blobs.USES:
                async for rows in scan.rows(store, workspace=workspace_id):
                    in_use |= loose.keys() & blobs.digests_in(rows)
            left, settled = list(loose.items()), 0
            while some := left[settled : settled + blobs.ROWS_AT_ONCE]:
                settled += await store.write(blobs.collect_garbage, workspace_id, some, in_use, since)


async def found_targets(store: Store, erasure: Erasure) -> AsyncIterator[list[str]]:
    """For one that names none: all that is old, or all of a workspace."""
    for scan in selection.ALL_TARGETS if erasure.whole_workspace else selection.OLD_TARGETS:
        async for rows in scan.rows(store, workspace=erasure.workspace_id, before=erasure.before):
            yield [target for (target,) in rows]


async def search_for(store: Store, workspace_id: str, addresses: list[str]) -> finding.Search:
    """It reads the whole workspace, in snapshots that are each short."""
    search = await store.read(finding.Search.of(workspace_id, addresses).with_linked)
    for scan, look in (
        (finding.CONVERSATIONS, search.in_conversations),
        (finding.MESSAGES, search.in_messages),
        (finding.BLIND_COPIES, search.in_blind_copies),
        (finding.EXPECTATIONS, search.in_expectations),
    ):
        async for _ in scan.read(store, look, workspace=workspace_id):
            pass
    return search


def _has_work(tx: Transaction) -> bool:
    return bool(table.unfinished(tx) or table.limits_due(tx))
