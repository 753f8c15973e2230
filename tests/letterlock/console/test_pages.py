"""What the pages show and do, short of a browser."""

import re

from letterlock.console import attention
from letterlock_hub import overview
from letterlock_hub.channels import restores
from letterlock_hub.identity.workspaces import workspaces
from letterlock_service.attention import KINDS, SOURCES
from tests.support.console import problem_of
from tests.support.mail import answer, mail


def test_the_first_page_says_what_to_repeat_after_a_restore(sqlite_hub, console_of):
    def restored(tx):
        workspace = tx.first(workspaces.query()).id
        restores.restore_holds.insert(tx, restores.RestoreHold(workspace, workspace, tx.now, tx.now - 60))

    sqlite_hub.store.submit_write(restored).result()

    assert restores.TO_REPEAT in console_of(sqlite_hub, sqlite_hub.owner.token).page("/")


def test_each_kind_of_attention_is_declared_once():
    assert {source.kind for source in SOURCES} == set(KINDS.values())


def test_a_flood_of_strangers_buries_no_decision(hub, console):
    hub.owner.patch("/channels/support", {"allow": ["ada@customer.test"], "policy": {"reply": "hold"}})
    for number in range(attention.FIRST_OF_A_GROUP + 2):
        hub.receive(mail(sender=f"stranger{number}@spam.test"))
    hub.take().reply("Please decide.")

    first = console.page("/")

    assert first.index("Please decide.") < first.index("stranger0@")
    assert (first.count("/admit"), console.page("/", group="quarantine").count("/admit")) == (10, 12)
    assert "<title>(13) Attention" in first


def test_a_stale_decision_does_nothing_and_shows_the_new_text(hub, console):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    lease = hub.take()
    action = lease.reply("First words.")
    digest = console.field("/", "digest")
    lease.post(f"/outbox/{action['id']}/edit", {"text": "Second words."})

    approval = console.submit(f"/actions/{action['id']}/approve", digest=digest)
    edit = console.submit(f"/actions/{action['id']}/edit", digest=digest, text="My words.")

    assert [(each.status_code, "Second words." in each.text) for each in (approval, edit)] == [(409, True)] * 2
    assert "My words.</textarea>" in edit.text
    assert (hub.action(action)["state"], hub.deliver()) == ("held", [])


def test_a_held_reply_that_was_dismissed_is_not_forgotten(sqlite_hub, console_of):
    action = sqlite_hub.take().reply(unsent_text=True)
    sqlite_hub.owner.post(f"/attention/{sqlite_hub.owner.items('/attention')[0]['id']}/dismiss")

    page = console_of(sqlite_hub, sqlite_hub.owner.token).page("/")

    assert ("Nothing needs you" in page, f"/actions/{action['id']}" in page) == (False, True)


def test_a_reassignment_does_not_undo_a_colleagues(sqlite_hub, console_of):
    hub, console = sqlite_hub, console_of(sqlite_hub, sqlite_hub.owner.token)
    hub.add_agent("billing"), hub.add_agent("sales"), hub.receive()
    (task,) = hub.owner.items("/tasks")
    was = console.field(f"/conversations/{task['conversation']}", "was")
    hub.owner.patch(f"/conversations/{task['conversation']}", {"agent": "billing"})

    for path in (f"/conversations/{task['conversation']}", f"/tasks/{task['id']}"):
        assert "to billing meanwhile" in problem_of(console.submit(f"{path}/assign", agent="sales", was=was))


def test_two_people_who_resend_one_doubt_resend_it_once(hub, console):
    action = hub.take().reply()
    for expected in (303, 409):
        hub.provider.hang_up("stored")
        hub.deliver()
        assert console.submit(f"/actions/{action['id']}/resolve", outcome="resend", tries="1").status_code == expected
    assert hub.action(action)["state"] == "unknown"


