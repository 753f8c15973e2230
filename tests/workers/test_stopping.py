"""What talks to Redis stops when it is told to, at whichever step that comes."""

import asyncio
from types import SimpleNamespace

import pytest

from letterlock_hub.store.wakeups import Wakeups
from letterlock_workers.arq_jobs import Queue
from letterlock_workers.duty import Duty
from letterlock_workers.pubsub import PubSub
from tests.support.redis import Redis


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [PubSub, lambda services, duty: Queue(services, SimpleNamespace(jobs={"send": print}, duty=duty))]
)
async def test_one_cancellation_is_enough(make):
    with Redis() as redis:
        store, node = SimpleNamespace(wakeups=Wakeups()), SimpleNamespace(name="nod_1")
        services = SimpleNamespace(redis_url=redis.url, redis_prefix="test", store=store, node=node)
        for steps in range(60):
            running = asyncio.create_task(make(services, Duty(store.wakeups, node.name)).run())
            for _ in range(steps):
                await asyncio.sleep(0)
            running.cancel()
            await asyncio.wait([running], timeout=20)
            assert running.cancelled(), steps
