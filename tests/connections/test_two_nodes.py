"""A budget and a held call are one and the same at every node."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.connections.via import call
from tests.support.model import Model, Turn
from tests.support.nodes import Nodes
from tests.support.service import Service
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.release]

PROMPT = json.dumps({"model": "small", "max_tokens": 200, "messages": [{"role": "user", "content": "Hello"}]})


@pytest.fixture
def pair(_postgres, tmp_path, provider):
    with _postgres().database(migrated=True) as url, Nodes(tmp_path, provider, url) as nodes:
        yield nodes.serve(), nodes.serve()


def job(hub):
    hub.owner.post("/tasks", {"agent": "triage"})
    return hub.agent.claim(lease=300)


def at_once(pair, leases, *asked, **options):
    """Twelve calls, spread over the nodes and the leases."""
    with ThreadPoolExecutor(12) as pool:
        return list(pool.map(lambda n: call(pair[n % 2], leases[n % len(leases)], *asked, **options), range(12)))


def test_calls_at_both_nodes_share_each_budget(pair):
    owner = pair[0].owner
    # A turn has 105 tokens, and costs $0.15.
    for name, budget, tasks, made in (
        ("calls", {"calls_per_task": 5}, 1, 5),
        ("tokens", {"tokens_per_task": 300}, 1, 3),
        ("cost", {"cost_per_day": 0.5}, 3, 4),
    ):
        with Model() as model:
            fields = {"name": name, "preset": "openai", "url": model.url, "agents": ["triage"], "budget": budget}
            owner.post("/connections", fields | {"prices": {"small": {"input": 1000, "output": 10_000}}})
            leases = [job(pair[1]) for _ in range(tasks)]

            answers = at_once(pair, leases, "POST", "/v1/chat/completions", PROMPT, name=name)

            assert sorted(each.status for each in answers) == [200] * made + [429] * (12 - made), name
            assert len(model.requests) == made
            until(lambda name=name, made=made: owner.get(f"/connections/{name}")["cost_today"] > 0.15 * made - 0.01)
    assert [item["kind"] for item in owner.items("/attention")] == ["over_budget"] * 3


def test_a_call_is_held_once_and_made_once_whichever_node_is_asked(pair):
    with Service() as shop:
        shop.connect(pair[0].owner)
        lease = job(pair[0])
        (call_id,) = {each.json["id"] for each in at_once(pair, [lease], "POST", "/orders", b"7")}
        approval = {"digest": pair[1].owner.get(f"/calls/{call_id}")["digest"]}

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda node: node.owner.post(f"/calls/{call_id}/approve", approval), pair))
        answers = at_once(pair, [lease], "POST", "/orders", b"7")

        assert {(each.status, each.headers["letterlock-kept"]) for each in answers} == {(200, "true")}
        assert len(shop.requests) == 1


def test_a_call_ends_when_its_task_is_cancelled_at_the_other_node(pair):
    with Model(Turn("Hello.", pause=(never := threading.Event()))) as model:
        fields = {"name": "shop", "preset": "openai", "url": model.url, "agents": ["triage"]}
        pair[0].owner.post("/connections", fields)
        lease = job(pair[0])
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(call, pair[0], lease, "POST", "/v1/chat/completions", PROMPT)
            until(lambda: model.requests)
            pair[1].owner.post(f"/tasks/{lease.id}/cancel", {})
            try:
                assert answer.result(4).refusal == (409, "lease_lost")  # Before it would look again by itself.
            finally:
                never.set()
