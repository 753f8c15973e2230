import asyncio

import pytest

from letterlock.testing.waiting import until
from letterlock_connectors.imessage.receiver import IMessageReceiver
from letterlock_connectors.imessage.testing.provider import LocalBlueBubbles
from letterlock_hub.channels import table
from letterlock_workers.sink import ChannelSink


class Account:
    """The hub's channel `texts`, open to anyone. Its receiver polls only when the test says so."""

    def __init__(self, hub, mac):
        self.hub, self.mac = hub, mac
        self.id = self._receiver = None

    def add(self, settings=None, **fields):
        channel = self.mac.channel()
        channel["settings"] |= settings or {}
        body = {"name": "texts", "agent": "triage", "allow": ["*"], "settle": 0, **channel, **fields}
        self.id = self.hub.owner.post("/channels", body)["id"]
        return self

    def poll(self):
        """Have the receiver look once, on the hub's clock, and return all that has come in."""
        self.hub.run(self._poll())
        return self.hub.everything("/messages", direction="in")

    def pause_after_a_poll(self):
        self.poll()
        return self._sink.pause

    def texts(self):
        return [message["text"] for message in self.poll()]

    def sent(self):
        return [(each["kind"], each["text"]) for each in self.hub.owner.items("/messages", direction="out")]

    def restart(self):
        self.hub.run(self._stop())

    def ask(self, text="Where is my order?", **fields):
        """Return the lease of a message's task."""
        self.mac.write(text, **fields)
        self.poll()
        return self.hub.agent.claim()

    def standing(self, action):
        self.hub.deliver()
        action = self.hub.action(action)
        return action["state"], action["reason"]

    def outreach(self, to, text="Your order is ready."):
        return self.hub.owner.post(
            "/outbox", {"channel": "texts", "to": [to], "text": text}, key=f"{to.encode()}{text}"
        )

    def health(self, status):
        until(lambda: self.hub.owner.get("/channels/texts")["health"]["status"] == status)
        return self.hub.owner.get("/channels/texts")["health"]

    def checks(self):
        return {check["name"]: check for check in self.hub.owner.post("/channels/texts/test")["checks"]}

    async def _poll(self):
        if self._receiver is None:
            channel, services = await self.hub.store.read(table.channels.must_get, self.id), self.hub.services
            self._sink = SteppedSink(services, channel)
            receiver = IMessageReceiver(channel.settings, services.credentials.of(channel), self._sink, self.hub.clock)
            self._receiver = asyncio.create_task(receiver.run())
        else:
            self._sink.go_on.release()
        resting = asyncio.create_task(self._sink.resting.acquire())
        await asyncio.wait([resting, self._receiver], return_when=asyncio.FIRST_COMPLETED)
        if self._receiver.done():
            resting.cancel()
            ended, self._receiver = self._receiver, None
            ended.result()

    async def _stop(self):
        if receiver := self._receiver:
            self._receiver = None
            receiver.cancel()
            await asyncio.gather(receiver, return_exceptions=True)


class SteppedSink(ChannelSink):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.resting, self.go_on = asyncio.Semaphore(0), asyncio.Semaphore(0)

    async def sleep(self, seconds):
        self.pause = seconds
        self.resting.release()
        await self.go_on.acquire()


@pytest.fixture
def hub(_hubs, clock, provider):
    """On one database only, since a connector cannot tell them apart."""
    running = _hubs("sqlite")
    running.reset(clock, provider)
    return running


@pytest.fixture
def mac(request):
    with LocalBlueBubbles(macos=getattr(request, "param", 15)) as server:
        yield server


@pytest.fixture
def unadded(hub, mac):
    account = Account(hub, mac)
    yield account
    hub.stop_supervising()
    account.restart()


@pytest.fixture
def account(unadded):
    return unadded.add()
