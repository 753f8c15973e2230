"""One worker acts on a wake-up. The others step in when it goes, or cannot keep up."""

import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from letterlock_hub.errors import Unavailable
from letterlock_hub.store.wakeups import Wakeups
from letterlock_workers import duty
from letterlock_workers.arq_jobs import Queue
from letterlock_workers.background import meanwhile
from letterlock_workers.duty import Duty
from letterlock_workers.outage import Outage
from letterlock_workers.pubsub import PubSub
from tests.support.redis import Redis


class Crew:
    def __init__(self, *names):
        self.now, self.cpu = 100.0, dict.fromkeys(names, 0.0)
        self.wakeups = {name: Wakeups() for name in names}
        self.duties = {
            name: Duty(self.wakeups[name], name, lambda: self.now, lambda name=name: self.cpu[name]) for name in names
        }
        for each in self.duties.values():
            each.is_available = True

    def speak(self, *names, after=0):
        self.now += after
        for name in names:
            signs = self.duties[name].signs()
            for each in self.duties.values():
                each.hear(name, signs)

    def having(self, quality):
        return "".join(name for name, each in self.duties.items() if getattr(each, quality))


def test_the_next_takes_over_from_one_that_stops_or_falls_silent():
    crew = Crew(*"abc")
    assert crew.having("is_mine") == "abc"
    crew.speak(*"abc")
    assert crew.having("is_mine") == "a"
    crew.speak(*"bc", after=2)
    assert crew.having("is_mine") == "a"
    crew.speak(*"bc", after=2)
    assert (crew.having("is_mine"), crew.duties["b"].silent) == ("ab", {"a"})
    crew.duties["b"].is_available = False
    crew.speak("b")
    assert crew.duties["c"].is_mine
    crew.speak("a")
    assert (crew.having("is_mine"), crew.having("silent")) == ("a", "")
    crew.duties["c"].hear_nobody()
    assert crew.having("is_mine") == "ac"


def test_the_next_takes_over_from_one_that_has_lost_the_database():
    crew, outage = Crew(*"ab"), Outage()
    crew.duties["a"] = Duty(crew.wakeups["a"], "a", lambda: crew.now, has_database=outage.is_over)
    crew.duties["a"].is_available = True
    crew.speak(*"ab")
    assert not crew.duties["b"].is_mine
    outage.note(Unavailable())
    crew.speak("a")
    assert crew.duties["b"].is_mine


def test_jobs_are_shared_for_a_while_once_the_one_on_duty_is_overloaded():
    crew = Crew(*"ab")
    crew.speak(*"ab")
    crew.cpu.update(a=0.5, b=1)
    crew.speak(*"ab", after=1)
    assert crew.having("is_shared") == ""
    crew.cpu["a"] += 0.9
    crew.speak(*"ab", after=1)
    crew.speak(*"ab", after=duty.SHARE_SECONDS - 1)
    assert crew.having("is_shared") == "ab"
    crew.speak(*"ab", after=2)
    assert crew.having("is_shared") == ""


@pytest.mark.slow
async def test_through_redis_another_worker_starts_jobs_only_while_they_are_shared():
    crew, queues, started = Crew(*"ab"), {}, {"a": [], "b": []}

    async def until(is_so):
        async with asyncio.timeout(30):
            while not await is_so():
                for each in crew.wakeups.values():
                    each.committed(["anything"])
                await asyncio.sleep(0.01)

    async def one_is_on_duty():
        return (
            crew.having("is_mine") == "a" and crew.having("is_shared") == "" and not await queues["a"].offer("send", "")
        )

    async def both_have_started_some():
        await queues["a"].offer("send", str(next(numbers)))
        return all(started.values())

    with Redis() as redis:
        async with AsyncExitStack() as stack:
            for name, own in crew.duties.items():
                store, node = SimpleNamespace(wakeups=crew.wakeups[name]), SimpleNamespace(name=name)
                services = SimpleNamespace(redis_url=redis.url, redis_prefix="test", store=store, node=node)
                queues[name] = Queue(services, SimpleNamespace(jobs={"send": started[name].append}, duty=own))
                loops = {"pubsub": PubSub(services, own).run, "arq": queues[name].run_while_shared}
                await stack.enter_async_context(meanwhile(loops))
            await until(one_is_on_duty)
            assert redis.command("DBSIZE") == ":0"
            crew.now, crew.cpu["a"], numbers = crew.now + 1, 1, iter(range(10**6))
            await until(both_have_started_some)
            crew.now += duty.SHARE_SECONDS
            await until(one_is_on_duty)
    assert not set(started["a"]) & set(started["b"])
