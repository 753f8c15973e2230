"""How the pages show corrections, stale drafts, stops, notices and retries, and set what governs them."""

import html
import re
from datetime import UTC, datetime

import pytest

from letterlock_hub.channels.table import channels
from tests.support import chat
from tests.support.console import problem_of
from tests.support.mail import answer, mail
from tests.support.waiting import until


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def telegram(hub):
    yield from chat.connected(hub, "telegram")


def words(console, path):
    """What a reader sees of the page's main part."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", console.page(path).partition("<main")[2])).split())


@pytest.mark.parametrize("waits", [{"unsent_text": True}, {"send_at": "later"}], ids=["held", "scheduled"])
def test_every_view_of_a_stale_reply_has_what_it_answers_and_what_is_newer(hub, console, waits):
    if "send_at" in waits:
        waits = {"send_at": datetime.fromtimestamp(hub.clock() + 3600, UTC).isoformat()}
    lease = hub.take(question := mail("Refund 1042."))
    action = lease.reply("1042 is refunded.", **waits)
    views = [f"/actions/{action['id']}", f"/conversations/{lease.conversation}", *["/"] * (action["state"] == "held")]
    assert [path for path in [*views, lease.path] if "Stale" in words(console, path)] == []

    hub.receive(answer(question, "I meant 1043."))

    whole = r"Stale .* It answers .* Refund 1042\. .* 1042 is refunded\. .*Newer .* I meant 1043\."
    assert [path for path in views if not re.search(whole, words(console, path))] == []
    assert "Stale" in words(console, lease.path)


def test_an_approval_from_before_a_message_shows_that_message_and_sends_nothing(hub, console):
    action = hub.take(question := mail()).reply("It ships today.", unsent_text=True)
    path, earlier = f"/actions/{action['id']}", console.field("/", "digest")
    hub.receive(answer(question, "Cancel it instead."))

    refusal = console.submit(f"{path}/approve", digest=earlier)

    assert (refusal.status_code, hub.deliver()) == (409, [])
    assert re.search(
        r"its conversation has changed.*Cancel it instead.*Approve and send anyway", refusal.text, re.DOTALL
    )
    assert console.submit(f"{path}/approve", digest=console.field(path, "digest")).status_code == 303
    assert [each.text.strip() for each in hub.deliver()] == ["It ships today."]
    assert "Stale" not in words(console, path).partition("What happened")[0]


def test_text_that_an_agent_did_not_send_says_so_and_takes_one_click(hub, console):
    lease = hub.take()
    action = lease.reply("It ships today.", unsent_text=True)
    lease.do("complete")
    assert "did not send it" in words(console, "/")

    console.submit(f"/actions/{action['id']}/approve", digest=console.field("/", "digest"))

    assert [each.text.strip() for each in hub.deliver()] == ["It ships today."]
    assert "Nothing needs you" in words(console, "/")


def test_a_tasks_page_has_its_refused_replies_and_a_shared_link_has_no_draft(hub, console, console_of):
    lease = hub.take(question := mail("Refund 1042."))
    hub.receive(second := answer(question, "I meant 1043."))
    assert lease.cannot_reply("1042 is refunded.")["code"] == "newer_message"
    lease.reply("1043 is refunded.", unsent_text=True)
    hub.receive(answer(second, "Thanks."))
    merged = hub.owner.items("/tasks", state="cancelled")[0]["id"]

    assert re.search(r"Took in .* merged .* Refused replies .* 1042 is refunded", words(console, lease.path))
    assert re.search(r"merged .* Merged into", words(console, f"/tasks/{merged}"))
    assert "cancelled" not in words(console, f"/tasks/{merged}").partition("What happened")[0]
    assert not re.search("tsk_|msg_", words(console, f"/conversations/{lease.conversation}"))
    shared = words(console_of(hub), hub.owner.post(f"/conversations/{lease.conversation}/shares")["url"])
    assert ("I meant 1043." in shared, "refunded" in shared, "Stale" in shared) == (True, False, False)


def test_a_conversation_stands_as_the_task_that_took_its_last_message_in(hub, console):
    lease = hub.take(question := mail())
    hub.receive(answer(question)), lease.cannot_reply(), lease.reply(), lease.do("complete")

    assert "merged" not in words(console, "/conversations")
    assert f'action="{lease.path}/notes"' in console.page(f"/conversations/{lease.conversation}")


def test_progress_a_stop_and_its_notice_each_say_what_they_are(hub, console, console_of, telegram):
    lease = telegram.lease
    for text in ("Looking.", "Booking."):
        lease.reply(text, progress=True), chat.shown(hub, telegram)
    telegram.say("stop")
    until(lambda: hub.standing(lease.id) == ("cancelled", "stopped"))
    chat.shown(hub, telegram)

    thread = words(console, f"/conversations/{lease.conversation}")

    assert re.search(r"\(agent\) progress .* Booking\. .* A stop word\. .* the hub stop notice .* Stopped\.", thread)
    assert "Looking." not in thread
    assert [path for path in ("/board", "/conversations", lease.path) if "stopped" not in words(console, path)] == []
    shared = words(console_of(hub), hub.owner.post(f"/conversations/{lease.conversation}/shares")["url"])
    assert ("Stopped." in shared, re.findall("hub|notice|progress|stop word", shared)) == (True, [])


def test_a_task_that_keeps_failing_has_its_error_and_its_remedies(hub, console):
    hub.add_agent("second"), hub.receive()
    for _ in range(5):
        hub.agent.claim().do("fail", error="The model answered 529.")
        hub.after(20)

    page = words(console, "/")

    assert re.search(r"Failed or stuck .* keeps being tried .* The model answered 529", page)
    assert [each for each in ("Reply yourself", "Reassign", "Cancel the task", "Dismiss") if each not in page] == []


@pytest.mark.parametrize("pause", [True, False])
def test_an_escalation_is_said_to_pause_only_if_it_does(hub, console, pause):
    lease = hub.take(question := mail("Refund it all."))
    lease.do("escalate", reason="Too large a refund.", pause=pause)
    hub.receive(answer(question, "And another thing."))

    pages = [words(console, path) for path in ("/", f"/conversations/{lease.conversation}")]

    assert [("paused" in page.lower(), "Too large a refund." in page, "back" in page) for page in pages] == [
        (pause, True, True)
    ] * 2
    assert ("And another thing." if pause else "Refund it all.") in pages[0]


def test_the_channel_form_sets_how_it_listens_and_stores_no_default(hub, console, telegram):
    def saved(**typed):
        assert console.submit("/channels/chat", **console.form("/channels/chat") | typed).status_code == 303
        rules = hub.run(hub.store.read(channels.must_get, channel_id)).rules
        notices = rules.policy.stop_notice, rules.policy.escalation_notice, rules.policy.failure_notice
        return rules.on_new_message, rules.stop_words, *notices

    channel_id = hub.owner.get("/channels/chat")["id"]
    assert console.form("/channels/chat")["policy.stop_notice"] == "Stopped."
    assert saved(**{"policy.undo": "5"}) == ("steer", ["/stop", "stop"], None, None, None)
    typed = {"policy.stop_notice": "Halted.", "policy.escalation_notice": "off", "policy.failure_notice": "On"}
    assert saved(on_new_message="queue", stop_words="halt", **typed) == ("queue", ["halt"], "Halted.", False, True)
    assert saved() == ("queue", ["halt"], "Halted.", False, True)
    assert saved(on_new_message="", stop_words="", **dict.fromkeys(typed, "")) == ("steer", [], None, None, None)


def test_a_new_channel_has_the_usual_stop_words(hub, console):
    typed = {"name": "second", "agent": "triage", "settings.address": "two@hub.test", "settings.smtp": hub.provider.url}
    form = console.form("/new-channel/email")

    console.submit("/new-channel/email", **form | typed | {"allow": "*"})

    assert form["stop_words"].split() == hub.owner.get("/channels/second")["stop_words"] == ["/stop", "stop"]


def test_an_owner_sets_an_agents_retries_and_nothing_else_of_it(hub, console):
    hub.owner.patch("/agents/triage", {"outreach_per_day": 7})
    for typed, stored, shown in [("0.5 30,600", [0.5, 30, 600], "0.5, 30, 600"), ("None", [], "none"), ("", None, "")]:
        console.submit("/agents/triage/retry", retry=typed)
        console.submit("/agents/triage/budget", outreach_per_day="7")
        (agent,) = hub.owner.items("/agents")
        assert (agent["retry"], console.field("/agents", "retry")) == (stored, shown)
    console.submit("/agents/triage/retry", retry="5")
    assert hub.owner.items("/agents")[0]["outreach_per_day"] == 7
    assert "attempt” (entry 1) must be a number." in problem_of(console.submit("/agents/triage/retry", retry="soon"))


def test_an_owner_sets_an_agents_priority_and_sees_a_jobs_options(hub, console):
    for typed, stored in [("-3", -3), ("", None)]:
        console.submit("/agents/triage/priority", priority=typed)
        assert (hub.owner.items("/agents")[0]["priority"], console.field("/agents", "priority")) == (stored, typed)
    hub.job(title="The holder", lock="<b>")
    page = console.get(f"/tasks/{hub.job(lock='<b>', delay=600, priority=7, expires_in=60, retry=[1.5, 30])}").text
    for shown in ("The holder", "&lt;b&gt;", "Offered", "<dd>7</dd>", "Must start by", "After 1.5, 30 seconds"):
        assert shown in page


def test_an_owner_sets_the_time_zone_of_their_own_workspace(hub, console, console_of):
    other = console_of(hub, hub.add_workspace("acme").token)

    other.submit("/workspace/timezone", timezone="europe/berlin")

    assert [each.field("/agents", "timezone") for each in (other, console)] == ["Europe/Berlin", "UTC"]
    assert "must name a time zone" in problem_of(other.submit("/workspace/timezone", timezone="Mars"))
