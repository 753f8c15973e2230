"""Editing and retracting a sent chat message, judged by what each provider then shows."""

import pytest

from letterlock.demo.chats import PROVIDERS
from tests.support.chat import connected, shown
from tests.support.waiting import until

LONG = "\n\n".join(f"Paragraph {number} " + "word " * 380 for number in range(5))


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture(params=PROVIDERS)
def any_chat(request, hub):
    yield from connected(hub, request.param)


@pytest.fixture
def chat(hub):
    yield from connected(hub, "telegram")


def test_an_edit_grows_and_shrinks_all_parts_and_a_retraction_removes_them(hub, any_chat):
    lease = any_chat.lease
    path = f"/outbox/{lease.reply('Short')['id']}"
    assert shown(hub, any_chat) == ["Short"]

    lease.post(f"{path}/edit", {"text": LONG})
    parts = shown(hub, any_chat)
    assert (len(parts) > 2, " ".join(parts).split()) == (True, LONG.split())

    for _ in range(2):
        lease.post(f"{path}/edit", {"text": "Mended"})
    assert shown(hub, any_chat) == ["Mended"]
    assert [message["text"] for message in lease.items("/messages", direction="out")] == ["Mended"]

    lease.post(f"{path}/edit", {"text": LONG})
    shown(hub, any_chat)
    for _ in range(2):
        lease.post(f"{path}/retract")
    assert (shown(hub, any_chat), lease.get(path)["state"], hub.attention()) == ([], "retracted", [])
    assert [action["operation"] for action in lease.items("/outbox")] == ["send", "edit", "edit", "edit", "retract"]


def test_the_echo_of_a_part_that_an_edit_removed_deletes_no_message(hub, any_chat):
    lease = any_chat.lease
    path = f"/outbox/{lease.reply(LONG)['id']}"
    shown(hub, any_chat)
    lease.post(f"{path}/edit", {"text": "Short"})
    shown(hub, any_chat)

    any_chat.say("After the echo")
    until(lambda: len(hub.owner.items("/messages", direction="in")) == 2)

    (message,) = hub.owner.items("/messages", direction="out")
    assert (message["text"], message["deleted_at"]) == ("Short", None)


def test_an_edit_without_a_task_is_outreach(hub, chat):
    path = f"/outbox/{chat.lease.reply('Hi')['id']}"
    chat.lease.do("complete")
    shown(hub, chat)
    hub.owner.patch("/channels/chat", {"policy": {"outreach": "deny"}})

    assert hub.agent.refused("POST", f"{path}/edit", {"text": LONG})["code"] == "policy_denied"

    hub.agent.post(f"{path}/retract")
    assert shown(hub, chat) == []


def test_an_edit_meets_the_gate_and_the_policy_but_a_retraction_needs_no_leave(hub, chat):
    lease = chat.lease
    path = f"/outbox/{lease.reply('Harmless')['id']}"
    shown(hub, chat)
    assert lease.refused("POST", f"{path}/edit", {"text": lease.token})["code"] == "leak_detected"
    hub.owner.patch("/channels/chat", {"policy": {"reply": "hold"}})

    held = lease.get(f"/outbox/{lease.post(f'{path}/edit', {'text': 'Other words'})['amendment']}")
    assert (held["state"], shown(hub, chat)) == ("held", ["Harmless"])
    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
    assert shown(hub, chat) == ["Other words"]

    lease.post(f"{path}/edit", {"text": "Never approved"})
    hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": True})
    lease.post(f"{path}/retract")
    assert (shown(hub, chat), hub.attention()) == ([], [])


def test_a_message_that_the_provider_never_named_cannot_be_changed(hub, chat):
    path = f"/outbox/{chat.lease.reply()['id']}"
    chat.fail_send("hang_up_after")
    hub.deliver()
    hub.owner.post(f"{path}/resolve", {"outcome": "sent"})
    assert hub.owner.refused("POST", f"{path}/retract")["code"] == "cannot_amend"


def test_mail_cannot_be_recalled_and_says_so(hub):
    action = hub.take().reply()
    hub.deliver()
    problem = hub.owner.refused("POST", f"/outbox/{action['id']}/retract")
    assert (problem["code"], "cannot be changed or recalled" in problem["detail"]) == ("cannot_amend", True)
