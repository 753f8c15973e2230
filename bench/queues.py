"""Two job queues behind one shape. Each is given a job's number, and reports that number when the job starts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import asyncpg
import pgqueuer

from bench.hub import Hub
from letterlock_client import AsyncClient, AsyncWork, Worker

AT_ONCE = 20
"""Producers, and as many jobs at a time."""

Started = Callable[[int], None]


@dataclass
class Queue:
    enqueue: Callable[[int], Awaitable[object]]
    unfinished: Callable[[], Awaitable[int]]
    """Asked of its database."""
    size: int
    """How many jobs one call enqueues. They are numbered on from the given number."""


def _running_at_once(size: int) -> int:
    return max(2 * size, AT_ONCE)


@asynccontextmanager
async def of_letterlock(hub: Hub, started: Started, size: int) -> AsyncIterator[Queue]:
    """An `AsyncClient` and a `Worker`, with their default settings."""

    async def job(work: AsyncWork) -> None:
        started(work.task.input)

    async def enqueue(first: int) -> None:
        if size == 1:
            await client.create_task("job", first)
        else:
            await client.create_tasks([{"title": "job", "input": number} for number in range(first, first + size)])

    async def unfinished() -> int:
        return sum([len((await client.tasks(state=state, limit=1)).items) for state in ("ready", "running")])

    worker = Worker(job, url=hub.url, token=hub.agent_token, concurrency=_running_at_once(size))
    async with AsyncClient(hub.url, hub.agent_token) as client:
        running = asyncio.create_task(worker.serve())
        yield Queue(enqueue, unfinished, size)
        worker.stop()
        await running


@asynccontextmanager
async def of_pgqueuer(url: str, started: Started, size: int) -> AsyncIterator[Queue]:
    """It takes `size` jobs in one statement, or else its default of ten, and records their ends in batches."""
    async with asyncpg.create_pool(url, min_size=10, max_size=10) as pool, AsyncExitStack() as stack:
        stack.push_async_callback((own := await asyncpg.connect(url)).close)
        producer = pgqueuer.Queries(pgqueuer.AsyncpgPoolDriver(pool))
        if not await pool.fetchval("SELECT to_regclass('pgqueuer')"):
            await producer.install()
        manager = pgqueuer.QueueManager(pgqueuer.Queries(pgqueuer.AsyncpgDriver(own)))

        @manager.entrypoint("job")
        async def job(given: pgqueuer.Job) -> None:
            started(int(given.payload or 0))

        async def enqueue(first: int) -> None:
            await producer.enqueue(["job"] * size, [b"%d" % each for each in range(first, first + size)], [0] * size)

        running = asyncio.create_task(
            manager.run(batch_size=max(size, 10), max_concurrent_tasks=_running_at_once(size))
        )
        yield Queue(enqueue, lambda: pool.fetchval("SELECT count(*) FROM pgqueuer"), size)
        manager.shutdown.set()
        await running
