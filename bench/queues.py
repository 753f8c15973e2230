"""Three job queues behind one shape. Each is given a job's number, and reports that number when the job starts."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import asyncpg
import pgqueuer
import procrastinate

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
    size: int = 1
    """How many jobs one call enqueues. They are numbered on from the given number."""


@asynccontextmanager
async def _beside(*loops: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(loop) for loop in loops]
        yield
        for task in tasks:
            task.cancel()


@asynccontextmanager
async def of_letterlock(hub: Hub, started: Started) -> AsyncIterator[Queue]:
    """Three HTTP calls a job, from this process to the hub's."""
    async with aiohttp.ClientSession(str(hub.http.base_url), raise_for_status=True) as http:

        async def call(method: str, path: str, token: str, **options: Any) -> Any:
            async with http.request(method, path, headers={"Authorization": f"Bearer {token}"}, **options) as answer:
                return json.loads(await answer.read() or "null")

        async def consume() -> None:
            while True:
                if claim := await call("POST", "tasks/claim", hub.agent_token, json={"wait": 30}):
                    started(claim["task"]["input"])
                    await call("POST", f"tasks/{claim['task']['id']}/complete", claim["token"])

        async def unfinished() -> int:
            pages = [await call("GET", f"tasks?state={state}", hub.agent_token) for state in ("ready", "running")]
            return sum(len(page["items"]) for page in pages)

        async with _beside(*(consume() for _ in range(AT_ONCE))):
            yield Queue(lambda number: call("POST", "tasks", hub.agent_token, json={"input": number}), unfinished)


@asynccontextmanager
async def of_the_client(hub: Hub, started: Started, size: int) -> AsyncIterator[Queue]:
    """`create_tasks`, and a `Worker` that batches by itself."""
    url = str(hub.http.base_url).removesuffix("/v1/")

    async def job(work: AsyncWork) -> None:
        started(work.task.input)

    async def enqueue(first: int) -> None:
        await client.create_tasks([{"input": number} for number in range(first, first + size)])

    async def unfinished() -> int:
        return sum([len((await client.tasks(state=state, limit=1)).items) for state in ("ready", "running")])

    worker = Worker(job, url=url, token=hub.agent_token, concurrency=2 * size)
    async with AsyncClient(url, hub.agent_token) as client, _beside(worker.serve()):
        yield Queue(enqueue, unfinished, size)


@asynccontextmanager
async def of_pgqueuer(url: str, started: Started, size: int = 1) -> AsyncIterator[Queue]:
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
            manager.run(batch_size=max(size, 10), max_concurrent_tasks=max(2 * size, AT_ONCE))
        )
        yield Queue(enqueue, lambda: pool.fetchval("SELECT count(*) FROM pgqueuer"), size)
        manager.shutdown.set()
        await running


@asynccontextmanager
async def of_procrastinate(url: str, started: Started) -> AsyncIterator[Queue]:
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, min_size=10, max_size=10))

    @app.task(name="job")
    async def job(number: int) -> None:
        started(number)

    async def ask(query: Any) -> Any:
        return (await app.connector.execute_query_one_async(query))["answer"]

    async with app.open_async():
        if not await ask("SELECT to_regclass('procrastinate_jobs') AS answer"):
            await app.schema_manager.apply_schema_async()
        async with _beside(app.run_worker_async(concurrency=AT_ONCE, install_signal_handlers=False)):
            yield Queue(
                lambda number: job.defer_async(number=number),
                lambda: ask("SELECT count(*) AS answer FROM procrastinate_jobs WHERE status IN ('todo', 'doing')"),
            )
