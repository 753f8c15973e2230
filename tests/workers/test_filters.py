"""Users' own filters, installed as a package would install them."""

import smtplib
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from letterlock_hub.errors import CannotStart
from letterlock_service.runtime.filters import Filters
from tests.support.chat import connected, shown
from tests.support.hub import RunningHub, hub_settings
from tests.support.mail import mail
from tests.support.waiting import until

SOURCE = """
    import threading
    from letterlock.filters import Verdict

    released = threading.Event()
    seen = []
    go_on = threading.Event()

    def obey(order):
        if "CRASH" in order:
            raise RuntimeError("with a-secret-in-its-text")
        if "HANG" in order:
            released.wait(60)
        if "DAWDLE" in order:
            go_on.wait(60)
        if "NONSENSE" in order:
            return True
        return Verdict("block" if "BLOCK" in order else "hold" if "HOLD" in order else "allow", "As ordered.")

    class Obedient:
        def on_message(self, arriving):
            seen.append(arriving)
            return obey(arriving.message.subject or arriving.message.text)

        async def on_action(self, action):
            seen.append(action)
            return obey(action.text)

        def on_completion(self, completion):
            verdict = obey(completion.result["order"])
            completion.result["order"] = "changed by the filter"
            return verdict

    class Lenient:
        def on_action(self, action):
            return Verdict("allow")
"""


