"""`why` and the timeline."""

import re

from letterlock_service import wording
from tests.support import source
from tests.support.mail import mail


def why(hub, subject):
    return " ".join(hub.owner.get(f"/why/{subject}")["explanation"])


def first_message(hub):
    return hub.owner.items("/messages")[0]["id"]


def test_a_quarantined_message_and_then_who_admitted_it(hub):
    hub.owner.patch("/channels/support", {"allow": []})
    hub.receive()
    message = first_message(hub)
    assert "does not allow its sender" in why(hub, message)
    assert "made no task" in why(hub, message)
    hub.add_operator("ana", "reviewer").post(f"/messages/{message}/admit")
    assert "admitted by operator:ana" in why(hub, message)
    assert "no worker of triage has claimed" in why(hub, message)


def test_a_task_that_ended_without_a_reply_shows_its_refusals_and_its_agents_words(hub):
    lease = hub.take()
    lease.cannot_reply("<think>Hm</think>")
    lease.do("complete", no_reply="I give up.")
    told = why(hub, first_message(hub))
    for part in ("chose not to reply", "I give up.", "agent:triage", "reasoning block", "ended without one"):
        assert part in told


def test_a_rejected_reply_names_who_rejected_it_and_why(hub):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    lease = hub.take()
    action = lease.reply()
    assert "waits for a person" in why(hub, lease.id)
    hub.add_operator("ana", "reviewer").post(f"/outbox/{action['id']}/reject", {"reason": "Too curt."})
    for subject in (first_message(hub), lease.id, action["id"]):
        assert re.search(r"is rejected.*operator:ana.*Too curt.*Nothing went out", why(hub, subject))


def test_a_sent_message_leads_to_its_action_and_approver(hub):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    action = hub.take().reply()
    hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})
    hub.deliver()
    for message in hub.owner.items("/messages"):
        assert hub.owner.get(f"/why/{message['id']}")["sent"] is True
        assert "approved by operator:owner" in why(hub, message["id"])


def test_a_doubtful_send_and_a_persons_answer_and_a_job(hub):
    lease = hub.take()
    hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "Ana here."}, key="k")
    hub.provider.hang_up("stored")
    hub.deliver()
    assert re.search(r"by operator:owner is unknown.*Whether it went out is unknown", why(hub, lease.id))
    job = hub.owner.post("/tasks", {"agent": "triage"})
    assert why(hub, job["id"]) == f"Task {job['id']} of triage is ready. It is on behalf of owner."
    assert hub.owner.refused("GET", "/why/cnv_1")["status"] == 404


def test_the_timeline_has_everything_in_order_with_its_words(hub):
    lease = hub.take(mail("Question"))
    lease.do("notes", text="Note")
    action = lease.reply("Draft")
    lease.post(f"/outbox/{action['id']}/edit", {"text": "Answer"})
    hub.deliver()

    entries = hub.owner.items(f"/conversations/{lease.conversation}/timeline")

    assert [(entry["type"], entry["text"].strip()) for entry in entries if entry["text"]] == [
        ("message.received", "Question"),
        ("task.noted", "Note"),
        ("action.edited", "Answer"),
        ("message.sent", "Answer"),
    ]
    assert entries[2]["summary"] == "The task was claimed, for attempt 1."


def test_every_event_of_a_conversation_has_a_sentence():
    rules = source.text("letterlock_hub", "letterlock_outbox")
    recorded = set(re.findall(r'"((?:message|conversation|task|action|filter)\.[a-z_]+)"', rules))
    assert len(recorded) > 20
    assert recorded <= set(wording.EVENTS)


def test_a_blocked_job_names_the_dependencies_that_are_not_done(hub):
    done = hub.take_job()
    done.do("complete")
    pending = hub.job()

    assert why(hub, hub.job(depends_on=[done.id, pending])).endswith(f"It needs {pending} (ready).")


def test_a_waiting_task_says_what_would_wake_it(hub):
    expecting, lease = hub.take_job(), hub.take()
    expecting.do("expect", **{"from": "*@service.test"})
    other = lease.post("/tasks", {"title": "Look it up"})["id"]
    due = lease.do("wait", signal="go", message=True, tasks=[other])["due_at"]

    assert "It is woken on a verified mail from *@service.test, or at 20" in why(hub, expecting.id)
    causes = f'on the signal "go", or on its conversation\'s next message, or at the end of {other}'
    assert f"It is woken {causes}, or at {due[:10]} {due[11:19]} UTC." in why(hub, lease.id)
