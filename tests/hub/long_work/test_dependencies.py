"""A job waits for the tasks that it depends on, and shares their fate."""

from functools import partial

import pytest

from letterlock_hub.tasks import links
from tests.promises.overlap import overlapping

BLOCKED, FAILED = ("blocked", "dependency"), ("failed", "dependency_failed")


def chain(api, count, **options):
    body = {"tasks": [{"title": str(number)} for number in range(count)]}
    return [task["id"] for task in api.post("/tasks/chain", body, **options)["items"]]


def link(api, task, other):
    return api.request("PUT", f"/tasks/{task}/dependencies/{other}").json()


def test_the_last_parent_promotes_it_and_the_claim_has_their_results(hub):
    first, second = hub.take_job(title="a"), hub.take_job(title="b")
    child = hub.job(depends_on=[first.id, second.id, first.id])
    first.do("complete", result=1)
    assert (hub.standing(child), hub.agent.claim()) == (BLOCKED, None)

    second.do("complete", result={"two": 2})

    shown = hub.agent.claim().claim["dependencies"]
    assert [(each["title"], each["result"]) for each in shown] == [("a", 1), ("b", {"two": 2})]
    assert hub.standing(hub.job(depends_on=[first.id])) == ("ready", None)


def test_parents_that_end_together_promote_it_once(hub):
    parents = [hub.take_job() for _ in range(3)]
    child = hub.job(depends_on=[each.id for each in parents])

    overlapping(hub, *(partial(each.do, "complete") for each in parents))

    hub.sweep()
    assert [event["type"] for event in hub.owner.items("/events", subject=child)] == ["task.created", "task.ready"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_parent_that_ends_as_it_is_depended_on_is_not_missed(hub, order):
    parent = hub.take_job()

    overlapping(hub, *[partial(hub.job, depends_on=[parent.id]), partial(parent.do, "complete")][::order])

    assert hub.agent.claim().task["depends_on"] == [parent.id]


def test_a_chain_is_made_once_and_whole_or_not_at_all(hub):
    made = chain(hub.agent, 3, key="once")
    assert chain(hub.agent, 3, key="once") == made
    assert hub.agent.refused("POST", "/tasks/chain", {"tasks": [{}, {"agent": "nobody"}]})
    lease = hub.agent.claim()
    assert lease.refused("POST", "/tasks/chain", {"tasks": [{}] * 21})["code"] == "limit_reached"

    assert [task["depends_on"] for task in hub.owner.items("/tasks")] == [[], made[:1], made[1:2]]


@pytest.mark.parametrize("how", ["fail", "cancel"])
def test_a_failure_runs_down_the_chain_and_a_retry_brings_it_back(hub, how):
    head, *rest = chain(hub.agent, 3)
    lease = hub.agent.claim()
    lease.do("fail", error="No.", retry=False) if how == "fail" else hub.owner.post(f"{lease.path}/cancel")
    rest.append(hub.job(depends_on=[rest[-1]]))
    assert [hub.standing(each) for each in rest] == [FAILED] * 3
    assert {subject for _, subject in hub.attention()} >= set(rest)
    assert head in hub.owner.refused("POST", f"/tasks/{rest[0]}/retry")["detail"]

    hub.owner.post(f"/tasks/{head}/retry")

    assert ([hub.standing(each) for each in rest], hub.attention()) == ([BLOCKED] * 3, [])
    for expected in (head, *rest):
        assert hub.agent.claim().do("complete")["id"] == expected


def test_a_failure_reaches_the_end_of_a_chain_deeper_than_the_stack(sqlite_hub):
    hub = sqlite_hub
    head = last = hub.job()
    for _ in range(11):
        last = hub.agent.post("/tasks/chain", {"tasks": [{"depends_on": [last]}] + [{}] * 99})["items"][-1]["id"]

    hub.owner.post(f"/tasks/{head}/cancel")

    assert hub.standing(last) == FAILED


def test_linking_and_unlinking_later(hub):
    running, failed = hub.take_job(), hub.take_job()
    failed.do("fail", error="No.", retry=False)
    job, after = chain(hub.agent, 2)

    assert link(hub.agent, job, running.id) == link(hub.agent, job, running.id)
    assert hub.standing(job) == BLOCKED
    link(hub.agent, job, failed.id)
    assert [hub.standing(job), hub.standing(after)] == [FAILED] * 2
    hub.agent.delete(f"/tasks/{job}/dependencies/{failed.id}")
    assert [hub.standing(job), hub.standing(after)] == [BLOCKED] * 2
    assert hub.agent.delete(f"/tasks/{job}/dependencies/{running.id}")["state"] == "ready"
    assert link(hub.agent, running.id, job)["code"] == "wrong_state"


def test_a_job_may_follow_a_conversations_task_however_that_ends(hub):
    hub.receive()
    (task,) = hub.owner.items("/tasks")
    job = hub.job(depends_on=[task["id"]])
    assert link(hub.owner, task["id"], job)["code"] == "wrong_state"

    hub.owner.post("/outbox", {"conversation": task["conversation"], "text": "Done by hand."}, key="mine")

    assert hub.standing(job) == ("ready", None)


def test_a_cycle_is_refused_and_spelled_out(hub, monkeypatch):
    a, b, c = chain(hub.agent, 3)
    problem = link(hub.owner, a, c)
    assert (problem["code"], f"{a} -> {c} -> {b} -> {a}." in problem["detail"]) == ("dependency_cycle", True)
    assert f"{a} -> {a}." in link(hub.owner, a, a)["detail"]
    lease = hub.agent.claim()
    later = lease.post("/tasks", {"depends_on": [a]})["id"]
    assert f"{a} -> {later} -> {a}." in lease.refused("POST", f"{lease.path}/wait", {"tasks": [later]})["detail"]
    assert lease.cannot("wait", tasks=[a]) == "dependency_cycle"
    monkeypatch.setattr(links, "MOST_SEARCHED", 1)
    assert link(hub.owner, b, hub.job(depends_on=[later]))["code"] == "limit_reached"


def test_two_links_that_close_a_cycle_together_are_not_both_made(hub):
    (a, b), (c, d) = chain(hub.agent, 2), chain(hub.agent, 2)

    answers = overlapping(hub, partial(link, hub.owner, a, d), partial(link, hub.owner, c, b))

    assert sorted(each.get("code", "linked") for each in answers) == ["dependency_cycle", "linked"]


def test_only_tasks_that_a_token_may_see_or_made_can_be_depended_on(hub):
    stranger, other = hub.add_workspace("acme"), hub.add_agent("other")
    hub.add_agent("triage", stranger)
    foreign, others = stranger.post("/tasks", {"agent": "triage"})["id"], other.post("/tasks", {})["id"]
    lease = hub.take_job()

    for api, hidden in [(hub.owner, foreign), (hub.agent, foreign), (hub.agent, others), (lease, hub.job())]:
        assert api.refused("POST", "/tasks", {"agent": "triage", "depends_on": [hidden]})["code"] == "not_found"
    assert hub.standing(hub.job(depends_on=[hub.job(agent="other")])) == BLOCKED


def test_retrying_a_done_job_blocks_what_has_not_started_and_no_claim_gets_a_null_result(hub):
    first = hub.take_job()
    first.do("complete", result="old")
    done, running, waiting = (hub.take_job(depends_on=[first.id]) for _ in range(3))
    done.do("complete"), waiting.do("wait", signal="go")
    unstarted = hub.job(depends_on=[first.id])
    after_unstarted, after_done = hub.job(depends_on=[unstarted]), hub.job(depends_on=[done.id])

    hub.owner.post(f"{first.path}/retry")

    assert [hub.standing(unstarted), hub.standing(after_unstarted)] == [BLOCKED] * 2
    assert [hub.standing(each)[0] for each in (done.id, running.id, after_done)] == ["done", "running", "ready"]
    hub.owner.post(f"/tasks/{after_done}/cancel")
    again = hub.agent.claim()
    running.do("release"), hub.owner.post(f"{waiting.path}/signals/go")
    assert (again.id, hub.agent.claim()) == (first.id, None)
    assert [hub.standing(running.id), hub.standing(waiting.id)] == [BLOCKED] * 2
    again.do("complete", result="new")
    given = {lease.id: lease.claim["dependencies"][0]["result"] for lease in iter(hub.agent.claim, None)}
    assert given == dict.fromkeys([running.id, waiting.id, unstarted], "new")


def test_a_retry_that_fails_takes_the_jobs_that_it_blocked_again_with_it(hub):
    head, *rest = chain(hub.agent, 3)
    hub.agent.claim().do("complete")
    hub.owner.post(f"/tasks/{head}/retry")

    hub.agent.claim().do("fail", error="No.", retry=False)

    assert [hub.standing(each) for each in rest] == [FAILED] * 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_claim_during_a_retry_gets_the_old_result_or_not_the_dependent(hub, order):
    head, dependent = chain(hub.agent, 2)
    hub.agent.claim().do("complete", result="old")
    calls = [hub.agent.claim, partial(hub.owner.post, f"/tasks/{head}/retry")]

    lease, _ = overlapping(hub, *calls[::order])[::order]

    if lease and lease.id == dependent:
        assert [(each["state"], each["result"]) for each in lease.claim["dependencies"]] == [("done", "old")]
    else:
        assert hub.standing(dependent) == BLOCKED
