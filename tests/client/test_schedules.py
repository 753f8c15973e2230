"""Schedules through the client, and reminders through a worker."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from letterlock_client import ApiError, Client
from tests.support.mail import answer


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def test_a_schedule_is_made_changed_paused_run_and_deleted(hub):
    with Client(hub.url, hub.agent.token) as client:
        made = client.create_schedule("Report", {"kind": "daily"}, cron="0 9 * * *", tz="Asia/Tokyo", name="report")
        assert [each.hour for each in made.next_times] == [9, 9, 9]
        assert client.pause_schedule(made).state == "paused"
        assert client.resume_schedule("report").state == "active"
        at = datetime.fromtimestamp(int(hub.clock()) + 600, UTC)
        changed = client.change_schedule(made, at=at)
        assert (changed.cron, changed.next_times, changed.input) == (None, [at], {"kind": "daily"})
        assert client.run_schedule(made).id == client.claim().task.id
        assert client.schedules().items == [client.schedule(made)]
        client.delete_schedule(made)
        assert client.schedules().items == []
        with pytest.raises(ApiError, match="tz"):
            client.create_schedule("Report", cron="0 9 * * *", tz="Mars/Olympus")


def test_a_retried_handler_sets_one_reminder_whose_firing_needs_no_reply(hub, once):
    seen = []

    def handle(work):
        seen.append(work)
        if work.task.schedule:
            return
        if work.schedules and "Stop" in work.messages[-1].text:
            work.cancel_schedule(work.schedules[0])
        else:
            work.create_schedule("Pills", "Take your pills.", every=3600)
            assert work.task.attempt > 1
        work.reply("Done.")

    first = hub.receive()
    once(handle), hub.after(60), once(handle)
    (schedule,) = hub.owner.items("/schedules")
    hub.after(3600), once(handle)
    firing = seen[-1]
    hub.receive(answer(first, "Stop those.")), once(handle)

    assert (firing.task.schedule, firing.task.input, firing.messages) == (schedule["id"], "Take your pills.", [])
    assert [task["state"] for task in hub.owner.items("/tasks")] == ["done"] * 3
    assert (hub.owner.items("/schedules"), seen[-1].schedules, len(hub.deliver())) == ([], [], 2)
    prompt = firing.prompt()
    assert "owes no reply" in str(prompt).partition("# The scheduled task")[0]
    assert [piece.authority for piece in prompt.pieces if piece.source == firing.task.id] == ["outside"]


def test_what_was_cancelled_during_a_wait_is_not_made_again(hub, once):
    def handle(work):
        kept = work.create_schedule("Pills", every=3600)
        was_there = work.cancel_schedule(work.create_schedule("Bread", delay=600))
        work.sleep("a while", 60)
        work.complete([kept.state, was_there], no_reply="Set.")

    hub.receive()
    once(handle), hub.after(60)

    assert once(handle)["result"] == ["active", False]
    assert len(hub.owner.items("/events", type="schedule.created")) == 2


def test_the_pages_handler_reminds_and_cancels(hub, once):
    page = (Path(__file__).parents[2] / "docs/agents/schedules.md").read_text()
    exec(re.search(r"(?s)```python\n(.*?)Worker\(handle\)", page)[1], names := {})
    first = hub.receive()
    once(names["handle"]), hub.after(1800), once(names["handle"])
    for text in ("Once more, please.", "Cancel that."):
        hub.receive(answer(first, text)), once(names["handle"])

    assert [each.text.split()[0] for each in hub.deliver()] == ["I", "Take", "I", "Cancelled."]
    assert hub.owner.items("/schedules") == []
