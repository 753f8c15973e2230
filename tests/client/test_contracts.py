"""Dependencies and checks, from the clients and the worker."""

import pytest

from letterlock_client import ApiError, Client


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def agent(hub):
    with Client(hub.url, hub.agent.token) as client:
        yield client


def test_a_client_chains_links_and_unlinks(agent):
    debug, fix = agent.chain(["debug", "fix"], {"report": 17}, requires="tests", key="17")
    assert agent.chain(["debug", "fix"], {"report": 17}, requires="tests", key="17") == [debug, fix]
    merge = agent.create_task("merge", depends_on=[fix])

    assert (fix.depends_on, fix.requires, fix.input, merge.state) == ([debug.id], ["tests"], {"report": 17}, "blocked")
    with pytest.raises(ApiError, match="dependency_cycle"):
        agent.link(debug.id, merge.id)
    assert agent.unlink(merge.id, fix.id).state == "ready"
    assert agent.link(merge.id, debug.id).depends_on == [debug.id]


def test_a_check_counts_only_for_its_claim(agent):
    job = agent.create_task("fix", requires=["tests"])
    first = agent.claim()
    first.release()
    second = agent.claim(requires=["lint"])

    for late in (
        lambda: first.check("tests", True),
        lambda: agent.check(job.id, "tests", True, lease=first.claim.lease),
    ):
        with pytest.raises(ApiError, match="lease_lost"):
            late()
    agent.check(job.id, "tests", True, "12 passed", lease=second.claim.lease)
    with pytest.raises(ApiError, match="`lint` has not run"):
        second.complete()
    second.check("lint", True)

    assert second.complete().state == "done"
    assert [check.evidence for check in agent.checks(job.id).items] == ["12 passed", None]


def test_a_failed_check_goes_back_to_the_handler_with_its_evidence(hub, agent, once, either):
    agent.create_task("fix", requires=["tests"])

    @either
    def tests(work, result):
        yield work.note("Testing.")
        return result == "mended 1 failed", "1 failed"

    def handler(work):
        return "".join(f"mended {check.evidence}" for check in work.claim.checks)

    checks = {"tests": tests, "unasked": lambda work, result: False}
    assert "`tests` failed" in once(handler, checks=checks)["detail"]
    hub.after(1)
    task = once(handler, checks=checks)

    assert (task["state"], [check.passed for check in agent.checks(task["id"]).items]) == ("done", [False, True])


@pytest.mark.parametrize("verdict", [lambda *_: 1, lambda *_: ("no", ""), lambda *_: None, lambda *_: 1 / 0])
def test_only_true_passes(agent, once, verdict):
    agent.create_task("fix")

    task = once(lambda work: "Done!", checks={"tests": verdict}, requires=["tests"])

    assert (task["state"], [check.passed for check in agent.checks(task["id"]).items]) == ("ready", [False])


def test_a_handler_that_completes_by_itself_is_checked_too(hub, once):
    hub.receive()

    def handler(work):
        work.complete("Spam.", no_reply="It needs none.")

    task = once(handler, checks={"tests": lambda _, result: result == "Spam."}, requires=["tests"])

    assert (task["state"], task["reason"], task["result"]) == ("done", "no_reply", "Spam.")


def test_a_check_that_nobody_runs_is_shown_to_a_person(hub, agent, once):
    job = agent.create_task("fix", requires=["tests"])

    assert "`tests` has not run" in once(lambda work: None)["detail"]
    assert hub.attention() == [("task_escalated", job.id)]


def test_a_chain_of_one_title_is_one_job_and_not_one_for_each_letter(agent):
    assert [job.title for job in agent.chain("debug")] == ["debug"]
