"""A real hub, linked by command, that is killed between each chat's approval and the send."""

import json
import re
from contextlib import ExitStack, suppress

import pytest

from letterlock import testing
from tests.support.chat import CHATS
from tests.support.mail import mail
from tests.support.process import HubProcess, run
from tests.support.waiting import until

pytestmark = pytest.mark.slow

UNDO_SECONDS = 8
"""Between an approval and its send, which is when the hub is killed."""


def approve(chat, number):
    """Return once the notification of this reply has come, and the operator has answered it."""

    def found():
        return [(place, post) for place, post in enumerate(chat.posted) if f"Answer number {number}" in post.text]

    ((place, post),) = until(found)
    if code := re.search(r"approve (\d{6})", post.text):
        return lambda: chat.say(f"approve {code[1]}")

    def pressed():
        with suppress(TimeoutError):  # A press is lost until a restarted hub has connected again.
            return chat.click("Approve", post=place)

    return lambda: until(pressed)


def test_each_approval_leaves_once(tmp_path, database_url, provider):
    with ExitStack() as stack:
        hub = stack.enter_context(HubProcess(tmp_path, provider, database_url=database_url))
        hub.furnish(policy={"reply": "hold", "undo": UNDO_SECONDS})
        ann = hub.add_operator("ann", "reviewer")

        def command(*words):
            done = run("operator", *words, url=hub.url, token=ann.token)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def await_health():
            until(lambda: all(hub.owner.get(f"/channels/{name}")["health"]["status"] == "ok" for name in CHATS))

        chats = {name: stack.enter_context(getattr(testing, local)()) for name, local in CHATS.items()}
        for name, chat in chats.items():
            made = hub.owner.post("/channels", {"name": name, "agent": "triage", **chat.channel()})["id"]
            chat.connect(lambda made=made: f"{hub.url}/v1/hooks/{made}", lambda: hub.smtp_address)
        await_health()
        for chat in chats.values():
            chat.say(command("link", "--kinds", "action_held").strip())
        until(lambda: len(ann.items("/operators/ann/links")) == len(chats))

        held = []
        for number in range(len(chats)):
            sender = f"customer{number}@customer.test"
            hub.receive(mail(sender=sender))
            held.append(hub.agent.claim(wait=30).reply(f"Answer number {number}"))
        presses = [approve(chat, number) for number, chat in enumerate(chats.values())]
        for press in presses:
            press()
        until(lambda: all(hub.action(action)["approval"] for action in held))

        hub.kill()
        assert provider.received == []
        hub.start()

        await_health()
        for press, action in zip(presses, held, strict=True):
            press()
            assert hub.settled(action, "sent")["approval"]["by"] == "operator:ann"
        assert sorted(each.text.strip() for each in provider.received) == [each["text"] for each in held]
        assert "task_failed" in command("notify", "--channel", "slack", "--kinds", "task_failed, action_held")
        command("unlink", "--channel", "teams")
        assert len(json.loads(command("links", "--json"))["items"]) == len(chats) - 1
        assert hub.owner.items("/tasks", channel="telegram") == []
