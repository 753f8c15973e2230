"""Who is shown a note: every task of its conversation, or operators alone."""

import json
from contextlib import closing

import pytest

from letterlock_hub.tasks import notes
from tests.support.console import Console, problem_of
from tests.support.mail import mail

HANDOVER, PRIVATE = "I already refunded her.", "Suspected of fraud."


def noted(lease):
    return [each["text"] for each in lease.claim["notes"]]


def note(hub, lease, text, **how):
    return hub.owner.post(f"{lease.path}/notes", {"text": text, **how})


@pytest.mark.parametrize("ending", ["done", "cancelled", "escalated", "taken over"])
def test_a_persons_note_reaches_the_next_task(hub, by_mail, ending):
    first = by_mail.asks()
    if ending == "done":
        first.do("complete", no_reply="Nothing is asked.")
    elif ending == "cancelled":
        hub.owner.post(f"{first.path}/cancel")
    elif ending == "escalated":
        first.do("escalate", reason="A refund.", pause=False)
    else:
        first.do("escalate", reason="A refund.")
        hub.owner.post("/outbox", {"conversation": first.conversation, "text": "Done."}, key="by hand")
        hub.owner.patch(f"/conversations/{first.conversation}", {"paused": False})
    written = note(hub, first, HANDOVER)

    later = by_mail.asks("Where is my refund?")

    assert (written["audience"], written["task"]) == ("agent", first.id)
    assert later.id != first.id
    assert later.claim["notes"] == later.get(f"{later.path}/claim")["notes"] == [written]


def test_notes_go_on_to_every_later_task_and_to_no_other_conversation(hub, room):
    for number, sender in enumerate(["ada", "bob"]):
        lease = room.asks(by=sender)
        lease.do("notes", text=f"Note {number}")
        lease.do("complete", no_reply="Noted.")

    assert noted(room.asks()) == ["Note 0", "Note 1"]
    assert noted(room.asks(room="another")) == noted(hub.take(mail())) == []


def test_an_agents_many_notes_do_not_crowd_out_a_persons(hub, room):
    first = room.asks()
    note(hub, first, HANDOVER)
    for number in range(notes.NOTES_IN_A_CLAIM):
        first.do("notes", text=str(number))
    first.do("complete", no_reply="Noted.")

    assert noted(room.asks()) == [HANDOVER, *map(str, range(1, notes.NOTES_IN_A_CLAIM))]


def test_only_as_many_long_notes_as_fit_are_handed_on(room):
    first = room.asks()
    for text in ("short", "a" * 300_000, "b" * 300_000):
        first.do("notes", text=text)
    first.do("complete", no_reply="Noted.")

    assert [text[:5] for text in noted(room.asks())] == ["short", "bbbbb"]


@pytest.mark.parametrize("author", ["operator", "task"])
def test_no_agents_or_tasks_token_reads_a_note_for_the_team(hub, by_mail, author):
    first = by_mail.asks()
    job = first.post("/tasks", {"title": "Look into it"})["id"]
    written = (hub.owner if author == "operator" else first).post(
        f"{first.path}/notes", {"text": PRIVATE, "audience": "team"}
    )
    hub.owner.post(f"/tasks/{job}/notes", {"text": PRIVATE, "audience": "team"})
    first.do("release")
    leases = [hub.agent.claim(), hub.agent.claim()]
    again = next(each for each in leases if each.id == first.id)
    paths = [f"{first.path}/notes", f"/tasks/{job}/notes", "/tasks", "/messages?q=fraud", "/conversations?q=fraud"]
    read = [token.call("GET", path) for token in (again, hub.agent) for path in paths]
    read += [again.get(f"{again.path}/claim"), *(each.claim for each in leases)]
    again.do("complete", no_reply="Noted.")
    read.append(by_mail.asks("Hello?").claim)

    assert [words for words in ("fraud", "nte_") if words in json.dumps(read)] == []
    assert hub.add_operator("vera", "viewer").items(f"{first.path}/notes") == [written]
    (entry,) = (
        each for each in hub.owner.items(f"/conversations/{first.conversation}/timeline") if each["text"] == PRIVATE
    )
    assert entry["summary"].endswith("Only operators can read it.")


def test_an_unknown_audience_is_refused(hub):
    lease = hub.take()

    assert "audience" in lease.refused("POST", f"{lease.path}/notes", {"text": "x", "audience": "all"})["detail"]


def test_the_console_asks_who_may_read_a_note_and_shows_the_answer(hub):
    lease = hub.take()
    with closing(Console(hub, hub.owner.token)) as console:
        assert (
            "who can read it" in problem_of(console.submit(f"{lease.path}/notes", text=PRIVATE, audience="all")).lower()
        )
        for text, audience in ((HANDOVER, "agent"), (PRIVATE, "team")):
            assert console.submit(f"{lease.path}/notes", text=text, audience=audience).status_code == 303
        pages = [console.page(path) for path in (lease.path, f"/conversations/{lease.conversation}")]

    assert [each["text"] for each in lease.items(f"{lease.path}/notes")] == [HANDOVER]
    for page in pages:
        places = [page.index(words) for words in (">Team and agent<", HANDOVER, ">Team only<", PRIVATE)]
        assert places == sorted(places)
