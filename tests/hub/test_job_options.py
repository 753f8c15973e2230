"""A job's time, priority, expiry and retries, and a claim's titles."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import pytest

from letterlock.testing.waiting import until
from letterlock_client import Client
from letterlock_client import models as wire
from letterlock_hub.attention import STUCK_SECONDS
from letterlock_hub.tasks import offers
from letterlock_ops.telemetry import readings
from letterlock_service import claims
from tests.support.mail import mail

DAY = 86_400


def claimed(api, **wanted):
    return [each["task"]["id"] for each in api.post("/tasks/claim-batch", {"limit": 100, **wanted})["items"]]


def why(hub, task_id):
    return str(hub.owner.get(f"/why/{task_id}"))


def test_a_job_for_later_is_not_stalled_and_keeps_its_time_when_a_dependency_lets_it_go(hub):
    first = hub.take_job()
    later = hub.job(delay=DAY, depends_on=[first.id])
    first.do("complete")
    hub.after(DAY - 1)
    assert (claimed(hub.agent), hub.attention()) == ([], [])
    assert hub.run(hub.store.read(readings.read, None, None)).task_waits == {"triage": 0}
    assert "It is not offered before" in why(hub, later)
    hub.after(1)
    assert (hub.attention(), claimed(hub.agent)) == ([], [later])


def test_a_time_without_an_offset_needs_the_workspaces_zone(hub):
    def run_at(text):
        return datetime.fromisoformat(hub.task(hub.job(run_at=text))["run_at"])

    for field, body in [
        ("run_at", {"run_at": "2040-07-01T09:00"}),
        ("run_at", {"run_at": 2040}),
        ("delay", {"run_at": "2040-07-01T09:00Z", "delay": 5}),
        ("delay", {"delay": -1}),
        ("priority", {"priority": 2**63}),
        ("expires_in", {"expires_in": 0}),
        ("lock", {"lock": ""}),
    ]:
        problem = hub.agent.refused("POST", "/tasks", body)
        assert (problem["status"], problem["errors"][0]["field"]) == (422, field)
    hub.owner.patch("/workspaces/default", {"timezone": "UTC"})
    assert run_at("2040-07-01T09:00") == datetime.fromisoformat("2040-07-01T09:00Z")
    hub.owner.patch("/workspaces/default", {"timezone": "Europe/Berlin"})
    assert run_at("2040-07-01T09:00") == datetime.fromisoformat("2040-07-01T07:00Z")
    with Client(hub.url, hub.agent.token) as client:
        made = client.create_task("x", run_at=datetime.fromisoformat("2040-01-05T09:00"), priority=2, retry=[])
    assert (made.run_at, made.priority, made.retry) == (datetime.fromisoformat("2040-01-05T08:00Z"), 2, [])
    waiting = hub.job()
    hub.after(1)
    overdue = hub.job(run_at="2001-01-01T00:00Z")
    assert claimed(hub.agent) == [waiting, overdue]


@pytest.mark.parametrize("priority", [0, 5])
def test_by_default_a_backlog_of_jobs_starves_no_customer(hub, priority):
    hub.agent.post("/tasks/batch", {"tasks": [{"priority": priority}] * 40})
    hub.after(1)
    hub.receive(mail("Help"))
    hub.after(offers.BACKLOG_SECONDS + 1)
    assert ["Help"] in [hub.agent.claim().texts for _ in range(offers.CLAIMS_IN_A_TURN)]
    hub.receive(mail("And me"))
    hub.after(offers.BACKLOG_SECONDS + 1)
    batch = hub.agent.post("/tasks/claim-batch", {"limit": 8})["items"]
    assert sorted(len(each["messages"]) for each in batch) == [0] * 7 + [1]


def test_an_agents_priority_ranks_its_conversations_among_its_jobs(hub):
    hub.receive()
    hub.owner.patch("/agents/triage", {"priority": 3})
    hub.receive()
    below, above = hub.job(priority=2), [hub.job(priority=4) for _ in range(5)]
    hub.after(offers.BACKLOG_SECONDS + 1)
    leases = [hub.agent.claim() for _ in range(8)]
    assert [lease.task["priority"] if lease.conversation else lease.id for lease in leases] == [*above, 3, 3, below]
    assert leases[5].refused("POST", "/tasks", {"priority": 4})["status"] == 403
    hub.owner.patch("/agents/triage", {"priority": -2})
    assert leases[5].post("/tasks", {})["priority"] == -2


def test_an_expired_job_is_never_claimed_and_those_that_need_it_are_told(hub):
    waiter = hub.take_job()
    started = hub.take_job(expires_in=5)
    late = waiter.post("/tasks", {"delay": 10, "expires_in": 5, "title": "late"})["id"]
    dependent = hub.job(depends_on=[late])
    waiter.do("wait", tasks=[late])
    started.do("release", delay=14)
    hub.clock.advance(15)
    assert (claimed(hub.agent, titles=["late"]), claimed(hub.agent)) == ([], [started.id])
    hub.sweep()
    assert [hub.standing(each) for each in (late, dependent, waiter.id)] == [
        ("failed", "expired"),
        ("failed", "dependency_failed"),
        ("ready", "woken_by_tasks"),
    ]
    assert ("task_failed", late) in hub.attention()
    assert "did not start in time" in why(hub, late)
    hub.owner.post(f"/tasks/{late}/retry")
    assert claimed(hub.agent, titles=["late"]) == [late]


def test_a_job_that_an_earlier_claim_started_does_not_expire_when_handed_back_unstarted(hub):
    job = hub.take_job(expires_in=5)
    job.do("release")
    hub.after(1)
    hub.agent.claim().do("release", unstarted=True)
    hub.after(10)
    assert claimed(hub.agent) == [job.id]


def test_a_claim_says_whether_a_failure_would_be_final(hub):
    hub.owner.patch("/agents/triage", {"retry": [0]})
    hub.job()
    for is_last, state in [(False, "ready"), (True, "failed")]:
        claim = hub.agent.post("/tasks/claim")
        holder, path = hub.api(claim["token"]), f"/tasks/{claim['task']['id']}"
        assert (claim["is_last_attempt"], holder.get(f"{path}/claim")["is_last_attempt"]) == (is_last, is_last)
        assert holder.post(f"{path}/fail", {"error": "No."})["state"] == state


def test_a_name_of_the_wrong_length_is_refused_in_plain_words(hub):
    def refusal(path, **body):
        headers = {"Authorization": f"Bearer {hub.agent.token}"}
        return httpx.post(f"{hub.url}/v1{path}", json=body, headers=headers).json()["detail"]

    assert refusal("/tasks", lock="") == "lock: must not be empty"
    assert refusal("/tasks", lock="x" * 201) == "lock: must have at most 200 characters"
    assert refusal("/tasks/claim", titles=[]) == "titles: must not be empty"


def test_a_jobs_own_retries_come_before_its_agents(hub):
    hub.owner.patch("/agents/triage", {"retry": [1, 1, 1]})
    assert hub.take_job(retry=[]).do("fail", error="No.")["state"] == "failed"
    hub.take_job(retry=[100]).do("fail", error="No.")
    hub.after(50)
    assert hub.agent.claim() is None
    hub.after(100)
    assert hub.agent.claim().do("fail", error="No.")["state"] == "failed"


def test_a_title_stands_for_jobs_and_their_undos_and_never_for_a_subject(hub):
    undos = []
    for lease in (hub.take(mail(subject="charge")), hub.take_job(title="charge")):
        lease.begin("pay", undo="refund")
        undos.append(lease)
    _, of_job = [lease.do("fail", error="No.", retry=False)["undo"] for lease in undos]
    hub.receive(mail(subject="charge"))
    hub.job(title="Undo: charge")
    hub.job(title="".join(map(chr, range(0x20000, 0x20000 + 900))))
    hub.after(10)
    job = hub.job(title="charge")
    assert claimed(hub.agent, titles=["charge", "charge"]) == [of_job, job]
    assert len(claimed(hub.agent)) == 4


def test_each_waiter_is_woken_for_its_own_title_and_none_spins(hub, monkeypatch):
    monkeypatch.setattr(claims, "SAFETY_NET_SECONDS", 600)
    hub.job(title="other")
    hub.job(title="a", expires_in=1)
    hub.clock.advance(2)
    caller = hub.run(hub.services.call_as(hub.agent.token)).caller
    assert hub.run(hub.store.read(offers.seconds_until_due, caller, wire.ClaimRequest(titles=["a"]))) > DAY
    with ThreadPoolExecutor(4) as pool:
        polls = []
        for title in "abbc":
            polls.append(pool.submit(hub.agent.claim, wait=40, titles=[title]))
            until(lambda: sum(map(len, hub.store.wakeups._lines.values())) == len(polls))
        assert hub.job(title="c") == polls[3].result(20).id
        made = hub.agent.post("/tasks/batch", {"tasks": [{"title": title} for title in "bba"]})["items"]
        assert {each["id"] for each in made} == {poll.result(20).id for poll in polls[:3]}


def test_a_lock_is_held_through_retries_waits_and_escalation_and_across_agents(hub):
    other = hub.add_agent("other")
    first = hub.take_job(lock="a")
    second = other.post("/tasks", {"lock": "a", "priority": 9})["id"]
    assert f"{first.id} holds" in why(hub, second)
    for verb, body in (("fail", {"error": "No."}), ("wait", {"timeout": 1}), ("escalate", {"reason": "Help."})):
        first.do(verb, **body)
        hub.after(5)
        if verb == "escalate":
            assert other.claim() is None
            hub.owner.post(f"{first.path}/retry")
        assert other.claim() is None
        first = hub.agent.claim()
    first.begin("pay", undo="refund")
    undo = first.do("fail", error="No.", retry=False)["undo"]
    assert other.claim() is None
    assert hub.agent.claim().do("complete")["id"] == undo
    assert other.claim().id == second


def test_a_deadlock_through_a_lock_is_refused(hub):
    first, second, third = (hub.job(lock="a") for _ in range(3))
    mine, theirs = hub.job(lock="b"), hub.job(lock="b")
    hub.agent.call("PUT", f"/tasks/{first}/dependencies/{theirs}")
    for job, needed in ((first, third), (second, third), (mine, second)):
        problem = hub.agent.refused("PUT", f"/tasks/{job}/dependencies/{needed}")
        assert (problem["code"], "`lock`" in problem["detail"]) == ("dependency_cycle", True)
    hub.after(STUCK_SECONDS + 1)
    assert ("task_stalled", first) in hub.attention()
    lease = hub.agent.claim()
    assert lease.cannot("wait", tasks=[lease.post("/tasks", {"lock": "b"})["id"]]) == "dependency_cycle"


def test_a_holder_gives_way_to_the_retried_job_that_it_depends_on(hub):
    first = hub.take_job(lock="a")
    second = hub.job(lock="a", depends_on=[first.id])
    first.do("complete")
    running = hub.agent.claim()
    assert hub.owner.post(f"{first.path}/retry")["reason"] == "lock"
    running.do("release")
    assert hub.agent.claim().do("complete")["id"] == first.id
    assert claimed(hub.agent) == [second]


def test_a_task_token_blocks_no_lock_but_its_own(hub):
    stranger, customer = hub.take(), hub.take()
    blocking = stranger.post("/tasks", {"lock": "billing", "delay": 365 * DAY})
    behind = stranger.post("/tasks", {"lock": "billing"})
    free = [customer.post("/tasks", {"lock": "billing"})["id"], hub.job(lock="billing")]
    assert (blocking["lock_scope"], behind["reason"]) == (stranger.conversation, "lock")
    assert claimed(hub.agent) == free
    assert hub.take_job(lock="b").refused("POST", "/tasks", {"lock": "b", "delay": 5})["status"] == 403


def test_erasing_a_holder_hands_its_lock_on(hub):
    first, second = hub.job(lock="a"), hub.job(lock="a")
    hub.erase(job=first)
    assert claimed(hub.agent) == [second]
