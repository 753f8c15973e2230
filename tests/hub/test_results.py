"""Learn how a task ended without polling: by waiting for it, or from the agent's own events."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from letterlock_hub.tasks.table import newer_topic
from letterlock_service import results
from tests.letterlock.test_stream import events, stream
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _only_notifications(monkeypatch):
    monkeypatch.setattr(results, "SAFETY_NET_SECONDS", 60)


def heard(hub, api, task_id, change):
    """What a call that is already waiting answers after the change."""
    scope = newer_topic(hub.task(task_id)["conversation"] or task_id)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.request, "GET", f"/tasks/{task_id}?wait=20", timeout=10)
        until(lambda: scope in hub.store.wakeups._waiters)
        change()
        answer = waiting.result().json()
    return answer.get("code") or answer["state"]


def test_a_wait_ends_with_its_task_however_that_ends(hub):
    def fail_once_and_complete():
        job.do("fail", error="Once.")
        hub.after(2)
        hub.agent.claim().do("complete")

    job = hub.take_job()
    assert heard(hub, hub.agent, job.id, fail_once_and_complete) == "done"
    assert hub.agent.get(job.path, wait=300)["state"] == "done"
    mailed = hub.take()
    assert heard(hub, hub.owner, mailed.id, lambda: mailed.do("complete", no_reply="Spam.")) == "done"
    first = hub.job()
    assert hub.agent.get(f"/tasks/{first}", wait=0.01)["state"] == "ready"
    assert (
        heard(hub, hub.agent, hub.job(depends_on=[first]), lambda: hub.owner.post(f"/tasks/{first}/cancel")) == "failed"
    )
    assert hub.agent.refused("GET", f"/tasks/{first}?wait=301")["errors"][0]["field"] == "wait"


def test_a_wait_ends_with_the_right_to_see_the_task(hub):
    lease = hub.take_job()
    child = lease.post("/tasks", {})["id"]
    assert heard(hub, lease, child, lambda: lease.do("complete")) == "lease_lost"
    viewer = hub.add_operator("eve", "viewer")
    assert heard(hub, viewer, child, lambda: hub.owner.delete("/operators/eve")) == "unauthenticated"
    assert heard(hub, hub.agent, child, lambda: hub.owner.post("/agents/triage/rotate")) == "unauthenticated"
    assert heard(hub, hub.owner, child, lambda: hub.erase(job=child)) == "not_found"


def test_a_wait_ends_when_its_caller_leaves_or_the_hub_stops(sqlite_hub, monkeypatch):
    hub, job = sqlite_hub, sqlite_hub.job()
    with pytest.raises(httpx.ReadTimeout):
        hub.agent.request("GET", f"/tasks/{job}?wait=300", timeout=0.1)
    until(lambda: newer_topic(job) not in hub.store.wakeups._waiters)
    monkeypatch.setattr(hub.services, "stopping", False)  # So that the next test gets the hub back as it was.
    assert heard(hub, hub.agent, job, hub.services.stop_waiting) == "ready"


def test_an_agent_follows_its_own_tasks_and_learns_nothing_else(hub):
    billing, twin = hub.add_agent("billing"), hub.add_agent("triage", hub.add_workspace("acme"))
    ann = hub.add_operator("ann", "reviewer")
    with stream(hub.agent) as frames:
        start = next(frames)["id"]
        twin.post("/tasks", {})
        billing.post("/tasks", {})
        lease = hub.take()
        hub.sweep()
        assert events([next(frames)])[0]["subject"] == lease.id
    ann.post(f"{lease.path}/notes", {"text": "Careful.", "audience": "team"})
    note = lease.do("notes", text="Checked.")
    lease.reply()
    lease.do("complete")
    given = billing.post("/tasks", {})["id"]
    ann.post(f"/tasks/{given}/assign", {"agent": "triage"})

    listed = hub.agent.items("/events")

    assert [(each["type"], each["subject"], each["actor"], each["data"]) for each in listed] == [
        ("task.created", lease.id, "channel", {"state": "ready", "agent": "triage"}),
        ("task.claimed", lease.id, "agent:triage", {"state": "running", "attempt": 1}),
        ("task.noted", lease.id, "agent:triage", {"note": note["id"]}),
        ("task.completed", lease.id, "agent:triage", {"state": "done", "reason": "replied", "attempt": 1}),
        ("task.created", given, "agent", {"state": "ready"}),
        ("task.assigned", given, "operator", {"agent": "triage"}),
    ]
    with stream(hub.agent, after=start, wait=0) as frames:
        assert events(frames) == listed
    assert hub.agent.items("/events", type="action.*") == billing.items("/events", subject=given) == []
    assert lease.refused("GET", "/events")["code"] == "forbidden"
