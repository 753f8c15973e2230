"""A person approves, edits, takes over, asks why and verifies, from the command line."""

import shlex
import sqlite3
from contextlib import closing

from tests.support.mail import answer, mail


def texts(hub):
    return [each.text.strip() for each in hub.deliver()]


def test_the_command_that_show_prints_approves_exactly_what_it_showed(hub, owner, task):
    owner("channel", "set", "support", "--policy", "reply=hold")
    assert "has a person approve" in task("reply", "It ships today.")
    (action,) = owner.ids("outbox", "list")
    assert f"letterlock outbox show {action}" in owner("attention", "list")
    stale = shlex.split(owner("outbox", "show", action).rpartition("letterlock ")[2])
    fresh = shlex.split(owner("outbox", "edit", action, "--text", "It ships tomorrow.").rpartition("letterlock ")[2])

    assert "stale_digest" in owner.fails(*stale)
    owner(*fresh)
    assert texts(hub) == ["It ships tomorrow."]
    assert "by operator:owner" in owner("outbox", "show", action)


def test_an_edit_can_remove_the_attachments(owner, task, tmp_path):
    owner("channel", "set", "support", "--policy", "reply=hold")
    (invoice := tmp_path / "invoice.txt").write_text("12 euros")
    held = task.json("reply", "Attached.", "--attach", invoice)

    edited = owner.json("outbox", "edit", held["id"], "--no-attachments")

    assert (len(held["attachments"]), edited["attachments"], edited["text"]) == (1, [], "Attached.")


def test_a_held_action_is_rejected_and_a_scheduled_one_cancelled(hub, owner, agent, task):
    agent("outbox", "send", "Hi", "--channel", "support", "--to", "lead@prospect.test", "--subject", "Hello")
    task("reply", "Later", "--send-at", f"{1970 + int(hub.clock.now // 31_556_952) + 1}-01-01")
    held, scheduled = owner.ids("outbox", "list")
    owner("outbox", "reject", held, "--reason", "Not them.")
    task("outbox", "cancel", scheduled)
    assert [action["reason"] for action in hub.owner.items("/outbox")] == ["rejected", "cancelled"]
    assert "Not them." in owner("why", held)


def test_a_persons_answer_is_safe_to_repeat_and_can_be_given_again_to_a_new_message(hub, owner):
    lease = hub.take(first := mail())
    for _ in range(2):
        owner("outbox", "send", "Thanks!", "--conversation", lease.conversation)
    assert texts(hub) == ["Thanks!"]
    hub.receive(answer(first))
    owner("outbox", "send", "Thanks!", "--conversation", lease.conversation)
    assert texts(hub) == ["Thanks!"] * 2


def test_a_refusal_is_one_line_without_the_secret(task, lease):
    line = task.fails("reply", f"My token is {lease.token}")
    assert "leak_detected" in line
    assert lease.token not in line


def test_outside_text_cannot_drive_the_terminal_through_why_or_the_timeline(hub, owner):
    lease = hub.take(mail("Hello \x1b]0;owned\x07"))
    lease.do("notes", text="Note \x1b[2J")
    lease.do("complete", no_reply="Reason \x1b[31m")
    shown = owner("why", lease.id) + owner("conversation", "timeline", lease.conversation)
    assert "\x1b" not in shown
    assert all(words in shown for words in ("Reason \\x1b[31m", "Note \\x1b[2J", "Hello", "A private note was added."))


def test_a_short_secret_gets_a_warning_and_a_budget_can_be_set(owner):
    result = owner.run("channel", "set", "support", "--secret", "password=SHORT", SHORT="hunter2")
    assert (result.exit_code, "under 12 characters" in result.stderr, "hunter2" in result.output) == (0, True, False)
    assert owner.json("agent", "set", "triage", "--outreach-per-day", 7)["outreach_per_day"] == 7


def test_repeating_complete_needs_no_id(task):
    assert task.json("task", "complete", "--no-reply", "Spam") == task.json("task", "complete", "--no-reply", "Spam")


def test_verify_prints_a_head_and_fails_on_tampering(hub, owner, lease, tmp_path):
    hub.sweep()
    verify = ("verify", "--home", hub.settings.home)
    head = owner(*verify).split()[-1]
    assert owner.json(*verify, "--head", head)["ok"] is True
    assert "64 hex digits" in owner.fails(*verify, "--head", "7")
    assert "No hub is set up" in owner.fails("verify", "--home", tmp_path / "mistyped")
    assert not (tmp_path / "mistyped").exists()

    with closing(sqlite3.connect(hub.settings.home / "letterlock.db")) as database, database:
        database.execute("UPDATE events SET actor = 'operator:someone' WHERE position = 3")
    result = owner.run(*verify)
    assert (result.exit_code, "evt_000000000003" in result.stdout, "--head" in result.stdout) == (1, True, False)
