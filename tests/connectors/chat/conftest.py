"""A connector on its local provider, with no hub: its sink keeps what it is given, and answers as a test says."""

import asyncio
import importlib
import time
from contextlib import nullcontext

import pytest
from aiohttp import web

from letterlock import testing
from letterlock_connectors.contract import Accepted, HookRequest, Outgoing, Prepares
from letterlock_connectors.testing import Stall
from tests.support.chat import CHATS
from tests.support.waiting import until

KINDS = {"slack": "Slack", "discord": "Discord", "telegram": "Telegram", "teams": "Teams", "imessage": "IMessage"}


class Keeper:
    """Both the sink and the credentials."""

    mailbox = "bot"

    def __init__(self, secrets):
        self.since = self.up_since = time.time() - 1
        self.secrets, self.cursors, self.messages, self.clicks = dict(secrets), {}, [], []
        self.is_alive, self.line = False, "Noted."
        self.taking: Stall | None = None
        self.clicking: Stall | None = None

    async def get(self, name):
        return self.secrets.get(name)

    def renewing(self):
        return nullcontext()

    async def put(self, lasting, expiring, *, provided):
        return True

    async def position(self, name):
        return self.cursors.get(name)

    async def positions(self, prefix):
        return {name: position for name, position in self.cursors.items() if name.startswith(prefix)}

    async def advance(self, cursor):
        self.cursors[cursor.name] = cursor.position

    async def knows(self, key, mailbox=None):
        return any(message.key == key for message in self.messages)

    async def take(self, mailbox, message, cursor=None, **_):
        if self.taking:
            await self.taking.hold()
        self.messages.append(message)
        if cursor:
            await self.advance(cursor)

    async def take_all(self, batch, cursor=None):
        for each in batch:
            await self.take(each.mailbox, each.message)
        if cursor:
            await self.advance(cursor)

    async def clicked(self, mailbox, click):
        if self.clicking:
            await self.clicking.hold()
        if isinstance(self.line, Exception):
            raise self.line
        self.clicks.append(click)
        return self.line

    async def alive(self):
        self.is_alive = True

    async def sleep(self, seconds):
        await asyncio.sleep(0.02)

    async def tried(self, thread, since):
        return []

    async def _ignore(self, *_, **__):
        pass

    gap = observe = impaired = wake = deleted = _ignore


class Connector(testing.LocalServer):
    """It runs the receiver, and takes the hooks."""

    def __init__(self, name, provider):
        super().__init__()
        module = importlib.import_module(f"letterlock_connectors.{name}.kind")
        self.kind, self.provider = getattr(module, f"{KINDS[name]}Kind")(), provider
        self.settings = self.kind.settings(**provider.channel()["settings"])
        self.sink = Keeper(provider.channel()["secrets"])
        self.sender = self.kind.sender(self.settings, self.sink)

    def routes(self):
        return [web.post("/hook", self._hook)]

    def throttled(self):
        raise NotImplementedError

    def start(self):
        self.sink.is_alive = False
        self.provider.connect(lambda: f"{self.url}/hook", lambda: ("", 0))
        receiver = self.kind.receiver(self.settings, self.sink, self.sink)
        self.receiving = self.call(lambda: asyncio.create_task(receiver.run()))
        until(lambda: self.sink.is_alive or (self.receiving.done() and self.receiving.result()))

    def stop(self):
        async def end():
            self.receiving.cancel()
            await asyncio.gather(self.receiving, return_exceptions=True)

        self.run(end())

    def hear(self, write):
        """Return the message that `write` makes."""
        before = len(self.sink.messages)
        write()
        return until(lambda: [each for each in self.sink.messages[before:] if not each.is_context])[-1]

    def answer(self, message, text, buttons=(), **fields):
        """Return the answer, and the ids of its last part."""
        path = message.reply
        outgoing = Outgoing(
            f"a{time.time_ns()}", "bot", path.to, (), "", text, (), path.context, buttons=buttons, **fields
        )
        for part in self.kind.split(self.settings, outgoing):
            if isinstance(self.sender, Prepares):
                part = self.run(self.sender.prepare(outgoing, part))
            outcome = self.run(self.sender.send(outgoing, part))
            assert isinstance(outcome, Accepted), outcome
        return outgoing, outcome.ids

    async def _hook(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        pushed = HookRequest(headers, await request.read(), dict(request.query))
        answer = await self.kind.hook(self.settings, self.sink, self.sink, pushed)
        return web.Response(status=answer.status, body=answer.body, headers={"Content-Type": answer.content_type})


@pytest.fixture
def connector(name):
    with getattr(testing, CHATS[name])() as provider, Connector(name, provider) as running:
        running.start()
        yield running
        assert not running.receiving.done(), "the receiver has ended"
        running.stop()