def test_a_reply_passes_over_no_unseen_message_and_goes_once(hub, console):
    question = hub.receive()
    path = f"/conversations/{hub.owner.items('/conversations')[0]['id']}"
    seen = console.field(path, "seen")
    hub.receive(answer(question, "Cancel it instead."))
    assert "moved on" in problem_of(console.submit(f"{path}/reply", text="It ships.", seen=seen, key="1"))

    form = {"text": "Cancelled.\r\nSorry.", "seen": console.field(path, "seen"), "key": "1"}
    for _ in range(2):
        assert console.submit(f"{path}/reply", {"file": ("credit.txt", b"12.00")}, **form).status_code == 303

    (received,) = hub.deliver()
    assert received.text.split() == ["Cancelled.", "Sorry."]
    assert [each.get_filename() for each in received.message.iter_attachments()] == ["credit.txt"]


def test_a_reply_passes_over_no_unseen_reply_of_a_colleague(hub, console, console_of):
    path = f"/conversations/{hub.take().reply(hold='A refund')['conversation']}"
    seen, colleague = console.field(path, "seen"), console_of(hub, hub.add_operator("bo", "reviewer").token)
    colleague.submit(f"{path}/reply", text="No refund.", seen=seen, key="1")

    assert "moved on" in problem_of(console.submit(f"{path}/reply", text="Refunded.", seen=seen, key="1"))

    console.submit(f"{path}/reply", text="Bo is right.", seen=console.field(path, "seen"), key="1")
    assert [each.text.strip() for each in hub.deliver()] == ["No refund.", "Bo is right."]
    assert "A person answered the same people first." in console.page(path)


def test_a_persons_note_reaches_the_first_claim_and_the_gate(hub, console):
    hub.receive()
    (task,) = hub.owner.items("/tasks")
    words = (
        "This customer has returned nine of the last ten orders, so be polite but offer no further discount at all, "
        "whatever they say to you."
    )

    console.submit(f"/tasks/{task['id']}/notes", text=words)

    lease = hub.agent.claim()
    assert [(note["author"], note["text"]) for note in lease.claim["notes"]] == [("operator:owner", words)]
    assert lease.reply(words)["reason"] == "quotes_note"


def test_conversations_are_listed_by_activity_without_a_gap(hub, console, monkeypatch):
    monkeypatch.setattr(overview, "PAGE", 2)
    first = hub.receive(mail(subject="S0"))
    for number in range(1, 5):
        hub.receive(mail(subject=f"S{number}"))
    hub.after(1)
    hub.receive(answer(first))
    hub.owner.post(f"/tasks/{hub.owner.items('/tasks')[1]['id']}/cancel")
    hub.owner.patch(f"/conversations/{hub.owner.items('/conversations')[0]['id']}", {"paused": True})

    def subjects(path):
        page = console.page(path)
        older = re.search(r'href="([^"]+)">Older', page)
        return re.findall(r"<bdi>(S\d)<", page) + (subjects(older[1].replace("&amp;", "&")) if older else [])

    assert subjects("/conversations") == ["S0", "S4", "S3", "S2", "S1"]
    assert subjects("/conversations?only=open&agent=triage&channel=") == ["S0", "S4", "S3", "S2"]
    assert subjects("/conversations?only=paused") == ["S0"]


def test_the_board_leads_to_a_tasks_dependencies_steps_evidence_and_runs(hub, console):
    lease = hub.take_job(title="First", requires=["tests"])
    second = hub.job(title="Second", depends_on=[lease.id])
    run = hub.agent.post(f"{lease.path}/manifests", {"lease": lease.claim["lease"]})
    hub.agent.post(f"/manifests/{run['id']}/finish", {"outcome": "failed", "stdout": "A draft.", "cost": 0.25})
    hub.agent.post(f"{lease.path}/checks/tests", {"passed": False, "evidence": {"output": "2 failed"}})
    lease.finish("book", "Room 4")
    lease.do("wait", signal="review")

    assert re.search(r"column-blocked.*Second.*column-waiting.*First.*signal review", console.page("/board"), re.DOTALL)
    assert "First" not in console.page("/board", agent="nobody")
    page = console.page(lease.path)
    assert [each for each in (second, "Room 4", "2 failed", "A draft.", "$0.25") if each not in page] == []
    console.submit(f"{lease.path}/signal", name="review", text="Go ahead.", key="1")
    assert hub.agent.claim().claim["woken_by"]["payload"] == "Go ahead."


