"""What an erasure does with open work, with other people, and when it is held up or cut short."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from letterlock_connectors.contract import Incoming, Person
from letterlock_hub.channels import table
from letterlock_hub.conversations import files
from letterlock_hub.conversations.messages import messages
from letterlock_hub.store import Statement, metadata, scanning
from letterlock_service import intake
from letterlock_service.eraser import Eraser
from letterlock_service.erasure import blobs, removal
from tests.erasure import marked
from tests.erasure.marked import ADA, BOB, PRIVATE, from_ada, word
from tests.support import chat
from tests.support.mail import answer, delivery_report, mail
from tests.support.mailbox import Mailbox
from tests.support.waiting import until


def senders(hub):
    return [message["sender"]["address"] for message in hub.owner.items("/messages", direction="in")]


def test_a_send_in_flight_is_waited_for_and_nothing_goes_twice_or_after_it(hub, faults):
    lease = hub.take(first := from_ada("question"))
    lease.reply("The first.")
    lease.reply("The second.", follow_up=True)
    stall = hub.provider.stall("stored")
    sending = hub.start(hub.delivery_worker.drain())
    assert stall.reached.wait(30)

    counts = hub.owner.post("/erasures", {"correspondent": ADA, "dry_run": True})["counts"]
    erasure = hub.erase(correspondent=ADA)

    assert [counts[name] for name in ("open_tasks", "unsent_actions", "sends_in_flight")] == [1, 1, 1]
    assert (erasure["state"], erasure["reason"]) == ("waiting", "send_in_flight")
    assert lease.cannot_reply("A third.", follow_up=True)["code"] == "cannot_reply"
    hub.receive(answer(first, "A new question.", sender=ADA))
    hub.clock.advance(15 * 60 + 1)
    assert ("erasure_waiting", erasure["id"]) in hub.attention()
    stall.release()
    sending.result(30)
    hub.erase()
    assert hub.owner.get(f"/erasures/{erasure['id']}")["state"] == "done"
    assert [each.text for each in hub.deliver()] == ["The first."]
    assert hub.agent.claim().texts == ["A new question."]
    assert (hub.attention(), faults()) == ([], [])


def test_a_send_that_outlasts_its_deadline_is_erased_and_its_late_answer_brings_nothing_back(hub, faults):
    hub.owner.patch("/channels/support", {"on_unknown": "resend"})
    hub.take(from_ada("question")).reply(word("reply"))
    stall = hub.provider.stall("stored")
    sending = hub.start(hub.delivery_worker.drain())
    assert stall.reached.wait(30)
    hub.after(1000)

    assert hub.erase(correspondent=ADA)["counts"]["unsent_actions"] == 1
    stall.release()
    sending.result(30)

    hub.after(1000)
    assert len(hub.deliver()) == 1
    assert (marked.columns_with_marks(hub.store), faults()) == (set(), [])


def test_after_each_transaction_the_hub_verifies_and_another_process_can_go_on(hub, faults, monkeypatch):
    monkeypatch.setattr(removal, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(scanning, "WINDOW", 2)
    monkeypatch.setattr(blobs, "LOOSE_PER_SCAN", 2)
    first = hub.receive(from_ada("first"))
    for number in range(3):
        lease = hub.agent.claim()
        hub.receive(answer(first, word(f"more{number}"), sender=ADA))
        lease.reply(word("reply"), anyway=True)
        lease.do("complete")
    hub.deliver()
    asked = hub.owner.post("/erasures", {"correspondent": ADA})

    steps = 0
    while hub.run(hub.store.write(removal.remove_some, hub.vault, asked["id"], lease.conversation)) == "more":
        steps += 1
        assert (faults(), hub.agent.claim()) == ([], None)
    again = hub.erase(correspondent=ADA)

    assert steps >= 3
    assert again["state"] == hub.owner.get(f"/erasures/{asked['id']}")["state"] == "done"
    assert (marked.columns_with_marks(hub.store), faults()) == (set(), [])


def test_a_shared_conversation_goes_whole_or_is_kept_whole(hub):
    hub.receive(from_ada("alone", cc="friend@customer.test"))
    both = hub.receive(mail("We ask together.", sender=BOB, cc=ADA))
    hub.receive(answer(both, "Me too.", sender=ADA))
    hub.receive(mail("A longer address.", sender=f"x{ADA}"))
    shared = hub.owner.items("/conversations")[1]["id"]

    kept = hub.erase(correspondent=ADA, keep_shared=True)
    assert (kept["shared"], senders(hub)) == ([shared], [BOB, ADA, f"x{ADA}"])

    assert hub.erase(correspondent=ADA, whole_shared=True)["shared"] == [shared]
    assert senders(hub) == [f"x{ADA}"]


def test_who_once_asked_for_answers_to_go_to_the_person_is_still_someone_else(hub):
    hub.receive(mail("For Ada.", sender=BOB, reply_to=ADA))
    hub.receive(mail("My own matter.", sender=BOB, cc=ADA))
    own = hub.owner.items("/conversations")[1]["id"]

    assert hub.erase(correspondent=ADA, keep_shared=True)["shared"] == [own]
    assert [message["conversation"] for message in hub.owner.items("/messages")] == [own]


@pytest.mark.parametrize("person", ["4711", "BRIEN", "brien@customer.test"])
def test_anothers_bounce_that_only_looks_like_the_persons_stays(sqlite_hub, person):
    hub, other = sqlite_hub, "o'brien@customer.test"
    hub.take(mail(sender=other)).reply("Order 4711 ships today.")
    (sent,) = hub.deliver()
    hub.receive(delivery_report(sent.raw, {other: "failed"}), sender="")

    assert hub.erase(correspondent=person, compact=False)["counts"]["messages"] == 0
    assert hub.erase(correspondent=other, compact=False)["counts"]["messages"] == 3


def test_another_workspace_keeps_its_copy_of_the_same_mail(hub):
    other = hub.add_workspace("other")
    hub.add_agent("triage", other)
    hub.add_channel("support", "help@other.test", other)
    letter = hub.receive(from_ada("both"), to=["help@hub.test", "help@other.test"])

    hub.erase(correspondent=ADA)

    (message,) = other.items("/messages", q=word("both"))
    assert (senders(hub), other.request("GET", f"/messages/{message['id']}/raw").content) == ([], letter.as_bytes())


def test_bytes_stay_while_a_message_or_an_unsent_action_needs_them(hub, faults):
    letter = from_ada("body")
    letter.add_attachment(b"a contract", "application", "pdf", filename="contract.pdf")
    hub.add_channel("sales", "sales@hub.test")
    hub.receive(letter, to=["help@hub.test", "sales@hub.test"])
    first, second = hub.owner.items("/messages")
    forward = {"channel": "support", "to": [BOB], "attachments": [first["attachments"][0]["id"]]}
    hub.owner.post("/outbox", forward, key="forward")

    hub.erase(conversation=first["conversation"])
    assert hub.owner.request("GET", f"/messages/{second['id']}/raw").content == letter.as_bytes()
    hub.erase(conversation=second["conversation"])

    (sent,) = hub.deliver()
    assert [part.get_content() for part in sent.message.iter_attachments()] == [b"a contract"]
    assert faults() == []


def test_bytes_that_come_into_use_during_the_walk_stay(hub, faults):
    hub.add_channel("sales", "sales@hub.test")
    letter = hub.receive(from_ada("body"))
    asked, workspace = hub.owner.post("/erasures", {"correspondent": ADA}), hub.owner.items("/workspaces")[0]["id"]
    conversation = hub.owner.items("/conversations")[0]["id"]
    hub.run(hub.store.write(removal.remove_some, hub.vault, asked["id"], conversation))
    loose, since = hub.run(hub.store.read(blobs.loose, workspace)), len(hub.owner.items("/events"))

    hub.receive(letter, to=["sales@hub.test"])
    hub.run(hub.store.write(blobs.collect_garbage, workspace, list(loose.items()), set(), since))

    assert [hub.run(hub.store.read(files.content_of, workspace, digest)) for digest in loose] == [letter.as_bytes()]


def test_an_erased_job_leaves_no_copy_with_the_task_that_waited_for_it(hub, faults):
    lease = hub.take()
    jobs = [lease.post("/tasks", {"title": title})["id"] for title in (word("title"), "Another")]
    lease.do("wait", tasks=jobs, step="waited")
    for result in (word("result"), "Kept"):
        hub.agent.claim().do("complete", result=result)
    blocked = hub.job(depends_on=[open_job := hub.job(title=word("open"))])

    hub.erase(job=jobs[0])
    hub.erase(job=open_job)

    assert [each["result"] for each in hub.agent.claim().claim["woken_by"]["tasks"]] == [None, "Kept"]
    assert hub.attention() == [("task_failed", blocked)]
    assert (marked.columns_with_marks(hub.store), faults()) == (set(), [])


@pytest.mark.parametrize("cure", ["retry", "unlink"])
def test_a_job_whose_dependency_was_erased_runs_only_on_a_persons_word(hub, faults, cure):
    erased, other = hub.job(), hub.job()
    job = hub.job(depends_on=[erased, other])
    hub.erase(job=erased)
    hub.owner.post(f"/tasks/{other}/cancel")
    hub.owner.post(f"/tasks/{other}/retry")
    hub.agent.claim().do("complete")
    assert (hub.agent.claim(), hub.attention()) == (None, [("task_failed", job)])

    if cure == "retry":
        hub.owner.post(f"/tasks/{job}/retry")
    else:
        hub.owner.delete(f"/tasks/{job}/dependencies/{erased}")

    lease = hub.agent.claim()
    assert (lease.id, [each["id"] for each in lease.claim["dependencies"]], faults()) == (job, [other], [])


def test_the_gate_protects_erased_words_for_whoever_writes_them_next(hub):
    hub.receive(mail(PRIVATE, sender=ADA))
    hub.run(hub.services.indexer.catch_up(hub.owner.items("/workspaces")[0]["id"]))
    assert marked.rows(hub.store, "first_writers")

    hub.erase(correspondent=ADA)

    assert marked.rows(hub.store, "first_writers") == []
    hub.take(mail(PRIVATE, sender=BOB))
    assert hub.take(mail(sender="carol@customer.test")).reply(PRIVATE)["reason"] == "quotes_other_conversation"


def test_a_reaction_to_anothers_message_goes_and_the_message_stays(hub):
    hub.receive(mail(sender=BOB))

    def react(tx):
        (message,) = tx.all(messages.query())
        messages.update(tx, message, reactions={"+1": ["U0ADA", "U0BOB"], "eyes": ["U0ADA"]})

    hub.run(hub.store.write(react))
    hub.erase(correspondent="U0ADA")

    assert [message["reactions"] for message in hub.owner.items("/messages")] == [{"+1": ["U0BOB"]}]


def test_an_owners_own_rule_is_named_and_left(sqlite_hub):
    sqlite_hub.owner.patch("/channels/support", {"allow": [ADA]})

    assert sqlite_hub.erase(correspondent=ADA, compact=False)["channels"] == ["support"]
    assert sqlite_hub.owner.get("/channels/support")["allow"] == [ADA]


def test_a_file_is_rewritten_only_if_another_program_has_rewritten_it(sqlite_hub):
    hub, path = sqlite_hub, sqlite_hub.settings.home / "letterlock.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:

        def rewrites():
            hub.receive(from_ada("body"))
            (before,) = database.execute("PRAGMA schema_version").fetchone()
            assert hub.erase(correspondent=ADA)["state"] == "done"
            return database.execute("PRAGMA schema_version").fetchone()[0] - before

        assert rewrites() == 0
        # Without `secure_delete`, the end of one long row is written over what is left of another.
        database.executescript(
            "PRAGMA secure_delete=OFF; CREATE TABLE long (words); VACUUM; BEGIN;"
            "INSERT INTO long VALUES (replace(hex(zeroblob(9000)), '00', 'okapi'));"
            "DELETE FROM long; INSERT INTO long VALUES (zeroblob(4100)); COMMIT"
        )
        assert [rewrites(), rewrites()] == [1, 0]
    assert b"okapi" not in subprocess.check_output(["cat", path])  # Closing it in this process would end its locks.


def test_it_is_not_done_while_a_reader_keeps_old_pages(sqlite_hub):
    hub, home = sqlite_hub, sqlite_hub.settings.home
    hub.receive(from_ada("body"))

    with closing(sqlite3.connect(home / "letterlock.db", isolation_level=None)) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM messages").fetchall()
        path = f"/erasures/{hub.erase(correspondent=ADA)['id']}"
        assert hub.run(Eraser(hub.services).drain())
        assert hub.owner.get(path)["reason"] == "reader_open"
    hub.erase()

    assert (hub.owner.get(path)["state"], marked.files_with_marks(home)) == ("done", [])


def test_what_names_no_one_person_is_refused(sqlite_hub):
    hub = sqlite_hub
    task = hub.take().id
    people = ["", " ", "*", "*@customer.test", "@customer.test", "Ada <ada@customer.test>", "ada", "help@hub.test", []]
    bodies = [{}, {"correspondent": ADA, "job": task}, {"job": task}, {"older_than": 30}, {"older_than": True}]

    for body in [*bodies, *({"correspondent": each} for each in people)]:
        assert hub.owner.refused("POST", "/erasures", body)["code"] == "invalid_request", body

    assert hub.owner.items("/erasures") == []
    assert hub.erase(correspondent=" mailto:Ada@Customer.TEST\n")["counts"]["messages"] == 1


def test_any_providers_id_of_a_person_can_be_erased(sqlite_hub):
    hub = sqlite_hub
    channel = {"name": "chat", "kind": "telegram", "agent": "triage", "allow": ["*"]}
    hub.owner.post("/channels", channel | {"secrets": {"bot_token": "1:never-used-token"}})
    people = ["-1001234", "1001234", "+15550100", "c5a1e2b4-7d3f-4a60-9b1e-0f2d3c4b5a69", "29:1Ab_c-D", "UABCDEFG"]

    def say(tx, person):
        where = next(each for each in table.every_channel(tx) if each.name == "chat")
        said = Incoming(person.encode(), person, Person(person, verified=True), text="Hello", thread=person)
        intake.take(tx, hub.vault, where, where.account, said, ())

    for person in [*people, "ada"]:
        hub.run(hub.store.write(say, person))

    hub.erase(correspondent="user:ada")

    while people:
        hub.erase(correspondent=people.pop(0))
        assert senders(hub) == people


@pytest.mark.slow
def test_reading_a_mailbox_afresh_brings_back_neither_mail_nor_answers(hub, dovecot, faults):
    mailbox = Mailbox(hub, account := dovecot.account()).connect(since="2020-01-01T00:00:00Z")
    hub.supervise()
    account.append(question := from_ada("question"))
    mailbox.stored(1)
    hub.agent.claim().reply(word("reply"))
    hub.deliver()
    account.append(answer(question, word("byhand"), sender="help@hub.test", to=ADA), folder="Sent")
    mailbox.stored(2, "out")
    until(lambda: len(account.read("Sent")) == 2)

    hub.erase(correspondent=ADA)
    hub.stop_supervising()
    hub.run(hub.store.write(lambda tx: tx.run(Statement(metadata.tables["cursors"].delete()))))
    hub.supervise()

    assert mailbox.subjects_through("new") == ["new"]
    until(lambda: any(str(value).endswith(":Sent") for row in marked.rows(hub.store, "cursors") for value in row))
    assert (marked.columns_with_marks(hub.store), faults()) == (set(), [])


@pytest.fixture(params=["slack", "discord", "telegram"])
def chatting(hub, request):
    yield from chat.connected(hub, request.param)


@pytest.mark.slow
def test_a_chat_is_erased_by_its_users_id_and_begins_afresh(hub, chatting):
    (person,) = senders(hub)
    chatting.lease.reply(word("reply"))
    chat.shown(hub, chatting)
    chatting.say(word("said"))
    until(lambda: len(senders(hub)) == 2)

    hub.erase(correspondent=person)

    assert marked.columns_with_marks(hub.store) == set()
    assert not [name for name in ("conversations", "messages", "actions", "blobs") if marked.rows(hub.store, name)]
    chatting.redeliver()
    chatting.say("Back again.")
    assert hub.agent.claim(wait=30).texts == ["Back again."]
    assert senders(hub) == [person]
