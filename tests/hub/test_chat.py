"""What the hub makes of chat messages, whichever provider brings them."""

import asyncio

import pytest

from connectors.contract import ChannelFault, File, Incoming, Person, ReplyPath
from hub.channels import table
from letterlock.ops.verify import verify
from workers.sink import ChannelSink
from workers.supervisor import _run_until_deaf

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

    def say(self, text, *, key=None, by="7", room="room", **fields):
        key = key or text
        fields = {
            "thread": room,
            "room": room,
            "reply": ReplyPath(("7" if room == "room" else room,)),
            "ids": (key,),
            **fields,
        }
        message = Incoming(text.encode(), key, Person(by, verified=True), text=text, fresh_text=text, **fields)
        self.hub.run(self.sink.take(self.sink.mailbox, message))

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
    chat.configure(allow=["ROOM"])
    chat.say("one", by="8", place="group", mentions_us=True)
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
