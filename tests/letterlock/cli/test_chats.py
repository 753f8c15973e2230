"""A chat, as an operator sees it."""

import pytest

from tests.support.chat import connected, shown


@pytest.fixture
def chat(hub):
    yield from connected(hub, "telegram")


def test_a_list_shows_what_a_chat_message_says(chat, owner):
    assert "Hello?" in owner("message", "list")


def test_whoever_resolves_a_long_message_sees_which_part_is_in_doubt(hub, chat, owner):
    chat.fail_send("hang_up_after", skip=1)
    action = chat.lease.reply("word " * 2000)["id"]
    for _ in range(2):
        hub.deliver()
        hub.after(5)

    for said in (owner("attention", "list"), owner("outbox", "show", action)):
        assert "1 sent, 2 unknown, 3 queued" in said

    owner("outbox", "resolve", action, "sent")
    assert len(shown(hub, chat)) == 3
    assert "parts" not in owner("outbox", "show", action)
