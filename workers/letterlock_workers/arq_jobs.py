"""`letterlock worker`, which shares its jobs through arq once one worker is not enough. No other module imports arq.

arq polls Redis and takes a dozen commands for a job, so until then the worker on duty starts each job itself. The
database says what is due. So a job that is lost is queued again, and one that runs twice does nothing the second time.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from arq.connections import ArqRedis
from arq.worker import Function, Worker, func
from redis.asyncio import ConnectionPool

from letterlock_connectors.support.stopping import stoppable
from letterlock_service.runtime.services import Services
from letterlock_workers import local
from letterlock_workers.background import BackgroundLoops, meanwhile
from letterlock_workers.duty import CHANGED
from letterlock_workers.pubsub import CONNECTING, FAULTS, RETRY_SECONDS

POLL_SECONDS = 0.025
JOB_SECONDS = 5
"""A job only starts the work. One that is not picked up in this time is dropped, and queued afresh."""

# Not arq's pickle, by which whoever can write to Redis could run code here.
_AS_JSON: dict[str, Any] = {
    "job_serializer": lambda job: json.dumps(job, default=repr).encode(),
    "job_deserializer": json.loads,
}


@asynccontextmanager
async def running(services: Services, node: str) -> AsyncIterator[None]:
    logging.getLogger("arq").setLevel(logging.CRITICAL)  # It reports each job that a flush took.
    async with local.present(services, node, ["worker"]) as background_loops:
        queue = Queue(services, background_loops)
        background_loops.enqueue_with(queue.offer)
        background_loops.duty.is_available = True
        try:
            async with meanwhile({"background": background_loops.run, "arq": queue.run_while_shared}):
                yield
        finally:
            background_loops.duty.is_available = False  # The others hear it when this one gives up its locks.


class Queue:
    def __init__(self, services: Services, background_loops: BackgroundLoops) -> None:
        self._services, self._name = services, f"{services.redis_prefix}:jobs"
        self._duty = background_loops.duty
        self._functions = [_as_job(name, start) for name, start in background_loops.jobs.items()]
        self._redis: ArqRedis | None = None
        """Set while this worker is taking jobs."""

    async def offer(self, job: str, /, *ids: str) -> bool:
        if (redis := self._redis) is None:
            return False
        job_id = ":".join([self._name, job, *ids])
        try:
            await stoppable(redis.enqueue_job(job, *ids, _job_id=job_id, _expires=JOB_SECONDS))
        except Exception:  # Not only `FAULTS`: a pool that is closed meanwhile raises others.
            return False
        return True

    async def run_while_shared(self) -> None:
        with self._services.store.wakeups.listen(CHANGED) as waiter:
            while True:
                async with meanwhile({"arq": self.run} if self._duty.is_shared else {}):
                    await waiter.wait(None)

    async def run(self) -> None:
        while True:
            pool = ConnectionPool.from_url(self._services.redis_url or "", **CONNECTING)
            redis = ArqRedis(pool, default_queue_name=self._name, **_AS_JSON)
            worker = self._worker(redis)
            try:
                await stoppable(worker.async_run())
            except FAULTS:
                pass
            finally:
                if self._redis:
                    self._redis = None
                    self._services.store.wakeups.notify_all()  # What was enqueued may never be picked up.
                await asyncio.gather(*worker.tasks.values(), return_exceptions=True)
                await asyncio.gather(pool.disconnect(), return_exceptions=True)
            await asyncio.sleep(RETRY_SECONDS)

    def _worker(self, redis: ArqRedis) -> Worker:
        async def begin(ctx: dict[Any, Any]) -> None:
            self._redis = redis

        return Worker(
            self._functions,
            queue_name=self._name,
            redis_pool=redis,
            on_startup=begin,
            handle_signals=False,
            poll_delay=POLL_SECONDS,
            job_timeout=1,
            keep_result=0,
            max_jobs=50,
            **_AS_JSON,
        )


def _as_job(name: str, start: Callable[..., None]) -> Function:
    async def job(ctx: dict[Any, Any], *ids: Any, **_: Any) -> None:
        start(*ids)

    return func(job, name=name)
