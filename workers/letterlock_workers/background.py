"""The loops that deliver, post webhooks and sweep. They are the same in a hub of one process and in a worker."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial

import structlog

from letterlock_hub.errors import Unavailable
from letterlock_service.eraser import Eraser
from letterlock_service.outcomes import summing
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.services import Services
from letterlock_service.via import approved
from letterlock_workers import notifier, sweeps, typing
from letterlock_workers.delivery import DeliveryWorker
from letterlock_workers.duty import CHANGED, Duty
from letterlock_workers.enqueueing import Enqueue
from letterlock_workers.outage import is_outage, outage
from letterlock_workers.plugins.reloader import Reloader
from letterlock_workers.webhooks.dispatcher import Dispatcher

log = structlog.get_logger(__name__)

Loops = Mapping[str, Callable[[], Awaitable[None]]]

RESTART_SECONDS = 1.0
STANDBY_SECONDS = 5.0


class BackgroundLoops:
    def __init__(self, services: Services, duty: Duty) -> None:
        self._services, self.duty, store, node = services, duty, services.store, services.node.name
        self._delivery_worker = DeliveryWorker(
            store,
            services.credentials,
            node,
            services.stop,
            make_call=lambda attempt: approved.make(services, attempt),
            is_alone=lambda: not services.node.sees_another("node"),
            silent=lambda: duty.silent,
        )
        self.reloader = Reloader(services, self._delivery_worker)
        self._webhooks = Dispatcher(services, node)
        self._sweeper = sweeps.Sweeper(store, services.vault, node)
        self.jobs: dict[str, Callable[..., None]] = {
            "deliver": partial(self._delivery_worker.start, "deliver"),
            "probe": partial(self._delivery_worker.start, "probe"),
            "post": self._webhooks.start,
        }

    def enqueue_with(self, queue: Enqueue) -> None:
        self._delivery_worker.enqueue = self._webhooks.enqueue = queue

    async def run(self) -> None:
        """Cancelling it begins nothing new. What is in flight goes on until `stop`."""
        services = self._services
        upkeep: Loops = {
            "typing": lambda: typing.run(services.store, self._delivery_worker),
            "notifier": lambda: notifier.run(services),
            "indexer": services.indexer.run,
            "searcher": services.searcher.run,
            "summaries": lambda: summing.run(services.store),
        }
        await keep_running(
            {
                "duty": self._on_duty_or_standing_by,
                "eraser": Eraser(services).run,
                "upkeep": lambda: services.node.alone("upkeep", lambda _: keep_running(upkeep)),
            }
        )

    async def _on_duty_or_standing_by(self) -> None:
        on_duty = {"delivery": self._delivery_worker.run, "webhooks": self._webhooks.run, "sweeps": self._sweeper.run}
        with self._services.store.wakeups.listen(CHANGED) as waiter:
            while True:
                async with meanwhile(on_duty if (was_mine := self.duty.is_mine) else {"standby": self._stand_by}):
                    while self.duty.is_mine == was_mine:
                        await waiter.wait(None)

    async def _stand_by(self) -> None:
        """The worker on duty may reach Redis and yet be stuck, as on a database that does not answer."""
        while True:
            await asyncio.sleep(STANDBY_SECONDS)
            await self._delivery_worker.dispatch()
            await self._webhooks.dispatch()
            await self._sweeper.look()

    async def stop(self) -> None:
        await asyncio.gather(self._delivery_worker.stop(), self._webhooks.stop(self._services.stop.seconds_left()))
        with suppress(Unavailable):  # An event is open to tampering until it is sequenced.
            await sequencing.sequence_events(self._services.store, self._services.vault)


@asynccontextmanager
async def meanwhile(loops: Loops) -> AsyncIterator[None]:
    task = asyncio.create_task(keep_running(loops))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def keep_running(loops: Loops) -> None:
    async with asyncio.TaskGroup() as group:
        for name, loop in loops.items():
            group.create_task(_again_and_again(name, loop))


async def _again_and_again(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await loop()
        except Exception as error:
            if (task := asyncio.current_task()) and task.cancelling():
                return
            if is_outage(error):
                outage.note(error)
            else:
                log.exception("worker.restarting", worker=name)
        await asyncio.sleep(RESTART_SECONDS)
