"""A real hub in a thread of the test's process. Its clock and its workers move only when the test says so."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Any, Self, TypeVar

import httpx
import uvloop

from letterlock import serve
from letterlock.testing.api import PLAIN_HTTP, Remote
from letterlock.testing.clock import FakeClock
from letterlock_hub import ledger
from letterlock_hub.identity import workspaces
from letterlock_hub.search import feeding
from letterlock_hub.store import Statement, Transaction, metadata
from letterlock_ops.settings import Settings
from letterlock_outbox.delivery import reconcile
from letterlock_service.runtime.services import Services
from letterlock_service.via import approved
from letterlock_workers import notifier, sweeps, typing
from letterlock_workers.delivery import DeliveryWorker
from letterlock_workers.supervisor import Supervisor

T = TypeVar("T")


async def together(*loops: Coroutine[Any, Any, object]) -> None:
    async with asyncio.TaskGroup() as group:
        for loop in loops:
            group.create_task(loop)


def _delivery_worker(services: Services, node: str) -> DeliveryWorker:
    return DeliveryWorker(services.store, services.credentials, node, make_call=partial(approved.make, services))


class ManualHub(Remote):
    def __init__(self, settings: Settings) -> None:
        self.settings, self.clock = settings, FakeClock()
        self._owner_token = ""
        self._supervisor: asyncio.Task[None] | None = None

    def __enter__(self) -> Self:
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.http = httpx.Client(**PLAIN_HTTP)
        self._stack = AsyncExitStack()
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.run(self._stack.aclose())
        self.run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def empty(self, clock: FakeClock) -> None:
        """Make it as new, in a tenth of the time that a start takes."""

        def work(tx: Transaction) -> str:
            for table in reversed(metadata.sorted_tables):
                if table.name != "hub_keys":
                    tx.run(Statement(table.delete()))
            ledger.begin(tx, self.vault)
            owner = workspaces.initialise(tx)
            assert owner
            return owner.token

        self.clock = clock
        self.stop_supervising()
        self.run(self.delivery_worker.stop())
        self.delivery_worker: DeliveryWorker = _delivery_worker(self.services, self._node)
        self._owner_token = self.store.submit_write(work).result()
        self.services.search_index.begin(self.store.submit_read(feeding.first_mark).result())
        self.owner = self.api(self._owner_token)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.run(self._stack.aclose())
        try:
            yield
        finally:
            self._start()

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine on the hub's loop, and return its future."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return self.start(coroutine).result(60)

    def supervise(self, listening: bool = True) -> None:
        """Run the channels' receivers and typing signs, until the test ends or the hub restarts."""

        async def begin() -> None:
            await self._end_supervisor()
            supervisor = Supervisor(self.services, listening=listening)
            self._supervisor = asyncio.create_task(
                together(supervisor.run(), typing.run(self.store, self.delivery_worker))
            )

        self.run(begin())

    def stop_supervising(self) -> None:
        self.run(self._end_supervisor())

    def sweep(self) -> None:
        self.run(sweeps.sweep(self.store, self.vault))

    def deliver(self) -> None:
        """Try whatever is due."""
        self.run(self.delivery_worker.drain())

    def notify(self) -> None:
        """Put into the outbox what linked operators are to be told."""
        self.sweep()
        while self.run(notifier.step(self.services)):
            self.sweep()

    def after(self, seconds: float) -> None:
        """Let time pass, and the sweeps notice."""
        self.clock.advance(seconds)
        self.sweep()

    async def _end_supervisor(self) -> None:
        if supervisor := self._supervisor:
            self._supervisor = None
            supervisor.cancel()
            await asyncio.gather(supervisor, return_exceptions=True)

    def _now(self) -> float:
        return self.clock()

    def _start(self) -> None:
        serving = self.run(self._stack.enter_async_context(serve.running(self.settings, self._now, self._by_hand)))
        self.store, self.vault = serving.hub.store, serving.hub.vault
        self.url, self.smtp_address = serving.url, serving.smtp
        self.http.base_url = serving.url
        self._owner_token = serving.owner_token or self._owner_token
        self.owner = self.api(self._owner_token)

    @asynccontextmanager
    async def _by_hand(self, services: Services, node: str, listening: bool) -> AsyncIterator[None]:
        await services.store.write(reconcile.mark_unknown_of_node, node)
        self.services, self._node = services, node
        await services.searcher.step()
        self.delivery_worker = _delivery_worker(services, node)
        yield
        await self._end_supervisor()
        await self.delivery_worker.stop()
