"""A hub with one chat channel, `chat`, on a local provider."""

import pytest

from letterlock import testing
from letterlock_ops.verify import verify
from tests.support.waiting import until

CHATS = {
    "slack": "LocalSlack",
    "discord": "LocalDiscord",
    "telegram": "LocalTelegram",
    "teams": "LocalTeams",
    "imessage": "LocalBlueBubbles",
}
# For what lies above the hub, and cannot tell one chat from another.
MEDIA = ["email", *(name if name == "telegram" else pytest.param(name, marks=pytest.mark.release) for name in CHATS)]


def listening(hub, name, settle=0):
    """For a fixture. It yields the provider. A `settle` of None is the default, which may wait on the hub's clock."""
    with getattr(testing, CHATS[name])() as provider:
        hub.owner.delete("/channels/support")
        body = {"name": "chat", "agent": "triage", "allow": ["*"], "settle": settle, **provider.channel()}
        channel = hub.owner.post("/channels", body)["id"]
        provider.connect(lambda: f"{hub.url}/v1/hooks/{channel}", lambda: hub.smtp_address)
        hub.supervise()
        until(lambda: hub.owner.get("/channels/chat")["health"]["status"] == "ok")
        yield provider
        hub.stop_supervising()
    assert_verifies(hub)


def connected(hub, name):
    """For a fixture. Someone has asked a question, and the provider's `lease` is on its task."""
    for provider in listening(hub, name):
        provider.say("Hello?")
        provider.lease = hub.agent.claim(wait=30, lease=3600)
        yield provider


def assert_verifies(hub):
    hub.sweep()
    assert hub.run(hub.store.read(verify, hub.vault)).faults == []


def shown(hub, provider):
    while hub.deliver() is not None and hub.owner.items("/outbox", state="queued"):
        hub.after(5)
    return [each.text for each in provider.posted]
