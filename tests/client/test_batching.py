"""Calls that are made at the same moment share a request, and nothing else."""

import asyncio
import re
import threading

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider

from letterlock_client import ApiError, AsyncClient, GiveUp, Worker, batching, places, threads, worker
from tests.support.proxy import Proxy
from tests.support.waiting import until


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def proxy(hub):
    with Proxy(httpx.URL(hub.url).port) as proxy:
        proxy.url = f"http://127.0.0.1:{proxy.port}"
        yield proxy


@pytest.fixture
async def client(hub, proxy):
    async with AsyncClient(proxy.url, hub.agent.token) as client:
        yield client


def posted(proxy):
    return [path.decode() for path in re.findall(rb"POST /v1(\S+) HTTP", proxy.said)]


def inputs(hub):
    return [task["input"] for task in hub.owner.items("/tasks")]


async def test_each_call_has_its_own_outcome_and_a_lone_one_waits_for_none(hub, proxy, client, monkeypatch):
    monkeypatch.setattr(batching, "GATHER_SECONDS", 3600)
    first = await client.create_task("job", iter([0]), key="first")

    again, good, invalid, reused, odd_key, not_json, last = await asyncio.gather(
        client.create_task("job", [0], key="first"),
        client.create_task("job", "NaN"),
        client.create_task("job", time_limit=0),
        client.create_task("job", 2, key="first"),
        client.create_task("job", key="é"),
        client.create_task("job", float("nan")),
        client.create_task("job", 3),
        return_exceptions=True,
    )

    assert (again, good.input, last.input, inputs(hub)) == (first, "NaN", 3, [[0], "NaN", 3])
    assert (invalid.status, invalid.fields) == (422, [("time_limit", "must be at least 1")])
    assert (reused.code, odd_key.code, type(not_json)) == ("idempotency_key_reused", "bad_key", ValueError)
    assert posted(proxy) == ["/tasks", "/tasks/each"]


async def test_a_cancelled_call_is_not_sent_and_stops_no_other(hub, proxy, client):
    calls = [asyncio.create_task(client.create_task("job", number)) for number in range(4)]
    await asyncio.sleep(0)
    calls[0].cancel()
    await asyncio.sleep(0)
    calls[1].cancel()  # It has left.

    assert [task.input for task in await asyncio.gather(*calls[2:])] == [2, 3]
    assert (inputs(hub), posted(proxy)) == ([1, 2, 3], ["/tasks/each"])


@pytest.mark.parametrize("patience", [0, 30])
async def test_a_lost_answer_makes_no_second_job(hub, proxy, patience):
    def lose_the_first(packet):
        proxy.rewrite = bytes
        proxy.cut()
        return b""

    proxy.rewrite = lose_the_first
    async with AsyncClient(proxy.url, hub.agent.token, patience=patience) as client:
        made = await asyncio.gather(*(client.create_task("job", n) for n in range(3)), return_exceptions=True)

    assert [each.input if patience else each.code for each in made] == ([0, 1, 2] if patience else ["no_answer"] * 3)
    assert inputs(hub) == [0, 1, 2]


async def test_what_spoils_a_whole_request_fails_alone(hub, client):
    deep = []
    for _ in range(210):
        deep = [deep]

    good, bad = await asyncio.gather(*(client.create_task("job", each) for each in (1, deep)), return_exceptions=True)

    assert (good.input, type(bad), inputs(hub)) == (1, ApiError, [1])


async def test_no_request_outgrows_the_limit(proxy, client):
    sizes = [60_000] * 10 + [200_000]

    made = await asyncio.gather(*(client.create_task("job", "x" * size) for size in sizes))

    assert [len(task.input) for task in made] == sizes
    assert sorted(posted(proxy)) == ["/tasks", "/tasks/each", "/tasks/each"]


async def test_each_job_stays_in_its_callers_trace(hub, proxy, client):
    async def create():
        with TracerProvider(shutdown_on_exit=False).get_tracer("test").start_as_current_span("order") as span:
            await client.create_task("job")
            return f"{span.get_span_context().trace_id:032x}"

    *traces, _ = await asyncio.gather(create(), create(), client.create_task("job"))

    claims = hub.agent.post("/tasks/claim-batch")["items"]
    assert [each["traceparent"] and each["traceparent"][3:35] for each in claims] == [*traces, None]
    assert posted(proxy) == ["/tasks/each"]


async def test_quick_jobs_that_were_claimed_together_are_completed_together(hub, proxy, client, monkeypatch):
    for module, name in [(places, "SOON_SECONDS"), (places, "LATE_SECONDS"), (batching, "GATHER_SECONDS")]:
        monkeypatch.setattr(module, name, 30)  # However busy the machine is.
    monkeypatch.setattr(worker, "LULL_SECONDS", 30)

    async def handler(work):
        return work.task.input

    async def work_off(count):
        jobs = await client.create_tasks({"input": number} for number in range(count))
        assert [await client.result(job, timeout=30) for job in reversed(jobs)] == list(reversed(range(count)))

    serving = asyncio.create_task(Worker(handler, url=proxy.url, token=hub.agent.token, concurrency=2).serve())
    await work_off(30)
    proxy.said = b""
    await work_off(8)
    serving.cancel()
    await asyncio.wait({serving})

    assert 1 <= sum("complete" in path for path in posted(proxy)) <= 2  # The claim that was waiting may take only one.


def test_plain_handlers_share_threads_that_end_when_idle(hub, monkeypatch):
    monkeypatch.setattr(threads, "_idle", [])
    hub.agent.post("/tasks/batch", {"tasks": [{}] * 3})
    used = []

    def handler(work):
        used.append(threading.current_thread())
        if len(used) == 3:
            monkeypatch.setattr(threads, "IDLE_SECONDS", 0.01)

    for _ in range(3):
        Worker(handler, url=hub.url, token=hub.agent.token).run(once=True)

    assert used == used[:1] * 3
    until(lambda: not used[0].is_alive())


def test_what_a_failed_handler_left_in_its_thread_does_not_reach_the_next_task(hub, monkeypatch):
    monkeypatch.setattr(threads, "_idle", [])
    hub.agent.post("/tasks/batch", {"tasks": [{}] * 2})
    session, found = threading.local(), []

    def handler(work):
        found.append(getattr(session, "uncommitted", None))
        session.uncommitted = work.task.id
        raise GiveUp

    for _ in range(2):
        Worker(handler, url=hub.url, token=hub.agent.token).run(once=True)

    assert found == [None, None]
