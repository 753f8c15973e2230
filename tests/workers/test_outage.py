"""What the log says while the database or Redis is away."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from letterlock_hub.errors import Unavailable
from letterlock_hub.store.wakeups import Wakeups
from letterlock_workers import pubsub
from letterlock_workers.duty import Duty
from letterlock_workers.outage import QUIET_SECONDS, Outage, is_outage
from tests.support.proxy import Proxy
from tests.support.redis import Redis


def events(logged):
    return [line["event"] for line in logged]


def test_an_outage_is_two_lines_though_only_some_statements_meet_it(sqlite_hub):
    now = 100.0
    outage = Outage(lambda: now)
    with capture_logs() as logged:
        for _ in range(8):
            outage.note(Unavailable())
            now += 1
            sqlite_hub.run(outage.look(sqlite_hub.store))
        assert events(logged) == ["database.unavailable"]

        now += QUIET_SECONDS
        sqlite_hub.run(outage.look(sqlite_hub.store))
        sqlite_hub.run(outage.look(sqlite_hub.store))
        outage.note(Unavailable())

    assert events(logged) == ["database.unavailable", "database.available", "database.unavailable"]
    assert logged[1]["seconds"] == 7


def test_no_other_fault_passes_for_an_outage():
    assert is_outage(ExceptionGroup("", [Unavailable(), ExceptionGroup("", [Unavailable()])]))
    assert not is_outage(ExceptionGroup("", [Unavailable(), KeyError()]))
    assert not is_outage(Unavailable("A check passed while this call was under way."))


@pytest.mark.parametrize("refusal", ["CONFIG SET requirepass another", "ACL SETUSER default resetchannels"])
def test_a_redis_that_refuses_this_node_is_one_line(monkeypatch, refusal):
    monkeypatch.setattr(pubsub, "RETRY_SECONDS", 0)

    async def try_often(url):
        store, node = SimpleNamespace(wakeups=Wakeups()), SimpleNamespace(name="nod_here")
        services = SimpleNamespace(redis_url=url, redis_prefix="hub", store=store, node=node)
        task = asyncio.create_task(pubsub.PubSub(services, Duty(store.wakeups, node.name)).run())
        while proxy.connections < 5:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with Redis() as redis, Proxy(redis.port) as proxy, capture_logs() as logged:
        assert redis.command(refusal) == "+OK"
        asyncio.run(try_often(f"redis://127.0.0.1:{proxy.port}"))

    assert events(logged) == ["redis.unavailable"]
