"""Act on deadlines that have passed, and give new events their places in the feed."""

import asyncio

import structlog

from letterlock_hub import backfill, rotation
from letterlock_hub.cluster import node_locks, plugins
from letterlock_hub.schedules import firing
from letterlock_hub.store import Store, Transaction, any_rows
from letterlock_hub.tasks import confidences, endings, expiry, lifecycle, locks, waits
from letterlock_hub.vault import Vault
from letterlock_hub.webhooks import posting
from letterlock_outbox.calls import table as calls
from letterlock_outbox.delivery import attempts, reconcile
from letterlock_outbox.via import admitting, pushes
from letterlock_outbox.writing import notices
from letterlock_service import asking
from letterlock_service.runtime.sequencing import sequence_events

log = structlog.get_logger(__name__)

INTERVAL_SECONDS = 0.5
EXPIRY_BATCHES = 20
"""In one sweep. A great many jobs may expire at once, and the other deadlines must not wait for them all."""

_IS_ANY_DUE = any_rows(
    endings.EXPIRED,
    expiry.OVERDUE,
    waits.OVERDUE,
    firing.DUE,
    reconcile.OVERDUE,
    attempts.EXPIRED,
    calls.OVERDUE,
    pushes.STRANDED,
    confidences.LAPSED,
    node_locks.LAPSED,
)


class Sweeper:
    def __init__(self, store: Store, vault: Vault, node: str) -> None:
        self._store, self._vault, self._node = store, vault, node

    async def run(self) -> None:
        await free_stranded_locks(self._store)
        while True:
            await self.look()
            await asyncio.sleep(INTERVAL_SECONDS)

    async def look(self) -> None:
        await sweep(self._store, self._vault, self._node)


async def _clear_up_after_the_dead(store: Store, own: str) -> None:
    dead: dict[str, list[str]] = {}  # A node has a lock for each of its roles.
    for lock in await store.read(node_locks.named, node_locks.PRESENT, lapsed=True):
        if lock.node != own and (in_flight := await store.write(_take_for_dead, lock)) is not None:
            dead.setdefault(lock.node, []).extend(in_flight)
    for node, in_flight in dead.items():
        log.warning("node.died", node=node, in_flight=in_flight)


def _take_for_dead(tx: Transaction, presence: node_locks.NodeLock) -> list[str] | None:
    """None if it has woken, or another node came first."""
    if not node_locks.end_lapsed(tx, presence):
        return None
    tx.wake(node_locks.CHANGED)
    return clear_up_after(tx, presence.node)


def clear_up_after(tx: Transaction, node: str) -> list[str]:
    """Return the actions that it was sending. If it was only frozen, what it reports later is still recorded."""
    in_flight = reconcile.mark_unknown_of_node(tx, node)
    posting.release(tx, node)
    rotation.drop_locks(tx, node)
    plugins.forget(tx, node)
    return in_flight


async def free_stranded_locks(store: Store) -> None:
    """Once at the start, since it reads every job that waits for a lock."""
    while job := await store.read(locks.stranded):
        await store.write(lifecycle.settle_lock, job)


def what_is_due(tx: Transaction) -> tuple[bool, bool]:
    """Whether a deadline has passed, and whether events wait for their places. It is all that an idle sweep reads."""
    return bool(tx.scalar(_IS_ANY_DUE, now=tx.now)), backfill.is_due(tx)


async def sweep(store: Store, vault: Vault, node: str | None = None) -> None:
    """As a node, it also clears up after the others that have died."""
    has_deadlines, has_events = await store.read(what_is_due)
    if has_deadlines:
        if node:
            await _clear_up_after_the_dead(store, node)
        await _act_on_deadlines(store, vault)
    if has_deadlines or has_events:
        await sequence_events(store, vault)


async def _act_on_deadlines(store: Store, vault: Vault) -> None:
    # A transaction each, so that no two conversations are locked together.
    while tasks := await store.read(endings.expired):
        await asyncio.gather(*(store.write(notices.expire, vault, task) for task in tasks))
    for _ in range(EXPIRY_BATCHES):
        if not (tasks := await store.read(expiry.overdue)):
            break
        await asyncio.gather(*(store.write(expiry.expire, task) for task in tasks))
    while tasks := await store.read(waits.overdue):
        await asyncio.gather(*(store.write(asking.time_out, task) for task in tasks))
    due, by = await store.read(firing.due, None)
    while due:
        await asyncio.gather(*(store.write(firing.fire_if_due, schedule) for schedule in due))
        due, _ = await store.read(firing.due, by)
    while overdue := await store.read(reconcile.overdue):
        await asyncio.gather(*(store.write(reconcile.stop_waiting, action, "deadline") for action in overdue))
    while expired := await store.read(attempts.expired):
        await asyncio.gather(*(store.write(attempts.expire, action.id) for action in expired))
    while abandoned := await store.read(admitting.abandoned):
        await asyncio.gather(*(store.write(admitting.give_up, call) for call in abandoned))
    while stranded := await store.read(pushes.stranded):
        await asyncio.gather(*(store.write(pushes.give_up_stranded, push.id) for push in stranded))
    if await store.read(confidences.lapsed):
        await store.write(confidences.drop_lapsed)