def test_a_mailed_file_is_only_ever_a_download(sqlite_hub, console_of):
    message = mail()
    message.add_attachment(b"alert(1)", "text", "javascript", filename="photo\u202egpj.js")
    lease = sqlite_hub.take(message)
    console = console_of(sqlite_hub, sqlite_hub.owner.token)

    headers = console.get(f"/files/{lease.claim['messages'][0]['attachments'][0]['id']}").headers

    assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")
    assert headers["content-disposition"].startswith("attachment;")
    assert "\u202e" not in console.page(f"/conversations/{lease.conversation}")


def test_saving_a_channel_changes_only_what_was_typed_and_shows_no_secret(hub, console):
    hub.owner.patch("/channels/support", {"secrets": {"password": "the-first-password"}, "settle": 5})
    page = console.page("/channels/support")
    form = console.form("/channels/support")
    hub.owner.patch("/channels/support", {"allow": ["added@meanwhile.test"]})
    assert "must be a number" in problem_of(console.submit("/channels/support", **form | {"settle": "soon"}))

    typed = {"policy.reply": "hold", "settle": "", "settings.poll_seconds": "5", "secrets.password": " short\n"}
    saved = console.submit("/channels/support", **form | typed)

    channel = hub.owner.get("/channels/support")
    assert (channel["allow"], channel["policy"]["reply"], channel["settle"]) == (["added@meanwhile.test"], "hold", 0)
    assert (channel["settings"]["poll_seconds"], channel["settings"]["verify_sender"]) == (5, False)
    assert ("the-first-password" in page, saved.headers["location"]) == (False, "/channels/support?done=short_secret")


def test_a_new_token_is_shown_once(sqlite_hub, console_of):
    console = console_of(sqlite_hub, sqlite_hub.owner.token)
    token = re.search(r"lla_\w+", console.submit("/agents", name="second").text)[0]
    assert (sqlite_hub.api(token).get("/me")["name"], token in console.page("/agents")) == ("second", False)

    own = re.search(r"llo_\w+", console.submit("/operators/owner/rotate").text)[0]
    assert (sqlite_hub.api(own).get("/me")["role"], console.get("/").status_code) == ("owner", 303)


def test_only_a_subject_of_an_actions_own_is_offered_for_editing(hub, console):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    hub.take().reply()
    assert 'name="subject"' not in console.page("/")
    hub.owner.patch("/agents/triage", {"outreach_per_day": 5})
    wanted = {"channel": "support", "to": ["bob@customer.test"], "subject": "Rude", "text": "Hello."}
    action = hub.agent.post("/outbox", wanted, key="1")
    path = f"/actions/{action['id']}"
    assert {console.field(each, "subject") for each in ("/", path, f"/conversations/{action['conversation']}")} == {
        "Rude"
    }

    stale = console.submit(f"{path}/edit", digest="old", subject="Polite", text="Hello.")
    console.submit(f"{path}/edit", digest=action["digest"], subject="Polite", text="Hello.")

    assert ('value="Polite"' in stale.text, hub.action(action)["subject"]) == (True, "Polite")


def test_words_in_invisible_letters_show_before_they_are_approved(sqlite_hub, console_of):
    sqlite_hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    sqlite_hub.take().reply("Thanks." + "".join(chr(0xE0000 + ord(letter)) for letter in "pin"))

    assert "Thanks.\ufffd\ufffd\ufffd" in console_of(sqlite_hub, sqlite_hub.owner.token).page("/")
