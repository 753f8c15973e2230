"""Schedules that make jobs: their input, their times, and one task for each firing."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from letterlock_client.units import DAY, HOUR
from letterlock_hub.schedules import firing
from letterlock_hub.schedules.timing import Timing
from letterlock_workers import sweeps
from tests.support.doctor import on_postgresql
from tests.support.hub import together
from tests.support.nodes import Nodes
from tests.support.waiting import until

# Each with the minutes and hours that it means. Any hour is None.
CRONS = {
    "30 2 * * *": ({30}, {2}),
    "*/20 1,2 * * *": ({0, 20, 40}, {1, 2}),
    "0 */2 * * *": ({0}, set(range(0, 24, 2))),
    "15 0,2,23 * * *": ({15}, {0, 2, 23}),
    "30 * * * *": ({30}, None),
}
CHANGES = {
    "Europe/Berlin": ("2031-03-30T01:00Z", "2031-10-26T01:00Z"),
    "America/New_York": ("2031-03-09T07:00Z", "2031-11-02T06:00Z"),
    "America/Havana": ("2031-03-09T05:00Z", "2031-11-02T05:00Z"),  # At midnight.
    "Australia/Lord_Howe": ("2031-04-05T15:00Z", "2031-10-04T15:30Z"),  # By half an hour.
}


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def watching_the_clock(cron, tz, start, end):
    """Look at the wall every minute, and fire for each time that it shows, or passes, for the first time."""
    (minutes, hours), times = CRONS[cron], []
    latest = datetime.fromtimestamp(start, ZoneInfo(tz)).replace(tzinfo=None)
    for now in range(int(start) + 60, int(end) + 1, 60):
        wall = datetime.fromtimestamp(now, ZoneInfo(tz)).replace(tzinfo=None, fold=0)
        passed = [latest + timedelta(minutes=n + 1) for n in range((wall - latest) // timedelta(minutes=1))]
        latest = max(latest, wall)
        if any(each.minute in minutes and each.hour in hours for each in passed) if hours else wall.minute in minutes:
            times.append(now)
    return times


@pytest.mark.parametrize("tz", CHANGES)
def test_a_time_that_daylight_saving_skips_or_repeats_fires_once(tz):
    for cron in list(CRONS)[: -1 if "Howe" in tz else None]:  # Half an hour breaks the hourly beat either way.
        for change in map(moment, CHANGES[tz]):
            start = change - 5 * HOUR
            expected = watching_the_clock(cron, tz, start, change + 30 * HOUR)
            for now in range(int(start), int(change + 3 * HOUR), 300):
                assert Timing(tz, cron=cron).next_after(now) == next(each for each in expected if each > now), cron


@dataclass
class Modelled:
    id: str
    times: list
    skips: bool
    is_single: bool
    is_paused: bool = False


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.release) for seed in range(2, 9))])
def test_firings_across_both_changes_of_daylight_saving(hub, seed):
    chance, tz = random.Random(seed), list(CHANGES)[seed % 2]
    for change in map(moment, CHANGES[tz]):
        hub.clock.now = start = change - 3 * HOUR
        end = start + 2 * DAY
        # Berlin skips or repeats 02:30. New York skips that, and repeats 01:30.
        local = datetime.fromtimestamp(change - 1800, ZoneInfo(tz))
        local = local.replace(tzinfo=None) + timedelta(hours=not local.dst())
        timings = [({"cron": cron}, watching_the_clock(cron, tz, start, end)) for cron in CRONS]
        timings.append(({"every": 2700}, list(range(int(start) + 2700, int(end), 2700))))
        timings.append(({"at": local.isoformat()}, [local.replace(tzinfo=ZoneInfo(tz)).timestamp()]))
        model = []
        for timing, times in timings:
            missed = chance.choice(["once", "once", "skip"])
            made = hub.agent.post("/schedules", {**timing, "tz": tz, "missed": missed})
            model.append(Modelled(made["id"], times, missed == "skip", "at" in timing))
        open_tasks = {}
        while hub.clock() < change + 4 * HOUR:
            _step(hub, chance, model, open_tasks)
        for each in model:
            hub.agent.delete(f"/schedules/{each.id}")
        for task in open_tasks.values():
            hub.agent.post(f"/tasks/{task}/cancel")


def _step(hub, chance, model, open_tasks):
    """Time passes, sometimes with the hub down. Then some tasks end, and a schedule may be paused or resumed."""
    before = hub.clock()
    soonest = min(time for each in model for time in each.times if time > before)
    hub.after(chance.choice([soonest - before] * 6 + [7, 61, 5000]))
    now, expected = hub.clock(), []
    for each in model:
        due = [time for time in each.times if before < time <= now]
        is_wanted = due and not (each.skips and due[-1] <= now - firing.GRACE_SECONDS)
        if is_wanted and not each.is_paused and each.id not in open_tasks:
            expected.append(each.id)
    new = [task for task in hub.agent.items("/tasks", state="ready") if task["id"] not in open_tasks.values()]
    assert sorted(task["schedule"] for task in new) == expected
    open_tasks |= {task["schedule"]: task["id"] for task in new}
    for schedule in [each for each in open_tasks if chance.random() < 0.7]:
        hub.agent.post(f"/tasks/{open_tasks.pop(schedule)}/cancel")
    if not (chosen := chance.choice(model)).is_single and (chosen.is_paused or chance.random() < 0.2):
        chosen.is_paused = not chosen.is_paused
        shown = hub.agent.post(f"/schedules/{chosen.id}/{'pause' if chosen.is_paused else 'resume'}")["next_times"]
        coming = [] if chosen.is_paused else [time for time in chosen.times if time > now][:3]
        assert list(map(moment, shown))[: len(coming) or 3] == coming


def test_bad_input_names_its_field(hub):
    def field(**body):
        problem = hub.owner.refused("POST", "/schedules", {"agent": "triage", **body})
        assert problem["status"] == 422
        return problem["detail"].partition(":")[0]

    for cron in ("", "daily", "61 * * * *", "* * * * * *", "0 0 30 2 *", "0 0 */20 2 1#5", "L-1 * * * *", "٣ * * * *"):
        assert field(cron=cron, tz="UTC") == "cron", cron
    for at in ("2001-01-01T09:00Z", "2400-01-01T09:00", "2400-01-01", "soon", "9999-12-31T23:59Z"):
        assert field(at=at) == "at", at
    assert field(cron="0 9 * * *", tz="Mars/Olympus") == field(cron="0 9 * * *") == "tz"
    assert (field(), field(delay=1, every=1), field(every=1e300)) == ("at", "every", "every")
    assert field(delay=1, agent="nobody") == field(delay=1, agent=None) == "agent"

    hub.owner.patch("/workspaces/default", {"timezone": "Asia/Tokyo"})
    made = hub.agent.post("/schedules", {"at": "2400-01-01T09:00"})
    assert made["next_times"] == ["2400-01-01T09:00:00+09:00"]
    assert made["description"] == "Once, on Saturday 1 January 2400 at 09:00 (Asia/Tokyo)"


def test_a_schedule_is_changed_run_and_deleted_by_its_name(hub):
    body = {"name": "report", "title": "Report", "input": 1, "every": 60}
    made = hub.agent.post("/schedules", body, key="once")
    assert hub.agent.post("/schedules", body, key="once") == made
    assert hub.agent.refused("POST", "/schedules", body)["code"] == "already_exists"
    assert hub.agent.patch("/schedules/report", {"input": 2, "every": 60})["next_times"] == made["next_times"]

    task = hub.agent.post("/schedules/report/run")
    assert (task["title"], task["input"], task["schedule"]) == ("Report", 2, made["id"])
    assert hub.agent.post("/schedules/report/run") == task
    hub.after(61)
    assert "has not ended" in " ".join(hub.owner.get(f"/why/{made['id']}")["explanation"])

    heir = hub.add_agent("heir")
    hub.owner.post("/agents/triage/hand-over", {"to": "heir"})
    assert heir.get("/schedules/report")["description"] == "Every minute"
    heir.delete("/schedules/report")
    assert hub.agent.refused("POST", "/schedules", body, key="once")["code"] == "erased"


def test_apply_keeps_a_schedules_beat_and_its_pause(hub):
    def outcomes(*schedules):
        return [each["outcome"] for each in hub.owner.post("/apply", {"schedules": schedules})["changes"]]

    hourly = {"name": "hourly", "agent": "triage", "every": HOUR, "input": 1}
    once = {"name": "once", "agent": "triage", "at": datetime.fromtimestamp(hub.clock() + 5).astimezone().isoformat()}
    assert outcomes(hourly, once) == ["created", "created"]
    hub.owner.post("/schedules/hourly/pause")
    hub.after(10)
    assert outcomes(hourly, once) == ["unchanged", "unchanged"]
    assert outcomes({"name": "hourly", "agent": "triage", "cron": "@hourly"}) == ["updated"]
    assert [(each["state"], each["input"]) for each in hub.owner.items("/schedules")] == [("paused", None)]
    problem = hub.owner.refused("POST", "/apply", {"schedules": [hourly, {"agent": "triage", "every": 5}]})
    assert problem["detail"].startswith("schedules[1].name: is required")


def test_a_deleted_workspaces_schedules_go(hub):
    owner = hub.add_workspace("acme")
    hub.add_agent("helper", owner)
    for seconds in (1, DAY):
        owner.post("/schedules", {"agent": "helper", "every": seconds})
    hub.owner.delete("/workspaces/acme")
    hub.after(1), hub.erase()
    assert hub.run(hub.store.read(firing.due, hub.clock() + 2 * DAY))[0] == []


def test_sweeps_that_race_fire_each_schedule_once(hub):
    made = [hub.agent.post("/schedules", {"delay" if number % 2 else "every": 5})["id"] for number in range(10)]
    hub.clock.advance(5)
    hub.run(together(*(sweeps.sweep(hub.store, hub.vault) for _ in range(4))))
    assert sorted(task["schedule"] for task in hub.owner.items("/tasks")) == made


@pytest.mark.slow
@on_postgresql
def test_two_nodes_fire_each_schedule_once(tmp_path, provider, database_url):
    with Nodes(tmp_path, provider, database_url) as nodes:
        hub, _, _ = nodes.serve(), nodes.worker(), nodes.worker()
        made = [hub.agent.post("/schedules", {"delay": 0.5 + number / 40})["id"] for number in range(60)]
        until(lambda: not hub.owner.items("/schedules"))
        assert sorted(task["schedule"] for task in hub.owner.items("/tasks")) == made
