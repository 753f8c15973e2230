"""A node that only delivers, posts webhooks and sweeps."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

import structlog

from letterlock_hub.errors import CannotStart
from letterlock_ops import allocator, database, home, key_source, overdue
from letterlock_ops.settings import Settings
from letterlock_ops.telemetry import tracing
from letterlock_workers import arq_jobs

log = structlog.get_logger(__name__)


async def work(settings: Settings, on_ready: Callable[[], None]) -> None:
    """Work until SIGTERM or SIGINT."""
    if database.url_of(settings).drivername == "sqlite":
        raise CannotStart("A worker needs PostgreSQL, in LETTERLOCK_DATABASE_URL. On SQLite, `serve` does its work.")
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    allocator.configure()
    async with AsyncExitStack() as stack:
        node = stack.enter_context(home.sole_server(settings))
        hub = stack.enter_context(home.open_existing(settings))
        stack.enter_context(tracing.exporting(hub.store, node))
        stack.push_async_callback(hub.traffic.close)
        with database.starting(settings):
            await stack.enter_async_context(arq_jobs.running(hub, node))
        began = loop.time()
        stack.callback(settings.pulse_file.unlink, missing_ok=True)
        hub.halt = stop.set
        on_ready()
        log.info("worker.ready", node=node)
        while not stop.is_set():
            if loop.time() - max(began, hub.node.renewed_at) < settings.node_seconds:
                with suppress(OSError):  # A full disk must not stop deliveries.
                    settings.pulse_file.touch(mode=0o600)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), settings.node_seconds / 3)
        log.info("worker.stopping", seconds=settings.stop_seconds)
        hub.stop.begin()
        overdue.exit_after(settings.stop_seconds)
    if hub.lacks_key:
        raise key_source.left_behind(settings)
