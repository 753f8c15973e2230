"""An operator's side: reading what happened, and dealing with what is stuck."""

import base64
import re

from tests.support.mail import mail


def suggested(listed, label):
    return re.search(rf"^  {label} +letterlock (.*)", listed, re.MULTILINE)[1].split()


def test_a_quarantined_mail_is_admitted_by_the_command_that_attention_suggests(hub, owner):
    hub.owner.patch("/channels/support", {"allow": []})
    hub.receive(mail(subject="Invoice 7"))

    listed = owner("attention", "list")

    assert all(words in listed for words in ("sender_quarantined", "ada@customer.test", "Invoice 7", "does not allow"))
    assert "is accepted" in owner(*suggested(listed, "act"), "--remember")
    assert hub.owner.get("/channels/support")["allow"] == ["ada@customer.test"]
    assert hub.attention() == []


def test_mail_that_is_set_aside_is_listed_by_sender_and_admitted(hub, owner):
    for _ in range(2):
        hub.receive(mail(subject="Invoice 7", precedence="bulk"))

    message = re.search(r"(msg_\w+) +2 +ada@customer.test +Invoice 7", owner("attention", "list"))[1]

    assert "is accepted" in owner("message", "admit", message, "--remember")
    assert re.search(r"accept.from +ada@customer.test", owner("channel", "show", "support"))
    assert hub.attention() == []


def test_the_list_gives_the_command_that_hears_a_group(hub, owner):
    for sender in ("ada@customer.test", "bo@customer.test"):
        hub.receive(mail(sender=sender, list_post="<mailto:info@hub.test>"))

    owner(*re.search(r"write to info@hub.test: letterlock (.+)", owner("attention", "list"))[1].split())

    assert (len(hub.owner.items("/tasks")), hub.attention()) == (2, [])


def test_a_doubtful_send_is_shown_and_resolved(hub, owner, lease):
    action = lease.reply("It ships today.")
    hub.provider.hang_up("stored")
    hub.deliver()

    assert f"letterlock outbox resolve {action['id']} sent|resend|drop" in owner("attention", "list")
    assert action["id"] in owner("outbox", "list", "--state", "unknown")
    assert "It ships today." in owner("outbox", "show", action["id"])
    assert "is sent" in owner("outbox", "resolve", action["id"], "sent")
    assert owner.ids("outbox", "list", "--state", "unknown") == []


def test_a_failed_task_is_shown_with_its_error_and_dismissed(hub, owner, lease):
    lease.do("fail", error="The model is down.", retry=False)

    listed = owner("attention", "list")

    assert "The model is down." in listed
    assert owner.json("attention", "list")["items"][0]["about"]["id"] == lease.id
    owner(*suggested(listed, "dismiss"))
    assert hub.attention() == []
    for _ in range(2):
        hub.take().do("fail", error="Again.", retry=False)
    assert "Dismissed 2." in owner("attention", "dismiss", "--kind", "task_failed")


def test_a_conversation_is_read_paused_and_reassigned(hub, owner, lease):
    hub.add_agent("billing")
    lease.reply("It ships today.")
    hub.deliver()

    assert re.search("Where is my order.*It ships today", owner("conversation", "show", lease.conversation), re.DOTALL)
    owner("conversation", "pause", lease.conversation)
    assert lease.conversation in owner("conversation", "list", "--paused")
    assert owner.ids("conversation", "list", "--active") == []
    owner("conversation", "resume", lease.conversation)
    changed = owner.json("conversation", "assign", lease.conversation, "billing")
    assert (changed["paused"], changed["agent"]) == (False, "billing")


def test_a_message_and_its_files_are_fetched_byte_for_byte(hub, owner, tmp_path):
    content, letter = bytes(range(256)), mail("See the scan.")
    letter.add_attachment(content, "application", "octet-stream", filename="scan.bin")
    hub.receive(mail("Something else."))
    hub.receive(letter)

    (message,) = owner.ids("message", "list", "--search", "scan")
    attachment = re.search(r"(att_\w+) scan.bin \(256 bytes\)", owner("message", "show", message))[1]
    owner("message", "attachment", attachment, "-o", tmp_path / "saved")

    assert (tmp_path / "saved").read_bytes() == content
    assert owner.run("message", "attachment", attachment).stdout_bytes == content
    assert base64.b64decode(owner.json("message", "raw", message)["base64"]).endswith(letter.as_bytes())
    assert "Cannot write" in owner.fails("message", "raw", message, "-o", tmp_path)


def test_the_ledger_is_filtered(owner, lease):
    _, row = owner("events", "--type", "task.claimed", "--since", "2020-01-01").splitlines()

    assert re.search(rf"task.claimed +agent:triage +{lease.id}", row)
    assert owner.ids("events", "--since", "2400-01-01T00:00:00+01:00") == []


def test_a_list_says_when_there_is_more_and_how_to_read_on(hub, owner):
    jobs = [hub.agent.post("/tasks", {"title": f"Job {number}"})["id"] for number in range(3)]

    first = owner.run("task", "list", "--limit", 2)

    assert re.findall(r"tsk_\w+", first.stdout) == jobs[:2]
    assert f"--after {jobs[1]}" in first.stderr
    assert owner.ids("task", "list", "--after", jobs[1]) == jobs[2:]
    assert owner.ids("task", "list", "--all", "--limit", 1, "--newest") == jobs[::-1]
    assert owner.run("task", "list").stderr == ""


def test_a_task_with_no_subject_is_shown_under_its_first_words(hub, owner):
    lease = hub.take(mail("Where is it?", subject=""))
    lease.do("fail", error="No.", retry=False)

    for words in (("task", "list"), ("task", "show", lease.id), ("attention", "list")):
        assert "Where is it?" in owner(*words)
