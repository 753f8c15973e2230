"""The example connector with one fault each. `test_the_suite.py` installs them, and runs the suite on them."""

import sys
from dataclasses import replace
from uuid import uuid4

from letterlock_parlour.kind import ParlourKind
from letterlock_parlour.receiver import ParlourReceiver
from letterlock_parlour.sender import ParlourSender

from letterlock_connectors.contract import Accepted, Unknown


class RetryingSender(ParlourSender):
    async def send(self, message, part):
        outcome = await super().send(message, part)
        return await super().send(message, part) if isinstance(outcome, Unknown) else outcome


class Retrying(ParlourKind):
    name = "retrying"

    def sender(self, settings, credentials):
        return RetryingSender(settings, credentials)


class CursorFirst:
    def __init__(self, sink):
        self._sink = sink

    def __getattr__(self, name):
        return getattr(self._sink, name)

    async def take(self, mailbox, message, cursor):
        await self._sink.advance(cursor)
        await self._sink.take(mailbox, message)


class Hasty(ParlourKind):
    name = "hasty"

    def receiver(self, settings, credentials, sink):
        return ParlourReceiver(settings, credentials, CursorFirst(sink))


class Unkeyed(CursorFirst):
    async def take(self, mailbox, message, cursor):
        await self._sink.take(mailbox, replace(message, key=uuid4().hex), cursor)


class Forgetful(ParlourKind):
    name = "forgetful"

    def receiver(self, settings, credentials, sink):
        return ParlourReceiver(settings, credentials, Unkeyed(sink))


class PretendingSender(ParlourSender):
    async def edit(self, message, part, ids):
        return Accepted(ids)

    async def remove(self, message, ids):
        return Accepted()


class Pretending(ParlourKind):
    name = "pretending"
    limits = replace(ParlourKind.limits, can_amend=True)

    def sender(self, settings, credentials):
        return PretendingSender(settings, credentials)


class Buttonless(ParlourKind):
    name = "buttonless"
    limits = replace(ParlourKind.limits, buttons=10)


class TellingSender(ParlourSender):
    async def send(self, message, part):
        token = await self.credentials.get("bot_token")
        print(token)
        print(token, file=sys.stderr)
        return replace(await super().send(message, part), detail=f"Could not post with {token}.")

    async def reconcile(self, doubt):
        return None


class Telling(ParlourKind):
    name = "telling"

    def sender(self, settings, credentials):
        return TellingSender(settings, credentials)
