"""The chat page, as a channel: what goes in, what is shown, and whose it is."""

import re
from contextlib import ExitStack, closing

import pytest

from letterlock_outbox.delivery import attempts
from letterlock_service.views import chat
from tests.support.chat_page import Chatter, add_chat
from tests.support.console import problem_of


@pytest.fixture
def chatter_of(hub):
    with ExitStack() as stack:
        yield lambda api: stack.enter_context(closing(Chatter(hub, api.token)))


@pytest.fixture
def me(hub, chatter_of):
    add_chat(hub)
    return chatter_of(hub.owner)


def test_a_post_is_stored_once_and_only_what_was_sent_comes_back(hub, me):
    for _ in range(2):
        me.say("Where is it?", {"file": ("../order.txt", b"4711", "text/plain")}, key="same")
    lease = hub.agent.claim()
    (message,) = lease.claim["messages"]
    assert (message["attachments"][0]["filename"], lease.claim["task"]["responsible"]) == ("order.txt", "owner")
    assert me.status() == "typing"

    lease.do("notes", text="A private remark.")
    for step in ("Looking", "Still looking"):
        lease.reply(step, progress=True), hub.deliver()
    lease.reply("*As typed*", format="text", interim=True), hub.deliver()
    held = lease.reply("It is **here**.", hold="Check it.", attachments=[lease.upload("label.txt", b"label")["id"]])
    lease.do("complete"), hub.deliver()
    assert (me.said(), me.status()) == (["Where is it?", "Still looking", "*As typed*"], "held")
    assert not re.search("private remark|Check it|label.txt", me.page("/chat"))
    assert "It is <strong>here</strong>." in me.page("/")

    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
    assert me.said()[-1] == "*As typed*"
    hub.deliver()
    assert (me.said()[-1], me.status()) == ("It is here.", None)
    assert [me.get(path).content for path in re.findall(r'"(/files/\w+)" download', me.page("/chat"))] == [
        b"4711",
        b"label",
    ]

    me.say("Other words", key="same")
    assert me.said()[-1] == "Other words"


def test_each_operator_has_a_chat_of_their_own_and_a_viewer_cannot_write(hub, me, chatter_of):
    rita, vera = (chatter_of(hub.add_operator(*each)) for each in [("rita", "reviewer"), ("vera", "viewer")])
    rita.say("Which size?")
    lease = hub.agent.claim()
    assert lease.claim["task"]["responsible"] == "rita"
    offer = lease.reply("Pick one.", choices=["Small", "Large"])
    lease.do("complete"), hub.deliver()

    assert [each.choose(offer, n).status_code for each, n in [(me, 1), (vera, 1), (rita, 3), (rita, "?")]] == [
        409,
        403,
        409,
        409,
    ]
    assert [rita.choose(offer, 2).status_code for _ in range(2)] == [303, 303]
    assert vera.try_saying("Hello").status_code == 403
    assert (rita.said(), me.said(), vera.said()) == (["Which size?", "Pick one.", "Large"], [], [])

    hub.owner.patch("/channels/desk", {"allow": [lease.claim["messages"][0]["sender"]["address"]]})
    me.say("Let me in")
    assert "waits to be admitted" in me.page("/chat")

    hub.owner.delete("/operators/rita")
    assert chatter_of(hub.add_operator("rita", "reviewer")).said() == []
    assert hub.agent.claim().claim["task"]["responsible"] is None