def install(folder, **entries):
    (folder / "house_rules.py").write_text(textwrap.dedent(SOURCE))
    (info := folder / "house_rules-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-rules\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in entries.items()]
    (info / "entry_points.txt").write_text("\n".join(["[letterlock.filters]", *lines]))


@pytest.fixture(scope="module")
def _filtered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    install(folder, obedient="house_rules:Obedient", permissive="house_rules:Lenient")
    sys.path.insert(0, str(folder))
    with RunningHub(hub_settings(folder / "home", filter_seconds=1)) as running:
        sys.path.remove(str(folder))
        running.rules = sys.modules.pop("house_rules")
        yield running
        running.rules.released.set()


@pytest.fixture
def hub(_filtered, clock, provider):
    _filtered.reset(clock, provider)
    _filtered.rules.seen.clear()
    return _filtered


def filter_results(hub):
    events = hub.owner.items("/events", type="filter.ruled")
    return [(event["data"]["point"], event["data"]["filter"], event["data"]["outcome"]) for event in events]


OBJECTIONS = [("HOLD", "held_by_filter"), *((order, "filter_failed") for order in ("CRASH", "HANG", "NONSENSE"))]


def test_every_verdict_is_recorded_and_no_filter_can_change_what_it_sees(hub):
    lease = hub.take()
    lease.reply()
    assert lease.do("complete", result={"order": "fine"})["result"] == {"order": "fine"}
    assert filter_results(hub) == [
        ("admission", "obedient", "allow"),
        ("action", "obedient", "allow"),
        ("action", "permissive", "allow"),
        ("completion", "obedient", "allow"),
    ]
    arriving, action = hub.rules.seen
    assert (arriving.workspace, arriving.channel, action.to) == ("default", "support", ("ada@customer.test",))


@pytest.mark.parametrize(("order", "reason"), OBJECTIONS)
def test_an_objection_or_a_failure_quarantines_the_message(hub, order, reason):
    assert hub.take(mail(subject=order)) is None
    (message,) = hub.owner.items("/messages")
    assert (message["status"], message["reason"]) == ("quarantined", reason)
    assert "a-secret" not in message["detail"]
    hub.owner.post(f"/messages/{message['id']}/admit")
    assert hub.agent.claim()


@pytest.mark.parametrize(("order", "reason"), OBJECTIONS)
def test_an_objection_or_a_failure_holds_the_action(hub, order, reason):
    action = hub.take().reply(order)
    assert (action["state"], action["reason"], hub.deliver()) == ("held", reason, [])


@pytest.mark.parametrize("order", [order for order, _ in OBJECTIONS])
def test_an_objection_or_a_failure_escalates_the_task(hub, order):
    lease = hub.take()
    lease.reply()
    body = {"result": {"order": order}}
    assert lease.do("complete", **body) == lease.do("complete", **body)
    assert ("task_escalated", lease.id) in hub.attention()


def test_a_blocked_message_cannot_be_admitted(hub):
    assert hub.take(mail(subject="BLOCK")) is None
    (message,) = hub.owner.items("/messages")
    assert message["reason"] == "blocked_by_filter"
    assert message["detail"] == "The filter obedient blocked it: As ordered."
    assert hub.owner.refused("POST", f"/messages/{message['id']}/admit")["status"] == 409


def test_a_block_stops_an_action_an_edit_and_a_person_whatever_other_filters_say(hub):
    lease = hub.take()
    assert lease.cannot_reply("BLOCK")["code"] == "blocked_by_filter"
    assert ("action", "obedient", "block") in filter_results(hub)
    action = lease.reply("Fine")
    assert lease.refused("POST", f"/outbox/{action['id']}/edit", {"text": "BLOCK"})["code"] == "blocked_by_filter"
    by_a_person = {"conversation": lease.conversation, "text": "BLOCK"}
    assert hub.owner.refused("POST", "/outbox", by_a_person, key="k")["code"] == "blocked_by_filter"
    assert [each.text.strip() for each in hub.deliver()] == ["Fine"]


def test_a_blocked_completion_leaves_the_task_with_its_agent(hub):
    lease = hub.take()
    assert lease.cannot("complete", no_reply="Spam", result={"order": "BLOCK"}) == "blocked_by_filter"
    assert filter_results(hub)[-1] == ("completion", "obedient", "block")
    assert lease.do("complete", no_reply="Spam", result={"order": "fine"})["state"] == "done"


def test_each_completion_of_a_batch_is_judged_alone(hub):
    held = {order: hub.take_job() for order in ("BLOCK", "fine", "HOLD", "CRASH")}
    items = [{"token": lease.token, "result": {"order": order}} for order, lease in held.items()]

    for _ in range(2):
        blocked, *ended = hub.agent.post("/tasks/complete-batch", {"items": items})["items"]
        assert blocked["error"]["code"] == "blocked_by_filter"
        assert [each["task"]["state"] for each in ended] == ["done", "blocked", "blocked"]
    assert [outcome for _, _, outcome in filter_results(hub)] == ["block", "allow", "hold", "failed", "block"]


def test_a_slow_verdict_holds_up_no_other_completion_of_its_batch(hub, monkeypatch):
    monkeypatch.setattr(hub.services.filters, "seconds", 60)
    held = {order: hub.take_job() for order in ("DAWDLE", "fine")}
    items = [{"token": lease.token, "result": {"order": order}} for order, lease in held.items()]

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(hub.agent.post, "/tasks/complete-batch", {"items": items})
        try:
            until(lambda: hub.task(held["fine"].id)["state"] == "done", seconds=10)
            assert hub.task(held["DAWDLE"].id)["state"] == "running"
        finally:
            hub.rules.go_on.set()

    ended = [(each["task"]["id"], each["task"]["state"]) for each in answer.result()["items"]]
    assert ended == [(lease.id, "done") for lease in held.values()]


def test_no_filter_sees_what_the_gate_refused(hub):
    lease = hub.take()
    lease.cannot_reply(lease.token)
    assert len(hub.rules.seen) == 1


def test_a_filter_that_waits_holds_up_no_other_mail(hub):
    with smtplib.SMTP(*hub.smtp_address, local_hostname="customer.test") as slow:
        slow.ehlo()
        slow.mail("ada@customer.test")
        slow.rcpt("help@hub.test")
        slow.docmd("DATA")
        slow.send(mail(subject="HANG").as_bytes() + b".\r\n")
        hub.receive(mail(subject="Quick"))
        assert slow.getreply()[0] == 250
    assert [message["subject"] for message in hub.owner.items("/messages")] == ["Quick", "HANG"]


@pytest.mark.parametrize("target", ["house_rules:Missing", "house_rules:seen"])
def test_a_filter_that_cannot_work_ends_the_start_by_name(tmp_path, monkeypatch, target):
    install(tmp_path, broken=target)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CannotStart, match="The filter broken"):
        Filters.installed(1)
    del sys.modules["house_rules"]


@pytest.fixture
def chat(hub):
    yield from connected(hub, "telegram")


def test_filters_see_the_choices_of_a_reply_and_a_press_of_one(hub, chat):
    chat.lease.reply("Which?", choices=["HOLD it"])
    assert hub.rules.seen[-1].choices == ("HOLD it",)
    shown(hub, chat)
    chat.click("HOLD it")
    (pressed,) = until(lambda: hub.owner.items("/messages", status="quarantined"))
    assert (pressed["text"], pressed["reason"]) == ("HOLD it", "held_by_filter")
