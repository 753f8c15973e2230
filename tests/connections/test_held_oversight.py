"""How a held call reaches a person, and what is told, exported and removed of it."""

import json
from contextlib import closing

import pytest

from letterlock_hub.cluster import recovery
from letterlock_hub.tasks.table import tasks
from letterlock_ops.verify import verify
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.writing import restoring
from tests.connections.test_held import approve, held, order, shop, standing
from tests.erasure.marked import rows
from tests.support import desk as desks
from tests.support import process
from tests.support.console import Console
from tests.support.waiting import until

__all__ = ["shop"]

NOTE = "The customer Ada is three months behind with her rent, and must not be offered credit of any kind."


@pytest.fixture
def desk(hub):
    yield from (each.link() for each in desks.at(hub, "telegram"))


def test_a_call_is_decided_in_the_chat_unless_it_quotes_a_note(hub, shop, desk):
    lease = hub.take()
    call_id = held(lease)
    notification = desk.told()[-1]
    assert notification.buttons == ("Approve", "Reject")
    for words in ("A call waits", f"POST {shop.url}/orders", '"item":7', "the shared credential", call_id[4:]):
        assert words in notification.text
    assert "Approved" in desk.click("Approve")
    assert (len(shop.requests), desk.told()[-1].text[:15]) == (1, "Approved by ann")

    refund = held(lease, path="/refunds")
    desk.told()
    desk.reply("Ask her first.", post=2)
    assert (standing(hub, refund)[1], hub.owner.get(f"/calls/{refund}")["detail"]) == ("rejected", "Ask her first.")
    assert desk.told()[2].text.startswith("Rejected by ann")

    hub.owner.post(f"{lease.path}/notes", {"text": NOTE})
    held(lease, json={"name": "add_comment", "arguments": {"comment": NOTE[:90]}})
    withheld = desk.told()[-1]
    assert (withheld.buttons, "rent" in withheld.text, "Its body: see the console" in withheld.text) == (
        (),
        False,
        True,
    )
    hub.erase(conversation=lease.conversation)
    assert [rows(hub.store, table) for table in ("calls", "held_calls", "notifications")] == [[], [], []]


def test_a_push_and_a_doubt_are_told_in_the_chat(hub, shop, desk):
    lease = hub.take_job(title="Release", input={"branch": "main"})
    line = f"{'1a' * 20} {'2b' * 20} refs/heads/main\0 report-status".encode()
    held(lease, path="/shop.git/git-receive-pack", content=b"%04x%s0000" % (len(line) + 4, line))
    notification = desk.told()[-1]
    assert (notification.buttons, f"to {'2b' * 20}" in notification.text) == (("Approve", "Reject"), True)
    assert "when the agent pushes again" in desk.click("Approve")
    assert shop.requests == []
    shop.hang_up()
    approve(hub, held(lease)), desk.told()
    assert desk.told(10)[-1].text.startswith("A call may or may not have been made.")


def test_a_call_whose_task_an_older_release_erased_is_never_made(hub, shop):
    call_id = held(lease := hub.take_job())
    hub.run(hub.store.write(lambda tx: tasks.delete(tx, tasks.get(tx, lease.id))))
    approve(hub, call_id), hub.deliver()
    assert (standing(hub, call_id)[0], shop.requests) == ("cancelled", [])
    hub.erase(correspondent="nobody@stranger.test")
    assert rows(hub.store, "held_calls") == []


def test_a_stop_cancels_the_call_that_a_finished_task_has_left(hub, shop, desk):
    desk.provider.say("Order two.", chat=2)
    lease = until(hub.agent.claim)
    call_id = held(lease)
    lease.reply("I have asked for them."), lease.do("complete"), hub.deliver()
    desk.provider.say("stop", chat=2)
    until(lambda: standing(hub, call_id) == ("cancelled", "stopped"))


