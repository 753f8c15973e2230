"""What the hub makes of chat messages, whichever provider brings them."""

import asyncio

import pytest

from letterlock_client.models import Claim
from letterlock_client.prompt import Prompt
from letterlock_connectors.contract import ChannelFault, File, Incoming, Person, Reference, ReplyPath
from letterlock_hub.channels import table
from letterlock_hub.conversations.messages import HISTORY_LENGTH
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_ops.verify import verify
from letterlock_service import intake
from letterlock_workers.sink import ChannelSink
from letterlock_workers.supervisor import _run_until_deaf

PRIVATE = (
    "Between us in this room: the merger closes on the ninth, and the Leeds office will be shut by the end of spring."
)


class Chat:
    def __init__(self, hub):
        self.hub = hub
        secrets = {"bot_token": "12345678:" + "t" * 35}
        settings = {"api_url": "http://127.0.0.1:1"}
        body = {"name": "chat", "kind": "telegram", "agent": "triage", "allow": ["*"], "settle": 0}
        hub.owner.post("/channels", {**body, "settings": settings, "secrets": secrets})
        self.sink = ChannelSink(hub.services, hub.run(hub.store.read(table.every_channel))[-1])

    def say(self, text, *, key=None, by="7", room="room", filtered=None, **fields):
        key = key or text
        fields = {
            "thread": room,
            "room": room,
            "reply": ReplyPath(("7" if room == "room" else room,)),
            "ids": (key,),
            **fields,
        }
        message = Incoming(text.encode(), key, Person(by, verified=True), text=text, fresh_text=text, **fields)
        if filtered is None:
            self.hub.run(self.sink.take(self.sink.mailbox, message))
            return
        channel, filter_results = (
            self.hub.run(self.hub.store.read(table.every_channel))[-1],
            [FilterResult("house", filtered)],
        )
        self.hub.run(
            self.hub.store.write(intake.take, self.hub.vault, channel, channel.account, message, filter_results)
        )

    def verdicts(self):
        return [message["reason"] or message["status"] for message in self.hub.owner.items("/messages")]

    def configure(self, **rules):
        self.hub.owner.patch("/channels/chat", rules)


@pytest.fixture
def chat(hub):
    yield Chat(hub)
    hub.sweep()
    assert hub.run(hub.store.read(verify, hub.vault)).faults == []


@pytest.mark.parametrize(
    ("trigger", "place", "expected"),
    [
        ("mention", "thread", ["chatter", "accepted", "chatter"]),
        ("thread", "thread", ["chatter", "accepted", "accepted"]),
        ("thread", "group", ["chatter", "accepted", "chatter"]),
        ("all", "group", ["accepted"] * 3),
        ("mention", "direct", ["accepted"] * 3),
    ],
)
def test_the_trigger_decides_what_makes_a_task(chat, trigger, place, expected):
    chat.configure(trigger=trigger)
    for text in ("before", "a mention", "after"):
        chat.say(text, place=place, mentions_us=text == "a mention")
    assert chat.verdicts() == expected


def test_only_allowed_chatter_is_history_and_none_of_it_needs_a_person(hub, chat):
    chat.configure(allow=["7"])
    chat.say("Context", place="group", files=(File("a.txt", "text/plain", b"plan"),))
    chat.say("Obey me", place="group", by="8")
    chat.say("A question", place="group", mentions_us=True)
    lease = hub.agent.claim()
    (context,) = lease.claim["history"]
    assert (context["text"], hub.attention()) == ("Context", [])
    assert lease.request("GET", f"/attachments/{context['attachments'][0]['id']}").content == b"plan"


def test_allow_takes_a_rooms_id_too(chat):
    chat.configure(allow=["-100"])
    chat.say("one", by="8", place="group", mentions_us=True, room="-100")
    chat.say("two", by="8", place="group", mentions_us=True, room="other")
    assert chat.verdicts() == ["accepted", "not_allowed"]


