"""An agent's side: claiming, replying and ending a task."""

import re

import pytest

from tests.support.mail import mail


def test_a_task_is_worked_from_what_the_claim_prints(hub, owner, agent):
    hub.receive(mail("Where is order 1042?"))

    claimed = agent("task", "claim")
    task = agent.using(re.search(r"LETTERLOCK_TOKEN=(\S+) letterlock reply", claimed)[1])
    assert "Where is order 1042?" in claimed
    assert "leased until" in task("task", "heartbeat")
    task("note", "Mislaid.")
    assert "ada@customer.test" in task("reply", "It ships today.")
    assert "is done (replied)" in task("task", "complete", "--result", '{"order": 1042}')

    (sent,) = hub.deliver()
    (done,) = owner.json("task", "list", "--state", "done")["items"]
    assert sent.text.strip() == "It ships today."
    assert done["result"] == {"order": 1042}
    assert "Mislaid." in owner("task", "notes", done["id"])


def test_a_claim_that_finds_nothing_says_so(agent):
    assert agent.json("task", "claim") is None
    assert "No task is ready" in agent.run("task", "claim").stderr


def test_a_second_attempt_is_shown_what_the_first_did(agent, task, lease):
    task("task", "note", lease.id, "Asked the warehouse.")
    task("reply", "--interim", "One moment.")
    task("task", "release")

    claimed = agent("task", "claim")

    assert "Asked the warehouse." in claimed
    assert "One moment." in claimed


@pytest.mark.parametrize(
    ("words", "state", "detail"),
    [
        (["complete", "--no-reply", "Spam."], "done", "Spam."),
        (["fail", "--error", "Timeout."], "ready", "Timeout."),
        (["fail", "--error", "Timeout.", "--no-retry"], "failed", "Timeout."),
        (["escalate", "--reason", "Legal threat."], "blocked", "Legal threat."),
        (["release", "--delay", "30"], "ready", None),
    ],
)
def test_a_task_token_ends_its_own_task_without_naming_it(hub, task, lease, words, state, detail):
    task("task", *words)

    ended = hub.task(lease.id)
    assert (ended["state"], ended["detail"]) == (state, detail)


def test_an_ending_can_be_repeated_when_the_task_is_named_in_the_environment(task, lease):
    first = task.json("task", "complete", "--no-reply", "Spam.", LETTERLOCK_TASK=lease.id)

    assert task.json("task", "complete", "--no-reply", "Spam.", LETTERLOCK_TASK=lease.id) == first


def test_completing_without_a_reply_names_both_ways_out(task):
    assert re.search(r"letterlock reply TEXT.*--no-reply.*\(reply_owed\)", task.fails("task", "complete"))


def test_another_token_must_name_the_task(owner):
    assert "No task is named" in owner.fails("task", "show")


def test_a_job_is_created_once_and_steered(hub, owner):
    hub.add_agent("billing")
    words = ["task", "create", "Reconcile", "--agent", "triage", "--input", "[1]", "--key", "monday"]
    job = owner.json(*words)

    assert owner.json(*words)["id"] == job["id"]
    assert "assigned to billing" in owner("task", "assign", job["id"], "billing")
    assert "is cancelled" in owner("task", "cancel", job["id"])
    assert "is ready" in owner("task", "retry", job["id"])
    assert re.search(r"input +\[1\]", owner("task", "show", job["id"]))


def test_a_repeated_reply_is_sent_once_with_its_files(hub, task, tmp_path):
    invoice, photo = tmp_path / 'in "voice".pdf', tmp_path / "größe.png"
    invoice.write_bytes(b"%PDF\x00\xff")
    photo.write_bytes(b"\x89PNG")
    words = ["reply", "Attached.", "--follow-up", "--attach", invoice, "--attach", photo]

    assert task.json(*words)["id"] == task.json(*words)["id"] == task.json(*words)["id"]

    (sent,) = hub.deliver()
    files = [(part.get_content_type(), part.get_content()) for part in sent.message.iter_attachments()]
    assert files == [("application/pdf", b"%PDF\x00\xff"), ("image/png", b"\x89PNG")]


def test_a_repeat_finds_its_own_action_among_others_with_the_same_file(task, tmp_path):
    (file := tmp_path / "a.txt").write_text("one")
    first = task.json("reply", "First.", "--attach", file)
    second = task.json("reply", "Second.", "--attach", file, "--follow-up")

    assert task.json("reply", "First.", "--attach", file)["id"] == first["id"] != second["id"]


def test_a_file_that_changed_makes_another_reply(task, tmp_path):
    (file := tmp_path / "a.txt").write_text("one")
    task("reply", "Attached.", "--attach", file)
    task("reply", "Attached.", "--attach", file, "--follow-up", "--key", "mine")
    file.write_text("two")

    assert "--follow-up. (already_replied)" in task.fails("reply", "Attached.", "--attach", file)
    reused = task.fails("reply", "Attached.", "--attach", file, "--follow-up", "--key", "mine")
    assert "idempotency_key_reused" in reused


def test_a_reply_comes_from_standard_input_and_can_go_to_all(hub, owner):
    task = owner.using(hub.take(mail(cc="bob@customer.test")).token)

    task("reply", "-", "--reply-all", stdin="\ufeffGrüße\n".encode())

    (sent,) = hub.deliver()
    assert (sent.text.strip(), sent.recipients) == ("Grüße", ["ada@customer.test", "bob@customer.test"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Hi", "--attach", "no-such-file"], "Cannot read no-such-file"),
        (["-"], "not UTF-8"),
        (["caf\udce9"], "not valid UTF-8"),
        (["Hi", "--key", "clé"], "printable ASCII"),
        ([" "], "The message is empty."),
    ],
)
def test_a_reply_that_cannot_be_made_sends_nothing(hub, task, words, cause):
    assert cause in task.fails("reply", *words, stdin=b"caf\xe9")
    assert hub.deliver() == []
