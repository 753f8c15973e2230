"""The Schedules page, and schedules on the pages of conversations, tasks and attention."""

import pytest

from tests.support.console import problem_of


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def test_a_schedule_is_added_changed_run_and_deleted(hub, console_of):
    console = console_of(hub, hub.owner.token)
    blank = console.form("/schedules") | {"title": "Report", "agent": "triage", "tz": "Asia/Tokyo"}
    for typed, problem in [
        ({}, "Fill in one of “Once, at”, “Every” and “Cron expression”."),
        ({"cron": "0 9 * *"}, "“Cron expression” must have five fields"),
        ({"every": "2", "input": "{", "format": "json"}, "“Input” is not valid JSON."),
    ]:
        assert problem in problem_of(console.post("/schedules", data=blank | typed))
    for _ in range(2):
        console.post("/schedules", data=blank | {"every": "2", "input": '{"a": 1}', "format": "json"})
    (made,) = hub.owner.items("/schedules")
    assert (made["every"], made["input"]) == (7200, {"a": 1})
    path = f"/schedules/{made['id']}"

    mine = console.form(path)
    hub.owner.patch(path, {"cron": "0 9 * * mon"})
    assert console.post(path, data=mine | {"title": "Weekly"}).status_code == 303
    assert (hub.owner.get(path)["title"], hub.owner.get(path)["cron"]) == ("Weekly", "0 9 * * mon")
    assert console.page("/schedules").count("<li>Monday ") == 3
    refused = console.post(path, data=mine | {"every": "3"})
    assert "Cron expression is now: 0 9 * * mon" in problem_of(refused)
    console.post(path, data=console.form(path) | {"at": "2100-01-05T09:00"})
    assert hub.owner.get(path)["next_times"] == ["2100-01-05T09:00:00+09:00"]

    for verb, state in (("pause", "paused"), ("resume", "active")):
        console.submit(f"{path}/{verb}")
        assert hub.owner.get(path)["state"] == state
    task = console.submit(f"{path}/run").headers["location"]
    assert f'href="{path}"' in console.page(task)
    assert console.submit(f"{path}/delete", back=path).headers["location"] == "/schedules?done=deleted"
    assert "Deleted since" in console.page(task)


def test_a_conversation_shows_its_schedule_and_firings_and_attention_its_pause(hub, console_of):
    console, lease = console_of(hub, hub.owner.token), hub.take()
    lease.do("complete", no_reply="Set.")
    form = console.form(f"/schedules?conversation={lease.conversation}", "/schedules")
    path = console.post("/schedules", data=form | {"title": "Digest", "every": "1"}).headers["location"].split("?")[0]
    hub.after(3600)

    thread = console.page(f"/conversations/{lease.conversation}")
    assert f'href="{path}"><bdi>Digest' in thread
    assert f'href="{hub.agent.claim().path}"><bdi>Digest' in thread

    hub.owner.delete("/channels/support")
    hub.after(3600)
    assert f'action="{path}/delete"' in console.page("/")
