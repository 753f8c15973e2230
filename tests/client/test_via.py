"""`work.via` and `work.sdk_options`, and what a worker does when a call is held or over budget."""

import pytest

from letterlock_client import ApiError, Client, Refusal
from tests.connections.test_held import approve
from tests.connections.test_held_endings import RECEIVE_PACK, push
from tests.support.model import Model, Turn
from tests.support.service import SECRET, Service


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def service():
    with Service() as service:
        yield service


def test_a_held_call_makes_the_task_wait_and_its_repeat_gets_the_answer(hub, service, once, either):
    service.connect(hub.owner)
    service.answer({"refund": 7})
    hub.job()
    clients = []

    @either
    def refund(work):
        clients.append(shop := work.via("shop"))
        assert work.via("shop") is shop
        yield shop.get("/orders/1042")
        answer = yield shop.post("/refunds", json={"order": 1042})
        return answer.raise_for_status().json()

    task = once(refund)
    (call,) = hub.owner.items("/calls", state="held")
    assert (task["state"], task["waits_for"]["call"]) == ("waiting", call["id"])

    hub.owner.post(f"/calls/{call['id']}/approve", {"digest": call["digest"]})
    hub.deliver()
    task = once(refund)
    assert (task["state"], task["result"], task["attempt"]) == ("done", {"refund": 7}, 1)
    assert [each.method for each in service.requests] == ["GET", "POST", "GET"]
    assert service.last.headers["authorization"] == f"Bearer {SECRET}"
    assert [each.is_closed for each in clients] == [True, True]


@pytest.mark.slow
def test_an_sdks_exception_for_the_days_budget_puts_the_task_off(hub, once):
    import openai

    def ask(work):
        with openai.OpenAI(**work.sdk_options("gpt")) as model:
            return model.chat.completions.create(model="scripted", messages=[]).choices[0].message.content

    with Model(Turn("Hello.", cost=2), key=SECRET) as model:
        terms = {"preset": "openai", "url": f"{model.url}/v1", "secret": SECRET, "agents": ["triage"]}
        hub.owner.post("/connections", {"name": "gpt", "budget": {"cost_per_day": 1}, **terms})
        _, second = hub.job(), hub.job()
        assert once(ask)["result"] == "Hello."
        once(ask)

    assert hub.standing(second) == ("ready", "over_budget")
    assert (hub.agent.claim(), len(model.requests)) == (None, 1)


def test_the_token_goes_nowhere_but_to_the_connection(hub, service):
    service.connect(hub.owner, url=f"{service.url}/api")
    hub.job()
    with Client(hub.url, hub.agent.token) as agent, Service() as other:
        work = agent.claim()
        shop = work.via("shop")
        beside = (f"{service.url}/apiary", f"{hub.url}/v1/via/shopping", "../../me")
        for url in (f"{other.url}/api", *beside):
            with pytest.raises(ApiError, match="outside the connection shop"):
                shop.get(url)
        service.answer(status=302, headers={"Location": other.url})
        assert shop.get("/moved").status_code == 302
        with pytest.raises(ApiError, match="outside the connection shop"):
            shop.get("/moved", follow_redirects=True)
        assert other.requests == []

        service.answer({"code": "approval_required", "detail": "", "id": "cal_1"}, status=409)
        with shop as same:
            assert Refusal.of(same.get(f"{service.url}/api/orders?page=2")) is None
        assert (service.last.path, service.last.headers["authorization"]) == ("/api/orders?page=2", f"Bearer {SECRET}")
        with work.via("nothing").stream("GET", "/") as answer:
            assert Refusal.of(answer).code == "not_found"
        work.complete()


def test_a_handler_waits_for_a_call_by_name(hub, service, once):
    service.connect(hub.owner)
    hub.job()

    def refund(work):
        call = work.step("ask", lambda _: Refusal.of(work.via("shop").post("/refunds")).call)
        return work.wait("approval", call=call).call.status

    approve(hub, once(refund)["waits_for"]["call"]), hub.deliver()
    assert (once(refund)["result"], len(service.requests)) == (200, 1)


def test_a_handler_that_returns_with_a_push_held_waits_and_must_then_push(hub, service, once):
    service.connect(hub.owner)
    hub.job()
    body = push()["content"]

    def release(work):
        return work.via("shop").post(RECEIVE_PACK, content=body).status_code

    approve(hub, once(release)["waits_for"]["call"])
    assert "push the same commits again" in once(lambda work: None)["detail"]
    hub.after(10)
    assert (once(release)["result"], service.last.body) == (200, body)
