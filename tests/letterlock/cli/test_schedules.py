"""The `schedule` commands, for an operator and within a task."""


def test_an_operator_keeps_a_schedule_by_its_name(hub, owner):
    added = owner(
        "schedule", "add", "Report", "--every", "1.5h", "--agent", "triage", "--name", "report", "--text", "A"
    )
    assert "is active" in added
    assert owner.json("schedule", "show", "report")["every"] == 5400
    changed = owner.json("schedule", "set", "report", "--cron", "0 9 * * *", "--tz", "Asia/Tokyo")
    assert (changed["every"], changed["title"], changed["input"]) == (None, "Report", "A")
    assert owner.json("schedule", "set", "report", "--input", "null")["input"] is None
    assert changed["description"] in owner("schedule", "list")
    assert "is paused" in owner("schedule", "pause", "report")
    assert "is active" in owner("schedule", "resume", "report")
    assert owner("schedule", "run", "report").split()[0] == hub.agent.claim().id
    assert "--every: must be a duration" in owner.fails("schedule", "set", "report", "--every", "often")
    assert "cron" in owner.fails("schedule", "set", "report", "--cron", "61 * * * *")
    owner("schedule", "delete", "report")
    assert owner.ids("schedule", "list") == []


def test_a_task_may_repeat_its_reminder_and_set_it_again_once_deleted(task, lease):
    remind = ("schedule", "add", "Bread", "--delay", "5m", "--text", "Take it out.")
    made = task.json(*remind)
    assert (made["conversation"], task.json(*remind)["id"]) == (lease.conversation, made["id"])
    task("schedule", "delete", made["id"])
    again = task.json(*remind)
    assert task.ids("schedule", "list") == [again["id"]] != [made["id"]]