def test_the_console_shows_a_call_as_text_and_approves_it(hub, shop):
    lease = hub.take_job()
    call_id, long = held(lease, content="<b>two</b>"), held(lease, content="x" * 5000)
    with closing(Console(hub, hub.owner.token)) as console:
        page = console.page("/")
        assert all(words in page for words in ("&lt;b&gt;two", f"{shop.url}/orders", "the shared credential"))
        assert (
            console.form("/", f"/calls/{long}/approve")
            == {}
            != console.form(f"/calls/{long}", f"/calls/{long}/approve")
        )
        path = f"/calls/{call_id}/approve"
        assert console.post(path, data=console.form("/", path)).status_code == 303
        hub.deliver()
        assert "&#34;ok&#34;" in console.page(f"/calls/{call_id}")
        assert f"/calls/{call_id}" in console.page(lease.path)


@pytest.mark.slow
def test_the_command_line_shows_approves_and_waits(hub, shop):
    def letterlock(*words, token=hub.owner.token):
        done = process.run(*words, url=hub.url, token=token)
        assert done.returncode == 0, done.stderr
        return done.stdout

    call_id = held(lease := hub.take_job())
    assert f"{lease.id} is waiting" in letterlock("task", "wait", "--call", call_id, token=lease.token)
    assert f"letterlock call show {call_id}" in letterlock("attention", "list")
    shown = letterlock("call", "show", call_id)
    assert '{"item":7,"count":2}' in shown
    assert "is queued" in letterlock(*shown.rpartition("letterlock ")[2].split())
    assert call_id in letterlock("call", "list", "--state", "queued")


def test_why_tells_a_call_in_order_among_many_others(hub, shop):
    hub.owner.post("/tasks", {"agent": "triage"})
    call_id = held(lease := hub.agent.claim())
    approve(hub, call_id), hub.deliver()
    for _ in range(12):
        lease.get("/via/shop/orders")
    told = (
        f"Call {call_id}: triage asked shop for POST {shop.url}/orders, on behalf of owner. "
        "It was held, with the shared credential. It was approved by operator:owner. "
        "The service answered with 200."
    )
    for subject in (call_id, lease.id):
        why = hub.owner.get(f"/why/{subject}")
        assert told in why["explanation"]
        events = [each for each in why["events"] if each["subject"] == call_id]
        assert [each["type"][5:] for each in events] == ["requested", "held", "approved", "sending", "sent"]
        assert events[0]["summary"] == "A POST call to shop was requested on behalf of owner."
    assert "13 to shop, only 6 are told" in why["explanation"][-1]


def test_a_call_is_exported_and_goes_with_its_task_once_it_is_settled(hub, shop):
    call_id = held(lease := hub.take_job())
    lease.do("complete")
    lines = [json.loads(each) for each in hub.owner.request("POST", "/exports", {"format": "jsonl"}).text.splitlines()]
    assert [each["data"]["body"] for each in lines if each["type"] == "call"] == ['{"item":7,"count":2}']
    assert not {"action", "conversation"} & {each["type"] for each in lines}
    hub.after(2 * 86_400)
    hub.erase(older_than=86_400)
    assert standing(hub, call_id)[0] == "held"
    approve(hub, call_id), hub.deliver()
    hub.after(2 * 86_400)
    hub.erase(older_than=86_400)
    assert [rows(hub.store, each) for each in ("calls", "held_calls", "actions", "parts", "conversations")] == [[]] * 5


def test_a_restore_doubts_an_approved_call_and_warns_of_a_new_one(hub, shop):
    lease = hub.take_job()
    undecided, approved = held(lease), held(lease, path="/refunds")
    approve(hub, approved)
    hub.run(hub.store.write(recovery.begin, hub.clock()))
    hub.run(hub.store.write(restoring.doubt_unsent))
    hub.deliver()
    lease = hub.agent.claim()
    assert order(lease, path="/refunds").json()["code"] == "call_unknown"
    assert standing(hub, undecided) == standing(hub, held(lease, path="/new")) == ("held", "restored")
    assert (standing(hub, approved), shop.requests) == (("unknown", "restored"), [])


def test_verify_notices_a_changed_request(hub, shop):
    call_id = held(hub.take_job())
    hub.run(hub.store.write(lambda tx: held_calls.update(tx, held_calls.get(tx, call_id), body=b"{}")))
    hub.sweep()
    (fault,) = hub.run(hub.store.read(verify, hub.vault)).faults
    assert (fault.place, fault.problem) == (call_id, "its request does not match its digest")
