"""Act on deadlines that have passed, and give new events their places in the feed."""

import asyncio

import structlog

from letterlock_hub import rotation
from letterlock_hub.cluster import node_locks, plugins
from letterlock_hub.schedules import firing
from letterlock_hub.store import Store, Transaction
from letterlock_hub.tasks import confidences, endings, expiry, lifecycle, locks, waits
from letterlock_hub.vault import Vault
from letterlock_hub.webhooks import posting
from letterlock_outbox.delivery import attempts, reconcile
from letterlock_outbox.via import admitting, pushes
from letterlock_outbox.writing import notices
from letterlock_service import asking
from letterlock_service.runtime.sequencing import sequence_events
from letterlock_workers.enqueueing import Enqueue, keep_here

log = structlog.get_logger(__name__)

INTERVAL_SECONDS = 0.5
EXPIRY_BATCHES = 20
"""In one sweep. A great many jobs may expire at once, and the other deadlines must not wait for them all."""


class Sweeper:
    def __init__(self, store: Store, vault: Vault, node: str) -> None:
        self._store, self._vault, self._node = store, vault, node
        self._wanted = asyncio.Event()
        self.enqueue: Enqueue = keep_here

    async def run(self) -> None:
        await free_stranded_locks(self._store)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._sweep_when_wanted())
            while True:
                if not await self.enqueue("sweep"):
                    self.start()
                await asyncio.sleep(INTERVAL_SECONDS)

    def start(self) -> None:
        self._wanted.set()

    async def _sweep_when_wanted(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            await self._clear_up_after_the_dead()
            await sweep(self._store, self._vault)

    async def _clear_up_after_the_dead(self) -> None:
        dead: dict[str, list[str]] = {}  # A node has a lock for each of its roles.
        for lock in await self._store.read(node_locks.named, node_locks.PRESENT, lapsed=True):
            if lock.node != self._node and (in_flight := await self._store.write(_take_for_dead, lock)) is not None:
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


async def sweep(store: Store, vault: Vault) -> None:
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
    await sequence_events(store, vault)
