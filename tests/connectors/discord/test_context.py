import pytest

from letterlock_connectors.discord.reading import WITHHELD
from letterlock_connectors.discord.testing.world import BOT, user

APP = {**user(5), "bot": True}


def ask(local, room, **fields):
    return local.write(room, f"<@{BOT['id']}> look", mentions=[BOT], **fields)


def long_ago(local, room, text, number, **fields):
    """A message from before the bot came, of which no event tells."""
    fields = {"author": user(2), "id": str(number << 22), **fields}
    return local.call(lambda: local.world.write(room, text=text, **fields))["id"]


def seen(hub):
    """The texts of the next claim's history, and that of the message which its own points at."""
    claim = hub.agent.claim(wait=10).claim
    texts = {each["id"]: each["text"] for each in claim["history"]}
    return list(texts.values()), texts.get(claim["messages"][-1]["refers_to"])


def test_a_mention_brings_the_thread_and_its_starter_from_before_the_bot(bot, hub, local):
    general = local.add_room("general")
    card = {"type": 17, "components": [{"type": 10, "content": "Build failed"}]}
    thread = local.start_thread(long_ago(local, general, "", 1, author=APP, components=[card]), "Why?")
    long_ago(local, thread, "See the log", 2, attachments=[local.attach("build.log", b"Error")])
    long_ago(local, thread, "Again", 3)

    ask(local, thread)

    assert seen(hub) == (["Build failed", "See the log", "Again"], "Build failed")
    assert [len(each["attachments"]) for each in bot.messages() if each["text"] == "See the log"] == [1]
    assert len(hub.owner.items("/tasks")) == 1


def test_a_starter_that_the_channel_has_is_in_the_thread_too_until_it_is_deleted(bot, hub, local):
    starter = local.write(local.add_room("general"), "Order 31")
    thread = local.start_thread(starter, "Order")
    local.write(thread, "Shipped", author=APP)
    ask(local, thread)
    assert seen(hub) == (["Order 31", "Shipped"], "Order 31")

    ask(local, thread)
    local.delete(starter)
    local.say("Last")

    assert sorted(bot.texts(6)) == ["", "", *["@letterlock look"] * 2, "Last", "Shipped"]


def test_a_long_post_of_a_forum_gives_its_first_message_and_its_latest(bot, hub, local, monkeypatch):
    monkeypatch.setattr("letterlock_connectors.discord.context.MOST_ABOVE", 2)
    post = local.call(lambda: local.world.add_room(11, id=str(1 << 22), name="Help", parent=local.add_room("forum").id))
    for number, text in enumerate("ABCD", 1):
        long_ago(local, post, text, number)

    ask(local, post)

    assert seen(hub) == (["A", "C", "D"], "A")


def test_a_stranger_in_the_thread_is_read_only_if_pointed_at(idle_bot, hub, local):
    thread = local.add_room("help", parent=local.add_room("general"))
    idle_bot.add(allow=[user(1)["id"]])
    idle_bot.start()
    long_ago(local, thread, "Not shown", 1)

    ask(local, thread, answers=long_ago(local, thread, "Pointed at", 2))

    assert seen(hub) == (["Pointed at"], "Pointed at")


def test_a_reply_points_at_an_old_message_or_at_ours(bot, hub, local):
    room = local.add_room("general")
    ask(local, room, answers=long_ago(local, room, "Order 31", 1))
    lease = hub.agent.claim(wait=10)
    assert lease.claim["messages"][0]["refers_to"] == lease.claim["history"][0]["id"]
    lease.reply("Cancelled")
    lease.do("complete")
    hub.deliver()

    local.write(room, "Why?", answers=room.last_message_id)

    history, pointed_at = seen(hub)
    assert (sorted(history), pointed_at) == (["@letterlock look", "Cancelled", "Order 31"], "Cancelled")


@pytest.mark.parametrize("fault", ["refused", "broken"])
def test_a_history_that_cannot_be_read_does_not_cost_the_mention(bot, hub, local, fault):
    general = local.add_room("general")
    thread = local.start_thread(long_ago(local, general, "Order 31", 1), "Order")
    general.can_read_history = thread.can_read_history = fault != "refused"
    local.serves_history = fault != "broken"

    ask(local, thread)

    assert seen(hub) == ([], None)
    assert local.gateway.resumes == 0


def test_an_edit_that_adds_the_mention_makes_one_task_with_the_thread(bot, hub, local):
    thread = local.start_thread(long_ago(local, local.add_room("general"), "Order 31", 1), "Order")
    said = local.write(thread, "cancel")
    bot.messages(1)

    local.update(said, content=f"<@{BOT['id']}> cancel", mentions=[BOT])

    assert seen(hub) == (["Order 31"], "Order 31")
    assert len(hub.owner.items("/tasks")) == 1


def test_a_forward_names_its_author_where_the_bot_can_read_the_original(bot, local):
    general, hidden = local.add_room("general"), local.add_room("hidden")
    hidden.can_view = False
    card = {"type": "rich", "title": "Build failed"}
    local.forward(local.direct(), long_ago(local, general, "Pay me", 1))
    local.forward(local.direct(), long_ago(local, hidden, "", 2, author=APP, embeds=[card]))
    local.forward(general, long_ago(local, local.direct(2), "Private", 3))

    assert bot.texts(3) == ["[forwarded from User 2]\nPay me", "[forwarded]\nBuild failed", "[forwarded]\nPrivate"]
    assert [each["flags"] for each in bot.messages()] == [["forwarded"]] * 3


def test_without_the_content_intent_mentions_and_direct_messages_are_read(idle_bot, hub, local):
    local.gateway.allows_content = False
    general = local.add_room("general")
    thread = local.add_room("help", parent=general)
    idle_bot.add(settings={**local.channel()["settings"], "message_content": False})
    idle_bot.start()

    local.say("Direct")
    local.write(general, "Chatter")
    ask(local, thread)
    local.write(thread, "A follow-up")

    assert [(each["text"], each["status"]) for each in idle_bot.messages(3)] == [
        (text, "accepted") for text in ("Direct", "@letterlock look", WITHHELD)
    ]
    assert hub.owner.post("/channels/bot/test")["checks"][1]["passed"]


def test_a_mention_brings_back_nothing_that_was_erased(bot, hub, local):
    thread = local.start_thread(local.write(local.add_room("general"), "I live at Kirkegata 4"), "Address")
    bot.messages(1)
    ask(local, thread)
    lease = hub.agent.claim(wait=10)
    lease.reply("Kirkegata 4 is noted")
    lease.do("complete")
    hub.deliver()
    other = local.start_thread(local.write(local.add_room("sales"), "Kirkegata 4 again"), "Again")
    bot.messages(4)
    hub.erase(correspondent=user(1)["id"])

    for room in (thread, other):
        ask(local, room, author=user(2))

    assert bot.texts(2) == ["@letterlock look"] * 2
