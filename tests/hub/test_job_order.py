"""Random histories of jobs against a plain model of who may run next, and races over locks."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from letterlock_client import models as wire
from letterlock_hub.store import Statement
from letterlock_hub.tasks import administration, endings, expiry, jobs, offers, transitions
from letterlock_hub.tasks.table import tasks
from letterlock_ops.invariants import INVARIANTS
from letterlock_service import claims
from letterlock_workers.sweeps import free_stranded_locks

STEPS = 250
OPEN = ("queued", "running", "escalated")


@dataclass
class Job:
    id: str
    agent: str
    new: wire.NewTask
    run_at: float
    expires_at: float | None
    needs: list["Job"]
    due_at: float
    state: str = "queued"
    has_started: bool = False
    is_offered: bool = False


@dataclass
class Model:
    now: float
    jobs: list[Job] = field(default_factory=list)
    holders: dict[str, Job] = field(default_factory=dict)

    def having(self, *states):
        return [job for job in self.jobs if job.state in states]

    def is_late(self, job):
        return not job.has_started and job.expires_at is not None and job.expires_at <= self.now

    def settle(self):
        for job in self.having("queued"):
            if any(each.state in ("failed", "cancelled") for each in job.needs):
                job.state = "failed"
        self.holders = {name: job for name, job in self.holders.items() if job.state in OPEN}
        for job in self.having(*OPEN):
            has_its_turn = job.new.lock is None or self.holders.setdefault(job.new.lock, job) is job
            was_offered = job.is_offered
            job.is_offered = job.state == "queued" and has_its_turn and all(each.state == "done" for each in job.needs)
            if job.is_offered and not was_offered:
                job.due_at = max(job.due_at, self.now)

    def next(self, agent, titles):
        offered = [job for job in self.having("queued") if job.is_offered and job.agent == agent]
        due = [job for job in offered if job.due_at <= self.now and not self.is_late(job)]
        wanted = [job for job in due if not titles or job.new.title in titles]
        return sorted(wanted, key=lambda job: (-job.new.priority, job.due_at, job.id))


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.release) for seed in range(2, 9))])
def test_every_claim_gets_what_the_model_says(hub, seed):
    chance, tokens = random.Random(seed), {"triage": hub.agent.token, "other": hub.add_agent("other").token}
    callers = {name: hub.run(hub.services.call_as(token)).caller for name, token in tokens.items()}

    def write(rule, *args):
        return hub.store.submit_write(lambda tx: rule(tx, *args)).result()

    def act(job, state, rule, *args, **options):
        write(lambda tx: rule(tx, tasks.lock(tx, job.id), None, *args, **options))
        job.state = state

    def add():
        agent = chance.choice(list(callers))
        needs = chance.sample(own := [job for job in model.jobs[-6:] if job.agent == agent], min(len(own), 1))
        needs = needs if chance.random() < 0.3 else []
        new = wire.NewTask(
            title=chance.choice("abc"),
            priority=chance.choice([-1, 0, 0, 7]),
            delay=chance.choice([None, None, 3, 20]),
            expires_in=chance.choice([None, None, 4, 30]),
            lock=chance.choice([None, "x", "y"]),
            depends_on=[job.id for job in needs],
        )
        (made,), _ = write(jobs.add, callers[agent], new, None)
        run_at = model.now + (new.delay or 0)
        model.jobs.append(Job(made.id, agent, new, run_at, new.expires_in and run_at + new.expires_in, needs, run_at))

    def claim():
        agent, limit = chance.choice(list(callers)), chance.choice([1, 1, 3])
        titles = chance.choice([None, None, ["a"], ["b", "c"]])
        expected = model.next(agent, titles)[:limit]
        found = write(claims.claim_many, callers[agent], wire.ClaimRequest(titles=titles), limit)
        assert [each.lease.task_id for each in (found if isinstance(found, list) else [])] == [
            job.id for job in expected
        ]
        if not expected:
            assert write(offers.seconds_until_due, callers[agent], wire.ClaimRequest(titles=titles)) > 0
        for job in expected:
            job.state, job.has_started = "running", True

    def end():
        for job in chance.sample(running := model.having("running"), min(len(running), 2)):
            if (how := chance.random()) < 0.6:
                act(job, "done", endings.complete, wire.Completion(), answered=False)
            elif how < 0.7:
                act(job, "failed", endings.fail, wire.Failure(error="No.", retry=False))
            elif how < 0.8:
                act(job, "escalated", endings.escalate, "Help.", pause=False)
            else:
                act(job, "queued", endings.requeue, "task.released", "released", 2)
                job.due_at = model.now + 2
            model.settle()

    def intervene():
        for job in model.having("escalated")[:1]:
            act(job, "queued", administration.retry)
        for job in chance.sample(still_open := model.having(*OPEN), min(len(still_open), 1)):
            model.settle()
            act(job, "cancelled", administration.cancel, abandoned=False)

    def tick():
        hub.clock.advance(seconds := chance.choice([1, 2, 5]))
        model.now += seconds

    def sweep():
        for seen in write(expiry.overdue):
            write(expiry.expire, seen)
        for job in filter(model.is_late, model.having("queued")):
            job.state = "failed"

    model = Model(0)
    for step in chance.choices([add, claim, end, intervene, tick, sweep], [6, 6, 5, 1, 3, 1], k=STEPS):
        step()
        model.settle()

    stored = {task["id"]: task for task in hub.everything("/tasks")}
    for job in model.jobs:
        state = {"queued": "ready" if job.is_offered else "blocked", "escalated": "blocked"}.get(job.state, job.state)
        assert stored[job.id]["state"] == state
    assert len(model.having("done")) > 10
    assert "expired" in {task["reason"] for task in stored.values()}
    assert [each.problem for each in INVARIANTS if write(lambda tx, it=each: tx.tuples(Statement(it.offenders)))] == []


def test_jobs_that_race_for_a_lock_run_one_at_a_time_and_in_order(hub):
    ran, making = {"x": [], "y": []}, threading.Barrier(2)

    def make(names):
        making.wait()
        for number in range(8):
            made = hub.agent.post("/tasks/batch", {"tasks": [{"lock": name, "input": number} for name in names]})
            if number % 4 == 3:  # It may have run already.
                hub.owner.request("POST", f"/tasks/{made['items'][0]['id']}/cancel")

    def work():
        while (is_last := all(each.done() for each in makers), lease := hub.agent.claim(wait=0.05))[1] or not is_last:
            if lease:
                ran[lease.task["lock"]].append(lease.id)
                assert len(hub.owner.items("/tasks", state="running")) <= len(ran)
                lease.request("POST", f"{lease.path}/complete", {})

    with ThreadPoolExecutor(5) as pool:
        makers = [pool.submit(make, names) for names in ("xy", "yx")]
        for each in [*makers, *[pool.submit(work) for _ in range(3)]]:
            each.result()

    assert {task["state"] for task in hub.everything("/tasks")} <= {"done", "cancelled"}
    for ids in ran.values():
        turns = [hub.run(hub.store.read(tasks.must_get, job_id)).lock_turn for job_id in ids]
        assert (len(turns) >= 14, turns) == (True, sorted(set(turns)))


def test_a_lock_that_an_older_release_did_not_hand_on_is_freed_at_the_start(hub):
    first, second = hub.job(lock="a"), hub.job(lock="a")
    hub.run(hub.store.write(lambda tx: transitions.move(tx, tasks.lock(tx, first), "cancel", "cancelled")))
    assert hub.agent.claim() is None
    hub.run(free_stranded_locks(hub.store))
    assert hub.agent.claim().id == second
