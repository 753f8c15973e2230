"""Jobs that are made, claimed and completed many at a time."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
import sqlalchemy as sa

from letterlock_hub.errors import Unauthenticated, Unavailable
from letterlock_hub.store import Statement, Transaction, metadata
from letterlock_hub.store.pipeline import Pipeline
from letterlock_hub.tasks.jobs import add_each
from letterlock_hub.tasks.table import tasks
from letterlock_service import claims
from tests.promises.overlap import together
from tests.support.mail import mail
from tests.support.waiting import until

AWKWARD = {"text": "a \\u0000 \0 \" ' % é \U0001f600", "numbers": [0.1, 1e300, 2**70]}


def create(api, *jobs, **options):
    return api.post("/tasks/batch", {"tasks": jobs}, **options)["items"]


def claim(api, limit=1000, **wanted):
    return api.post("/tasks/claim-batch", {"limit": limit, **wanted})["items"]


def complete(api, *items):
    return api.post("/tasks/complete-batch", {"items": items})["items"]


def tokens(found):
    return [{"token": each["token"]} for each in found]


def codes(outcomes):
    return [each["error"]["code"] if each["error"] else each["task"]["state"] for each in outcomes]


def stored(hub):
    """The rows, with each id and hash replaced by the order of its first appearance."""
    hub.sweep()
    tables = [metadata.tables[name] for name in ("tasks", "leases", "links", "events")]
    selects = [
        Statement(sa.select(*(c for c in each.c if c.name not in ("number", "link"))).order_by(*each.primary_key))
        for each in tables
    ]
    rows = hub.store.submit_read(lambda tx: [row for select in selects for row in tx.tuples(select)]).result()
    seen = {}
    unique = re.compile(r"\b[a-z]{3}_[0-9a-f]{27}\b|\b[0-9a-f]{12,}\b")
    return [unique.sub(lambda found: f"#{seen.setdefault(found[0], len(seen))}", repr(row)) for row in rows]


def test_a_batch_leaves_the_rows_and_events_that_single_calls_do(hub, clock, provider):
    def in_batches(jobs):
        made = create(hub.agent, *jobs)
        create(hub.agent, *({"depends_on": [job["id"] for job in made[:count]]} for count in (1, 2, 4)))
        found = claim(hub.agent, **wanted)
        return complete(hub.agent, *({"token": each["token"], **how} for each in found))

    def one_by_one(jobs):
        made = [hub.job(**job) for job in jobs]
        for count in (1, 2, 4):
            hub.job(depends_on=made[:count])
        found = list(iter(lambda: hub.agent.claim(**wanted), None))
        return [each.request("POST", f"{each.path}/complete", how) for each in found]

    wanted, how = {"lease": 7.1, "secrets": ["a-long-secret"]}, {"result": AWKWARD, "no_reply": "None is due."}
    jobs = [{"input": AWKWARD, "title": "é'\""}, {"lock": "a"}, {"time_limit": 1.5}, {"requires": ["tests"]}]
    jobs += [{"lock": "a", "expires_in": 9.5}, {"lock": "a", "priority": 3}, {"delay": 0.25, "retry": [1]}]
    left = []
    for calls in (in_batches, one_by_one):
        hub.reset(clock, provider)
        hub.receive(mail("Hello."))
        hub.after(5.000001)
        outcomes = calls(jobs)
        assert len(outcomes) == 5
        left.append(stored(hub))
        states = [task["state"] for task in hub.owner.items("/tasks")]
        assert states == ["done"] * 4 + ["running", "ready", "blocked", "ready", "ready", "ready", "blocked"]
        clock.advance(-5.000001)

    assert left[0] == left[1]


def test_a_larger_batch_runs_no_more_statements(hub, monkeypatch):
    ran, execute = [], Transaction._execute
    monkeypatch.setattr(Transaction, "_execute", lambda tx, *given: ran.append(given[0]) or execute(tx, *given))

    def statements(count):
        ran.clear()
        create(hub.owner, *[{"agent": "triage"}] * count)
        hub.agent.post("/tasks/each", {"items": [{"task": {}, "key": uuid4().hex} for _ in range(count)]})
        assert codes(complete(hub.agent, *tokens(claim(hub.agent, instructions="Be brief.")))) == ["done"] * 2 * count
        return len(ran)

    statements(2)
    assert statements(40) == statements(2)


@pytest.mark.parametrize("hub", ["postgresql"], indirect=True)
def test_a_batch_takes_three_or_four_round_trips(hub, monkeypatch):
    trips, send = [], Pipeline.send
    monkeypatch.setattr(Pipeline, "send", lambda own: trips.append(own) or send(own))

    def counted():
        trips.clear()
        create(hub.agent, *[{}] * 5)
        made, found = len(trips), claim(hub.agent)
        claimed = len(trips)
        assert codes(complete(hub.agent, *tokens(found))) == ["done"] * 5
        return made, claimed - made, len(trips) - claimed

    counted()
    assert counted() == (2, 3, 3)


def test_writes_in_sets_keep_the_order_that_matters(hub):
    """One task leaves a unique index before another enters it, and a row that changes twice keeps the last."""
    hub.take(mail("First.", message_id="<a@customer.test>")).do("fail", error="No.", retry=False)
    hub.receive(mail("Second.", in_reply_to="<a@customer.test>"))

    def swap(tx):
        first, second = tx.all(tasks.query(order_by=[tasks.c.id]))
        assert first.conversation_id == second.conversation_id
        with tx.in_sets(2):
            for task, state in [(second, "blocked"), (first, "ready")]:
                tasks.update(tx, task, state=state)
            for number, task in enumerate([first, second, first, second]):
                tasks.update(tx, task, claims=number)
            return [(task.state, task.claims) for task in tasks.get_all(tx, [first.id, second.id])]

    assert hub.store.submit_write(swap).result() == [("ready", 2), ("blocked", 3)]


def test_one_bad_job_stores_none_and_is_named(hub):
    for bad, code, detail in [
        ({"agent": "nobody"}, "invalid_request", "tasks[2].agent: names no agent"),
        ({"time_limit": 0}, "invalid_request", "tasks[2].time_limit: must be at least 1"),
        ({"depends_on": ["tsk_0", "tsk_1"]}, "not_found", "tasks[2]: This token can see no such task"),
    ]:
        problem = hub.agent.refused("POST", "/tasks/batch", {"tasks": [{}, {}, bad, {}]}, key="same")
        assert (problem["code"], problem["detail"][: len(detail)]) == (code, detail)
    assert "at most 1,000" in hub.agent.refused("POST", "/tasks/batch", {"tasks": [{}] * 1001})["detail"]
    assert hub.owner.items("/tasks") == hub.owner.items("/events", type="task.*") == []


def test_a_task_token_keeps_its_limits(hub):
    lease = hub.take_job()
    assert {job["parent"] for job in create(lease, *[{}] * 18)} == {lease.id}
    for jobs, code in [([{}] * 3, "limit_reached"), ([{}, {}, {"agent": "other"}], "forbidden")]:
        problem = lease.refused("POST", "/tasks/batch", {"tasks": jobs})
        assert (problem["code"], problem["detail"][:9]) == (code, "tasks[2]:")
    assert len(create(lease, {}, {})) == 2


def test_a_key_covers_the_whole_batch_until_its_last_job_is_erased(hub):
    def repeat(*inputs):
        answer = hub.agent.request("POST", "/tasks/batch", {"tasks": [{"input": each} for each in inputs]}, key="k")
        return answer.status_code, answer.json().get("code") or [job["id"] for job in answer.json()["items"]]

    _, ids = repeat(1, 2, 3)
    assert (repeat(1, 2, 3), repeat(1, 2)) == ((200, ids), (422, "idempotency_key_reused"))
    for job in (ids[1], ids[0]):
        assert hub.erase(job=job)["state"] == "done"
        assert repeat(1, 2, 3) == repeat(4) == (410, "erased")  # Nothing is left by which to test a guess at the body.
    hub.erase(job=ids[2])
    assert repeat(1, 2, 3)[0] == 201


def test_a_claim_is_bounded_in_number_and_in_bytes(hub, monkeypatch):
    monkeypatch.setattr(claims, "READ_AT_ONCE", 2)
    monkeypatch.setattr(claims, "BATCH_BYTES", 20_000)
    made = create(hub.agent, *[{}] * 5, *[{"input": "x" * 10_000}] * 2, *[{"input": "x" * 30_000}] * 2)

    batches = [claim(hub.agent, limit) for limit in (5, 9, 9, 9, 9)]

    assert list(map(len, batches)) == [5, 2, 1, 1, 0]
    assert [each["task"]["id"] for batch in batches for each in batch] == [job["id"] for job in made]


def test_a_waiting_claim_gets_the_batch_that_comes(hub):
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(claim, hub.agent, 3, wait=30)
        until(lambda: hub.store.wakeups._lines)
        create(hub.agent, *[{}] * 4)
        assert len(poll.result(3)) == 3


def test_each_completion_has_its_own_outcome_and_a_repeat_gets_the_same(hub, capfd):
    others = [hub.add_agent("billing"), hub.add_agent("triage", hub.add_workspace("acme"))]
    foreign = [create(other, {}) and claim(other)[0] for other in others]
    owed = hub.take()
    good, large, unmet, cancelled, erased, last = (hub.take_job(requires=["tests"] * (n == 2)) for n in range(6))
    hub.owner.post(f"{cancelled.path}/cancel")
    hub.erase(job=erased.id)
    expected = [
        ({"token": good.token, "result": 1}, "done"),
        ({"token": good.token, "result": 2}, "done"),
        ({"token": large.token, "result": "x" * 300_000}, "invalid_request"),
        ({"token": unmet.token, "result": 3}, "contract_unmet"),
        ({"token": owed.token}, "reply_owed"),
        *(({"token": each.token}, "lease_lost") for each in (cancelled, erased)),
        *((item, "not_found") for item in (*tokens(foreign), {"token": hub.agent.token}, {"token": "\0"})),
        ({"token": last.token}, "done"),
    ]
    items = [item for item, _ in expected]

    outcomes = complete(hub.agent, *items)

    assert codes(outcomes) == [code for _, code in expected]
    assert outcomes[0] == outcomes[1] == {"task": hub.agent.get(good.path), "error": None}
    assert good.do("complete")["result"] == 1
    hub.owner.post(f"{last.path}/retry")
    assert complete(hub.agent, *items) == outcomes
    assert [codes(complete(other, *tokens([own]))) for other, own in zip(others, foreign, strict=True)] == [
        ["done"]
    ] * 2
    hub.agent.post(f"{unmet.path}/checks/tests", {"passed": True})
    mended = complete(hub.agent, {"token": unmet.token}, {"token": owed.token, "no_reply": "Spam."})
    assert [(each["task"]["result"], each["task"]["reason"]) for each in mended] == [(3, None), (None, "no_reply")]
    malformed = hub.agent.refused("POST", "/tasks/complete-batch", {"items": [good.token, {good.token: 1}]})
    assert not re.search("ll[ta]_", json.dumps([outcomes, malformed, capfd.readouterr()]))


@pytest.mark.slow
def test_batches_at_once_share_no_task_and_meet_in_no_deadlock(hub, monkeypatch):
    monkeypatch.setattr("letterlock_hub.store.postgres.TRIES", 1)  # A deadlock would otherwise be hidden by a retry.
    ids = [job["id"] for job in create(hub.agent, *[{}] * 90)]
    create(hub.agent, *({"depends_on": [ids[n], ids[-1 - n]]} for n in range(45)))

    batches = together(*[lambda: claim(hub.agent, 30)] * 3)
    together(
        *(lambda batch=batch: complete(hub.agent, *tokens(batch)) for batch in (*batches, batches[0][::-1])),
        lambda: create(hub.agent, *({"depends_on": [each]} for each in ids[::-1])),
    )

    assert sorted(each["task"]["id"] for batch in batches for each in batch) == ids
    assert len(hub.owner.items("/events", type="task.completed")) == 90
    assert len(claim(hub.agent)) == 45 + 90


def test_separate_jobs_in_one_call_each_have_their_own_key_trace_and_outcome(hub):
    earlier, trace = hub.agent.post("/tasks", {"input": 0}, key="earlier"), f"00-{'a' * 32}-{'b' * 16}-01"
    items = [
        {"task": {"input": 0}, "key": "earlier"},
        {"task": {"input": 1}, "key": "twice", "traceparent": trace},
        {"task": {"priority": "high"}, "key": "refused"},
        {"task": {"input": 1}, "key": "twice"},
        {"task": {"input": 2}, "key": "twice"},
        {"task": {"depends_on": ["tsk_none"]}, "key": "refused"},
        {"task": {"input": 3}},
    ]

    found = hub.agent.post("/tasks/each", {"items": items})["items"]

    reused = "idempotency_key_reused"
    assert codes(found) == ["ready", "ready", "invalid_request", "ready", reused, "not_found", "ready"]
    assert (found[0]["task"], found[1]["task"]) == (earlier, found[3]["task"])
    assert found[2]["error"] == hub.agent.refused("POST", "/tasks", items[2]["task"])
    assert hub.agent.post("/tasks", {"input": 1}, key="twice") == found[1]["task"]
    hub.agent.post("/tasks", {"input": 4}, key="refused")
    claimed = claim(hub.agent)
    assert [(each["task"]["input"], each["traceparent"]) for each in claimed] == [
        (number, trace if number == 1 else None) for number in (0, 1, 3, 4)
    ]
    brief = hub.agent.post("/tasks/complete-batch", {"items": tokens(claimed), "brief": True})["items"]
    assert brief == [{"task": None, "error": None}] * 4
    assert {task["state"] for task in hub.owner.items("/tasks")} == {"done"}


@pytest.mark.parametrize("failure", [Unavailable, Unauthenticated])
def test_separate_jobs_that_were_made_are_reported_whatever_befalls_the_rest(sqlite_hub, monkeypatch, failure):
    hub = sqlite_hub

    def fail_later(tx, caller, orders):
        if orders[0].new.input == 2:
            raise failure
        return add_each(tx, caller, orders)

    monkeypatch.setattr("letterlock_hub.tasks.jobs.add_each", fail_later)
    items = [{"task": task} for task in ({"input": 0}, {"agent": "nobody"}, {"input": 2}, {"input": 3})]

    found = hub.agent.post("/tasks/each", {"items": items})["items"]

    assert codes(found) == ["ready", "invalid_request", failure.code, failure.code]
    assert hub.agent.refused("POST", "/tasks/each", {"items": items[2:]})["code"] == failure.code
    assert [task["input"] for task in hub.owner.items("/tasks")] == [0]