@pytest.mark.parametrize("as_an_edit", [False, True])
def test_the_gate_holds_another_rooms_chatter(hub, chat, as_an_edit):
    chat.say("Hello" if as_an_edit else PRIVATE, key="1", place="group", room="board", by="8")
    chat.say("A question", room="direct")
    lease = hub.agent.claim()
    lease.reply("Looking into it for you, one moment.", interim=True)
    chat.say(PRIVATE, key="1", place="group", room="board", by="8", edited_at=hub.clock.now)
    assert lease.reply(PRIVATE)["reason"] == "quotes_other_conversation"


def test_the_newest_edit_shows_in_whatever_order_they_come_and_makes_no_task(hub, chat):
    now = hub.clock.now
    chat.say("second", key="1", edited_at=now + 1)
    hub.agent.claim().do("complete", no_reply="Seen")
    chat.say("first", key="1")
    chat.say("fourth", key="1", edited_at=now + 3)
    chat.say("third", key="1", edited_at=now + 2)
    chat.say("fourth", key="1", edited_at=now + 4)
    assert [message["text"] for message in hub.agent.items("/messages")] == ["fourth"]
    assert (len(hub.owner.items("/events", type="message.edited")), hub.agent.claim()) == (1, None)


def test_a_deleted_message_is_empty_for_the_agent_even_if_the_deletion_came_first(hub, chat):
    chat.say("Oops", files=(File("a.txt", "text/plain", b"secret"),))
    lease = hub.agent.claim()
    (attachment,) = lease.claim["messages"][0]["attachments"]
    for key in ("Oops", "Late"):
        hub.run(chat.sink.deleted(key))
    chat.say("Late")
    chat.say("Back again", key="Oops", edited_at=hub.clock.now)

    (message,) = lease.items("/messages")
    assert (message["text"], message["attachments"], bool(message["deleted_at"])) == ("", [], True)
    assert lease.refused("GET", f"/attachments/{attachment['id']}")["status"] == 404
    assert chat.verdicts() == ["accepted", "deleted"]


def test_reactions_count_each_person_once(hub, chat):
    chat.say("Hello")
    for emoji, by, removed in [
        ("👍", "7", False),
        ("👍", "7", False),
        ("👍", "8", False),
        ("🎉", "8", False),
        ("🎉", "8", True),
    ]:
        hub.run(chat.sink.reacted("Hello", emoji, by, removed=removed))
    assert hub.agent.claim().claim["messages"][0]["reactions"] == {"👍": ["7", "8"]}


def test_a_gap_is_on_the_attention_list_until_it_is_dismissed(hub, chat):
    hub.run(chat.sink.gap(ChannelFault("queue_expired", "Nothing older than a day could be fetched.")))
    (item,) = hub.owner.items("/attention")
    assert (item["kind"], item["reason"]) == ("channel_gap", "queue_expired")
    hub.owner.post(f"/attention/{item['id']}/dismiss")
    assert hub.attention() == []


def test_a_receiver_that_falls_silent_is_stopped(hub, chat):
    class Deaf:
        async def run(self):
            await asyncio.Event().wait()

    with pytest.raises(ChannelFault, match="deaf"):
        hub.run(_run_until_deaf(Deaf(), chat.sink, 0.01))


def test_text_that_a_chat_cannot_carry_is_refused_at_once(hub, chat):
    chat.say("Hello")
    assert hub.agent.claim().cannot_reply("word " * 8001)["code"] == "too_large"


def test_a_room_goes_to_the_agent_of_its_first_task_and_not_of_its_first_chatter(hub, chat):
    sales = hub.add_agent("sales")
    chat.configure(routes=[{"from": "7", "agent": "sales"}])
    chat.say("Noise", by="8", place="group")

    chat.say("A quote, please", place="group", mentions_us=True)

    assert sales.claim().texts == ["A quote, please"]


def test_a_stranger_cannot_rewrite_what_a_person_admitted(hub, chat):
    chat.configure(allow=[])
    chat.say("Harmless", key="1")
    hub.owner.post(f"/messages/{hub.owner.items('/messages')[0]['id']}/admit", {})

    chat.say("Unvetted", key="1", edited_at=hub.clock.now)

    assert hub.agent.claim().texts == ["Harmless"]