def test_the_page_says_what_it_waits_for(hub, me):
    me.say("One")
    assert me.status() == "starting"
    hub.after(5)
    assert me.status() == "not_running"

    lease = hub.agent.claim()
    me.say("No, two")
    lease.cannot_reply("To one.")
    me.say("stop"), hub.deliver()
    assert (hub.standing(lease.id), me.status()) == (("cancelled", "stopped"), None)

    me.say("Three"), hub.agent.claim().do("fail", error="Traceback: a secret place")
    assert me.status() == "retrying"
    hub.after(60), hub.agent.claim().do("fail", error="Traceback: a secret place", retry=False), hub.deliver()
    assert me.status() == "failed"
    assert "Traceback" not in me.page("/chat")

    me.say("Four"), hub.agent.claim().do("complete", no_reply="Nothing to say.")
    assert me.status() == "unanswered"
    me.say("/new"), hub.deliver()
    assert (me.status(), 'class="afresh"' in me.page("/chat")) == (None, True)
    me.say("Five")
    lease = hub.agent.claim()
    assert "Four" not in str(lease.claim["history"])
    lease.do("escalate", reason="Too hard.")
    assert me.status() == "escalated"


def test_an_operator_can_be_a_contact_whom_a_task_asks(hub, me):
    contact = {"channel": "desk", "to": hub.owner.items("/operators")[0]["id"]}
    hub.owner.patch("/agents/triage", {"contacts": {"boss": contact}})
    asking = hub.take()
    asking.do("ask", contact="boss", text="May I refund it?"), hub.deliver()
    assert me.said() == ["May I refund it?"]

    me.say("You may.")
    assert (me.said(), hub.agent.claim().id) == (["May I refund it?", "You may."], asking.id)


def test_a_send_that_a_crash_cuts_off_mends_itself_and_shows_once(hub, me, chatter_of):
    me.say("Hello")
    reply = hub.agent.claim().reply("Hello to you.")
    hub.run(hub.store.write(attempts.begin, reply["id"], hub._node))
    hub.restart()
    me = chatter_of(hub.owner)
    assert (hub.action(reply)["state"], me.said()) == ("unknown", ["Hello"])

    hub.after(5), hub.deliver()
    assert (hub.action(reply)["state"], me.said(), hub.attention()) == ("sent", ["Hello", "Hello to you."], [])


def test_history_comes_in_pages_and_is_searched_explained_exported_and_erased(hub, me, monkeypatch):
    me.say("A walrus"), me.say("A seal")
    lease = hub.agent.claim()
    lease.reply("Two animals."), lease.do("complete"), hub.deliver()
    monkeypatch.setattr(chat, "PAGE_SIZE", 2)
    assert me.said() == ["A seal", "Two animals."]
    assert me.said(before=re.search(r"before=(\d+)", me.page("/chat"))[1]) == ["A walrus"]

    (found,) = hub.owner.items("/messages", q="walrus")
    assert hub.owner.get(f"/why/{found['id']}")["explanation"]
    assert (
        "A walrus"
        in hub.owner.request(
            "POST", "/exports", {"format": "jsonl", "correspondent": [found["sender"]["address"]]}
        ).text
    )
    hub.erase(correspondent=[found["sender"]["address"]])
    assert (me.said(), hub.owner.items("/messages", q="walrus")) == ([], [])
    me.say("Afresh")
    assert hub.agent.claim().texts == ["Afresh"]


def test_an_owner_adds_it_with_a_name_and_an_agent_and_bad_posts_are_explained(hub, chatter_of):
    me = chatter_of(hub.owner)
    assert 'href="/chat"' not in me.page("/")
    assert me.submit(
        "/new-channel/web", **me.form("/new-channel/web") | {"name": "desk", "agent": "triage"}
    ).is_redirect
    assert 'href="/chat"' in me.page("/")
    assert "nobody" not in me.page("/channels")
    assert hub.owner.get("/channels/desk")["warnings"] == []

    code = hub.owner.post("/operators/owner/link", {})
    assert code["channels"] == []
    for text, words in [(" \0", "is empty"), ("x" * 40_001, "at most 40,000"), (code["code"], "needs no link")]:
        assert words in problem_of(me.try_saying(text))
    assert [me.get(path).status_code for path in ("/chat/support", "/chat?before=x")] == [404, 422]
    assert hub.agent.claim() is None
