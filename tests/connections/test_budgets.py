"""What calls to a model count, where that shows, and what happens to a task that has used up a budget."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from letterlock_ops.telemetry import tracing
from letterlock_service.via import turns
from tests.connections import via
from tests.letterlock.cli.conftest import Shell
from tests.support import desk as desks
from tests.support.collector import Collector, scrape
from tests.support.console import Console
from tests.support.model import Model, Turn
from tests.support.service import Service
from tests.support.waiting import until

KEY = "model-key-7Hq2xV9p"
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
# A usual turn has 100 tokens in and 5 out, and so costs $0.15.
PRICES = {"small*": {"input": 1000, "output": 10_000}}


@pytest.fixture
def model():
    with Model(key=KEY) as running:
        yield running


@pytest.fixture
def desk(sqlite_hub):
    for unlinked in desks.at(sqlite_hub, "telegram"):
        yield unlinked.link()


def connect(hub, model, name="llm", preset="openai", prices=PRICES, **budget):
    fields = {"name": name, "preset": preset, "url": model.url, "secret": KEY, "agents": ["triage"]}
    return hub.owner.post("/connections", fields | {"prices": prices, "budget": budget})


def body(**fields):
    return json.dumps({"model": "small", "messages": HELLO, **fields})


def ask(hub, lease, **fields):
    answer = via.call(hub, lease, "POST", CHAT, body(**fields), name="llm")
    counted(hub)
    return answer


def counted(hub):
    until(lambda: all(row.state != "sending" for row in via.rows(hub)))


def items(hub):
    return [(item["kind"], item["subject"], item["reason"]) for item in hub.owner.items("/attention")]


def raise_to(hub, **budget):
    hub.owner.patch("/connections/llm", {"budget": budget})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:deprecated")
def test_the_official_sdks_are_counted_and_are_refused_at_once(sqlite_hub, model):
    import anthropic
    import openai

    hub, model.script = sqlite_hub, Turn("One two.", cached_tokens=40, gzip=True)
    connect(hub, model, calls_per_task=7), connect(hub, model, "claude", "anthropic", tokens_per_task=210)
    lease, asked = hub.take(), {"model": "small", "messages": HELLO}
    with openai.OpenAI(base_url=f"{hub.url}/v1/via/llm/v1", api_key=lease.token) as gpt:
        chunks = gpt.chat.completions.create(**asked, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "One two."
        *_, last = gpt.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
        assert (last.choices, last.usage.total_tokens) == ([], 105)
        assert gpt.chat.completions.create(**asked).choices[0].message.content == "One two."
        assert [each.choices[0].text for each in gpt.completions.create(model="small", prompt="Hi", stream=True)]
        with gpt.responses.stream(model="small", input="Hi") as stream:
            assert stream.get_final_response().output_text == "One two."
        assert gpt.responses.create(model="small", input="Hi").output_text == "One two."
        assert gpt.embeddings.create(model="small-embedder", input="Hi").data
        with pytest.raises(openai.RateLimitError, match="`calls_per_task` of 7") as refused:
            gpt.chat.completions.create(**asked)
        assert refused.value.code == "over_budget"
    with anthropic.Anthropic(base_url=f"{hub.url}/v1/via/claude", api_key=lease.token) as claude:
        with claude.messages.stream(**asked, max_tokens=1024) as stream:
            assert stream.get_final_text() == "One two."
        assert claude.messages.create(**asked, max_tokens=1024).content[-1].text == "One two."
        with pytest.raises(anthropic.RateLimitError, match="`tokens_per_task` of 210"):
            claude.messages.create(**asked, max_tokens=1024)

    usage = {"calls": 9, "model": "small", "input_tokens": 900, "output_tokens": 40, "cost": 1.3, "estimated": False}
    assert hub.task(lease.id)["usage"] == usage
    assert [row.state for row in via.rows(hub)].count("denied") == 2  # Neither SDK tried again.


@pytest.mark.slow
def test_usage_is_counted_once_and_shows_everywhere(hub, model):
    connect(hub, model)
    lease, bare = hub.take(), hub.take_job()
    for calls, reported in ((2, 9.0), (0, 0.5)):
        run = hub.agent.post(f"{lease.path}/manifests", {"lease": lease.claim["lease"]})
        for _ in range(calls):
            ask(hub, lease, stream=True)
        end = {"outcome": "succeeded", "model": "other", "input_tokens": 7, "cost": reported}
        hub.agent.post(f"/manifests/{run['id']}/finish", end)
    model.script = [Turn("word" * 10, think=None, reports_usage=False, model="small-2"), 500]
    assert [ask(hub, bare).status for _ in range(2)] == [200, 500]

    figures = ("model", "input_tokens", "output_tokens", "cost")
    runs = [[run[name] for name in figures] for run in hub.owner.items(f"{lease.path}/manifests")]
    assert runs == [["small", 200, 10, 0.3], ["other", 7, None, 0.5]]
    used = {task["id"]: list(task["usage"].values()) for task in hub.owner.items("/tasks")}
    assert used == {lease.id: [2, "other", 207, 10, 0.8, False], bare.id: [2, "small-2", 17, 10, 0.117, True]}
    outcomes = hub.owner.get("/outcomes")
    assert [outcomes["total"][name] for name in figures[1:]] == [224, 20, 0.917]
    models = [["small", 2, 0, 200, 10, 0.3], ["small-2", 1, 1, 17, 10, 0.117]]
    assert [list(each.values()) for each in outcomes["models"]] == models
    assert [each["name"] for each in hub.owner.get("/outcomes", channel="support")["models"]] == ["small"]
    assert hub.owner.get("/connections/llm")["cost_today"] == 0.417

    named, totals = scrape(hub, hub.owner), scrape(hub)
    assert (named["calls_total{connection=llm}"], named["model_tokens_total{connection=llm,type=input}"]) == (4, 217)
    assert totals["model_cost_dollars_total"] == totals["model_cost_today_dollars"] == 0.417
    shell = Shell(hub.url, hub.owner.token)
    assert "small-2, 2 calls, 17 tokens in, 10 out (estimated), $0.12" in shell("task", "show", bare.id)
    assert shell("outcomes").splitlines()[-2].split() == ["small", "2", "0", "200", "10", "$0.30"]
    with closing(Console(hub, hub.owner.token)) as console:
        assert "17 tokens in, 10 out, $0.12, in 2 calls (partly estimated)" in console.page(f"/tasks/{bare.id}")
        assert "1 (1 estimated)" in console.page("/outcomes")


def test_a_task_over_its_budget_fails_at_once_and_a_retry_starts_afresh(hub, model):
    connect(hub, model, tokens_per_task=200)
    lease, other = hub.take(), hub.take_job()
    assert [ask(hub, lease).status for _ in range(4)] == [200, 200, 429, 429]
    refusal = ask(hub, lease)
    assert (refusal.refusal, refusal.headers["retry-after"]) == ((429, "over_budget"), None)
    assert (len(model.requests), ask(hub, other).status) == (2, 200)
    assert items(hub) == [("over_budget", lease.id, "tokens_per_task")]

    raise_to(hub, tokens_per_task=300)
    assert items(hub) == []
    assert [ask(hub, lease).status for _ in range(2)] == [200, 429]
    hub.owner.post(f"/attention/{hub.owner.items('/attention')[0]['id']}/dismiss")
    hub.after(1)
    lease.do("fail", error="429")
    raise_to(hub, tokens_per_task=400)
    assert hub.standing(lease.id) == ("failed", "over_budget")
    (item,) = hub.owner.items("/attention")
    assert (item["kind"], item["command"]) == ("over_budget", f"letterlock task retry {lease.id}")
    assert "a connection's budget is used up" in " ".join(hub.owner.get(f"/why/{lease.id}")["explanation"])
    assert len(hub.owner.items("/events", type="task.over_budget")) == 2
    with closing(Console(hub, hub.owner.token)) as console:
        assert "It has failed. Retry it" in console.page("/")

    hub.owner.post(f"{lease.path}/retry")
    assert items(hub) == []
    again = hub.agent.claim()
    assert [ask(hub, again).status for _ in range(5)] == [200] * 4 + [429]
    assert hub.task(lease.id)["usage"]["calls"] == 7
    again.do("release", back_off=True)
    assert hub.standing(lease.id) == ("failed", "over_budget")


def test_tasks_wait_for_the_next_day_or_a_higher_limit_and_erasure_gives_nothing_back(hub, model):
    hub.owner.patch("/workspaces/default", {"timezone": "Asia/Kathmandu"})
    hub.clock.advance(86_400 - (hub.clock() + 5.75 * 3600) % 86_400 + 3600)
    assert f"{datetime.fromtimestamp(hub.clock(), ZoneInfo('Asia/Kathmandu')):%H:%M}" == "01:00"
    llm = connect(hub, model, cost_per_day=0.3)["id"]
    spender, customer, once = hub.take(), hub.take(), hub.take_job(retry=[])
    ask(hub, spender)
    model.script = Turn("Hi", pause=(pause := threading.Event()))
    under_way = via.begin(hub, spender, "POST", CHAT, body(max_tokens=14), name="llm")
    until(lambda: len(model.requests) == 2)
    hub.erase(conversation=spender.conversation)
    until(lambda: hub.owner.get("/connections/llm")["cost_today"] > 0.3)
    pause.set(), under_way.close()

    refusal = ask(hub, customer)
    assert (refusal.refusal, refusal.headers["retry-after"]) == ((429, "over_budget"), str(23 * 3600))
    assert ask(hub, once).status == 429
    customer.do("fail", error="429"), once.do("fail", error="429")
    assert (hub.standing(customer.id), hub.standing(once.id)) == (("ready", "over_budget"), ("failed", "error"))
    assert "It is not offered before" in " ".join(hub.owner.get(f"/why/{customer.id}")["explanation"])
    hub.after(3600)
    assert hub.agent.request("POST", "/tasks/claim", {}).status_code == 204
    assert sorted(items(hub)) == [("over_budget", llm, "cost_per_day"), ("task_failed", once.id, "error")]
    assert len(hub.owner.items("/events", type="connection.over_budget")) == 1
    with closing(Console(hub, hub.owner.token)) as console:
        assert 'href="/connections/llm"' in console.page("/")
        assert "Today it has cost $0.31" in console.page("/connections/llm")

    raise_to(hub, cost_per_day=0.4)
    again = hub.agent.claim()
    assert (again.id, len(items(hub))) == (customer.id, 1)
    assert [ask(hub, again).status for _ in range(2)] == [200, 429]
    again.do("release", back_off=True)
    hub.after(22 * 3600)
    assert len(items(hub)) == 1
    assert ask(hub, hub.agent.claim()).status == 200
    assert hub.owner.items("/events", type="task.attempt_failed") == []


def test_calls_at_once_wait_their_turn_and_hanging_up_saves_nothing(hub, model, monkeypatch):
    connect(hub, model, tokens_per_task=200)
    lease, model.script = hub.take_job(), Turn("Hi", pause=(pause := threading.Event()))
    with ThreadPoolExecutor(6) as pool:
        asking = [pool.submit(via.call, hub, lease, "POST", CHAT, body(), name="llm") for _ in range(6)]
        until(lambda: model.requests and hub.services.traffic._taken[lease.id] == 6)
        with monkeypatch.context() as impatient:
            impatient.setattr(turns, "LONGEST_WAIT_SECONDS", 0)
            early = via.call(hub, lease, "POST", CHAT, body(), name="llm")
        assert (early.status, early.headers["x-should-retry"], items(hub)) == (429, "true", [])
        pause.set()
    assert sorted(each.result().status for each in asking) == [200] * 2 + [429] * 4

    raise_to(hub, cost_per_day=0.7)
    leases, model.script = [hub.take_job() for _ in range(6)], Turn("Hi")
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda each: via.call(hub, each, "POST", CHAT, body(), name="llm").status, leases)
    assert sorted(answers) == [200] * 3 + [429] * 3

    raise_to(hub, tokens_per_task=200)
    lease, model.script = hub.take_job(), Turn("One two.", pause=threading.Event(), pause_after=4)
    line = via.begin(hub, lease, "POST", CHAT, body(stream=True), name="llm")
    with line.getresponse() as response:
        assert any(b"stop" in each for each in response)
    line.close()
    assert (via.settled(hub).output_tokens, via.settled(hub).estimated, ask(hub, lease).status) == (1000, True, 429)


def test_a_service_that_knows_no_stream_options_gets_the_request_as_it_was(sqlite_hub):
    def strict(handler):
        if unknown := handler.received.json.keys() - {"model", "messages", "stream"}:
            return handler.answer({"detail": f"Not permitted: {min(unknown)}"}, 422)
        return handler.stream([events])

    hub, events = sqlite_hub, b'data: {"choices": [{"delta": {"content": "12345678"}}]}\n\ndata: [DONE]\n\n'
    with Service() as service:
        service.script, lease = strict, hub.take_job()
        connect(hub, service)
        assert ask(hub, lease, stream=True).body == events
        assert (service.last.body.decode(), via.settled(hub).output_tokens) == (body(stream=True), 2)
        assert ask(hub, lease, stream=True, colour="red").json == {"detail": "Not permitted: colour"}
        assert len(service.requests) == 3


def test_a_held_call_counts_when_it_is_made_and_a_lost_one_counts_its_estimate(hub, model):
    connect(hub, model, tokens_per_task=100)
    hub.owner.patch("/connections/llm", {"rules": [{"then": "hold"}]})
    lease = hub.take_job()
    held = [via.call(hub, lease, "POST", CHAT, body(max_tokens=most), name="llm").json["id"] for most in (50, 60)]
    assert hub.task(lease.id)["usage"] is None
    hub.owner.post(f"/calls/{held[0]}/approve", {"digest": hub.owner.get(f"/calls/{held[0]}")["digest"]})
    hub.owner.post(f"/calls/{held[1]}/reject", {})
    hub.deliver()
    assert [hub.owner.get(f"/calls/{each}")["cost"] for each in held] == [0.15, None]
    assert [ask(hub, lease, max_tokens=most).status for most in (50, 70)] == [200, 429]
    assert list(hub.task(lease.id)["usage"].values()) == [1, "small", 100, 5, 0.15, False]

    hub.owner.patch("/connections/llm", {"rules": []})
    lease, model.script = hub.take_job(), Turn("Hi", pause=(pause := threading.Event()))
    line = via.begin(hub, lease, "POST", CHAT, body(max_tokens=50), name="llm")
    until(lambda: len(model.requests) == 2)
    hub.after(61)  # As though its node had died.
    pause.set(), line.close()
    hub.run(hub.services.traffic.results.flush())
    assert list(hub.task(lease.id)["usage"].values()) == [1, "small", 22, 50, 0.522, True]


def test_a_person_is_told_once_of_each_limit_and_of_a_missing_price(desk, model):
    def told():
        return [post.text.splitlines()[0] for post in desk.told(30)[1:]]

    hub = desk.hub
    connect(hub, model, prices={}, calls_per_task=2, cost_per_day=0.1)
    lease = hub.take(lease=3600)
    assert [ask(hub, lease).status for _ in range(4)] == [200, 200, 429, 429]
    assert told() == ["A model has no price.", "A budget is used up."]
    assert "llm's `calls_per_task`" in desk.told()[-1].text
    lease.do("fail", error="429")
    assert len(told()) == 2

    hub.owner.patch("/connections/llm", {"prices": PRICES})
    hub.owner.post(f"{lease.path}/retry")
    assert told() == ["The model has a price now, or needs none.", "The task may go on."]
    for _ in range(2):
        lease = hub.agent.claim()
        assert [ask(hub, lease).status for _ in range(3)] == [200, 429, 429]
        lease.do("fail", error="429")
        assert told()[-1] == "A budget is used up."
        hub.after(86_400)
        hub.owner.post(f"{lease.path}/cancel"), hub.owner.post(f"{lease.path}/retry")
    assert len(told()) == 4


def test_each_call_has_a_span(sqlite_hub, model, monkeypatch):
    hub, model.script = sqlite_hub, Turn("Hi", model="small-1", cached_tokens=40, reasoning_tokens=3)
    connect(hub, model, calls_per_task=1)
    with Collector() as collector:
        for name, value in collector.variables.items():
            monkeypatch.setenv(name, value)
        with tracing.exporting(hub.store, "nod_test"):
            lease = hub.take_job()
            ask(hub, lease), ask(hub, lease), lease.do("complete")
            (attempt,), (made,), (refused,) = map(collector.named, ("process task", "chat small", "POST llm"))

    assert (made.parent, made.error, refused.parent, refused.error) == (attempt.id, "", attempt.id, "over_budget")
    assert {name.removeprefix("gen_ai."): value for name, value in made.attributes.items() if "gen_ai" in name} == {
        "operation.name": "chat",
        "provider.name": "openai",
        "agent.name": "triage",
        "request.model": "small",
        "response.model": "small-1",
        "usage.input_tokens": 100,
        "usage.output_tokens": 5,
        "usage.cache_read.input_tokens": 40,
        "usage.reasoning.output_tokens": 3,
    }
    assert (made.attributes["letterlock.cost"], "messaging.system" in made.attributes) == (0.15, False)


def test_a_call_whose_agent_hangs_up_while_it_waits_its_turn_is_neither_made_nor_counted(
    sqlite_hub, model, monkeypatch
):
    monkeypatch.setattr(turns, "LOOK_AGAIN_SECONDS", 0.02)
    hub, model.script = sqlite_hub, Turn("Hello.", pause=(go_on := threading.Event()))
    connect(hub, model, tokens_per_task=1000)
    lease, taken = hub.take_job(), hub.services.traffic._taken
    with closing(via.begin(hub, lease, "POST", CHAT, body(), name="llm")) as first:
        until(lambda: model.requests)
        with closing(via.begin(hub, lease, "POST", CHAT, body(), name="llm")):
            until(lambda: taken["calls"] == 2)
        go_on.set()
        assert first.getresponse().read()
    until(lambda: not taken["calls"])
    counted(hub)

    assert [row.state for row in via.rows(hub)] == ["sent"]
    assert ask(hub, lease).status == 200