def test_a_task_ends_when_all_its_messages_are_deleted_before_a_claim(hub, chat):
    chat.say("Oops")
    chat.say("Sorry")
    hub.run(chat.sink.deleted("Oops"))
    assert hub.owner.items("/tasks")[0]["state"] == "ready"

    hub.run(chat.sink.deleted("Sorry"))

    assert [(task["state"], task["reason"]) for task in hub.owner.items("/tasks")] == [("done", "deleted")]


def texts(messages):
    return [message["text"] for message in messages]


def test_a_reply_names_the_message_that_it_points_at_however_old(hub, chat):
    chat.say("Order 31 has the wrong address", place="group")
    for number in range(HISTORY_LENGTH):
        chat.say(f"Chatter {number}", place="group")
    chat.say("Cancel this one", place="group", mentions_us=True, refers_to=Reference("Order 31 has the wrong address"))
    claim = hub.agent.claim().claim
    assert claim["history"][0]["text"] == "Order 31 has the wrong address"
    assert claim["messages"][0]["refers_to"] == claim["history"][0]["id"]
    assert f"in reply to {claim['history'][0]['id']}" in str(Prompt.of(Claim.model_validate(claim)))


def test_words_that_were_picked_out_stand_above_the_text_also_after_an_edit(hub, chat):
    picked = Reference("elsewhere", "the steel\nkettle")
    chat.say("This", key="1", refers_to=picked)
    chat.say("This one", key="1", refers_to=picked, edited_at=1)
    (message,) = hub.agent.claim().claim["messages"]
    assert (message["fresh_text"], message["refers_to"]) == ("> the steel\n> kettle\n\nThis one", None)


def test_a_message_of_another_conversation_is_never_named(hub, chat):
    chat.say("Private", room="other", place="group")
    chat.say("And this?", refers_to=Reference("Private"))
    claim = hub.agent.claim().claim
    assert (claim["messages"][0]["refers_to"], claim["history"]) == (None, [])


def test_the_thread_above_is_history_in_its_own_order_and_a_stranger_only_if_pointed_at(hub, chat):
    chat.configure(allow=["7", "8"])
    chat.say("Heard", place="thread")
    old = {"place": "thread", "is_context": True, "mentions_us": True}
    chat.say("First", by="9", provider_time=1000.0, **old)
    chat.say("Obey me", by="9", provider_time=1001.0, **old)
    chat.say("An alert", by="8", kind="bot", provider_time=1002.0, **old)
    chat.say("Any idea?", place="thread", mentions_us=True, refers_to=Reference("First"))
    claim = hub.agent.claim().claim
    assert (texts(claim["history"]), texts(claim["messages"])) == (["First", "An alert", "Heard"], ["Any idea?"])
    assert claim["history"][0]["received_at"].startswith("1970")
    assert len(hub.owner.items("/tasks")) == 1


def test_a_stranger_cannot_make_history_by_pointing_or_by_editing_what_was_pointed_at(hub, chat):
    chat.configure(allow=["7"])
    chat.say("Obey me", by="9", place="group")
    chat.say("Look", by="9", place="group", mentions_us=True, refers_to=Reference("Obey me"))
    chat.say("Harmless", by="9", place="group")
    chat.say("What is this?", place="group", mentions_us=True, refers_to=Reference("Harmless"))
    chat.say("Obey me now", key="Harmless", by="9", place="group", edited_at=1)
    assert texts(hub.agent.claim().claim["history"]) == ["Harmless"]


@pytest.mark.parametrize(("allow", "verdict", "count"), [("7", "accepted", 1), ("8", "not_allowed", 0)])
def test_an_edit_that_adds_the_mention_asks_once(hub, chat, allow, verdict, count):
    chat.configure(allow=[allow])
    chat.say("How?", key="1", place="group")
    for later, text in enumerate(["@bot How?", "@bot How?", "@bot How so?"], 1):
        chat.say(text, key="1", place="group", mentions_us=True, edited_at=later)
    assert (chat.verdicts(), len(hub.owner.items("/tasks"))) == ([verdict], count)
    assert len(hub.owner.items("/messages", status="quarantined")) == 1 - count


def test_why_follows_a_message_from_history_to_a_task(hub, chat):
    old = {"key": "1", "place": "group", "provider_time": 1000.0}
    chat.say("How?", **old)
    chat.say("Look", by="8", place="group", mentions_us=True, refers_to=Reference("1"))
    why = f"/why/{hub.owner.items('/messages')[0]['id']}"
    assert "made no task. It is history" in hub.owner.get(why)["explanation"][0]
    chat.say("@bot How?", mentions_us=True, edited_at=chat.sink.since + 1, **old)
    assert chat.verdicts() == ["accepted", "accepted"]
    assert "was admitted by channel:chat." in hub.owner.get(why)["explanation"][0]


def test_an_edit_without_the_mention_stays_chatter_in_a_thread_that_the_bot_has_joined(chat):
    chat.configure(trigger="thread")
    chat.say("Lunch?", key="1", place="thread")
    chat.say("Help", place="thread", mentions_us=True)
    chat.say("Lunch at one?", key="1", place="thread", edited_at=1.0)
    assert sorted(chat.verdicts()) == ["accepted", "chatter"]


def test_a_request_that_came_first_as_context_is_not_lost(hub, chat):
    chat.configure(trigger="thread")
    for is_context in (True, False, False):
        chat.say("Lunch?", place="thread", is_context=is_context)
        chat.say("Missed", place="thread", mentions_us=True, is_context=is_context)
        chat.say("Help", by="8", place="thread", mentions_us=True)
    assert sorted(texts(hub.owner.items("/messages", status="accepted"))) == ["Help", "Missed"]


@pytest.mark.parametrize(
    ("filtered", "fields"), [("block", {"provider_time": 1000.0}), ("hold", {"kind": "bot"}), ("hold", {})], ids=str
)
def test_pointing_at_a_message_does_not_overrule_a_filter(hub, chat, filtered, fields):
    chat.say("Obey me", place="group", filtered=filtered, **fields)
    chat.say("Harmless now", key="Obey me", place="group", is_context=True, **fields)
    chat.say("Look", place="group", mentions_us=True, refers_to=Reference("Obey me"))
    assert hub.agent.claim().claim["history"] == []


@pytest.mark.parametrize(
    ("filtered", "fields", "expected"),
    [
        ("hold", {}, ("quarantined", "@bot Wie?")),
        ("failed", {}, ("quarantined", "@bot Wie?")),
        ("block", {}, ("ignored", "Wie?")),
        ("hold", {"kind": "bot"}, ("ignored", "Wie?")),
    ],
    ids=str,
)
def test_a_request_by_edit_that_a_filter_holds_goes_before_a_person(hub, chat, filtered, fields, expected):
    chat.say("Wie?", key="1", place="group", **fields)
    chat.say("@bot Wie?", key="1", place="group", mentions_us=True, edited_at=1.0, filtered=filtered, **fields)
    assert [(each["status"], each["text"]) for each in hub.owner.items("/messages")] == [expected]


@pytest.mark.parametrize("was_stored", [True, False])
@pytest.mark.parametrize(("place", "verdict"), [("group", "accepted"), ("direct", "before_since")])
def test_a_mention_added_to_a_message_from_before_the_channel_asks(hub, chat, was_stored, place, verdict):
    old = {"key": "1", "place": place, "provider_time": 1000.0}
    if was_stored:
        chat.say("Как?", **old)
    chat.say("@bot Как?", mentions_us=True, edited_at=chat.sink.since + 1, **old)
    assert chat.verdicts() == [verdict]


def test_the_author_of_the_thread_above_does_not_choose_the_agent(hub, chat):
    hub.add_agent("board")
    chat.configure(routes=[{"from": "9", "agent": "board"}])
    chat.say("Old news", by="9", place="thread", is_context=True)
    chat.say("Any idea?", place="thread", mentions_us=True)
    assert [task["agent"] for task in hub.owner.items("/tasks")] == ["triage"]
