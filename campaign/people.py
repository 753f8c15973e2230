"""The customers."""

import asyncio
import random
import time
from contextlib import suppress

import aiohttp
import aiosmtplib

from campaign.calls import PAUSE_SECONDS
from campaign.listening import MOST_REFUSALS
from campaign.marks import HOLD_ON, STOP_WORDS, Mark, words
from campaign.providers import DOMAIN
from campaign.records import Json, Place
from campaign.stage import Stage
from letterlock_connectors.teams.testing import pushing
from letterlock_connectors.teams.testing.provider import LocalTeams

PATIENCE_SECONDS = 30
"""After which a customer writes again, though no agent has come."""

_SECOND_THOUGHTS = {"none": 70, "correct": 14, "keep correcting": 4, "stop": 12}


class Customer:
    """Writes a few messages at a time, and may correct or stop them while an agent works.

    On mail it starts a new thread now and then; a chat is one conversation.
    """

    def __init__(self, stage: Stage, place: Place) -> None:
        self._stage, self._place = stage, place
        self._chance = random.Random(f"{stage.plan.seed} {place}")
        self._chat = stage.providers.chats.get(place.channel)
        self._smtp = aiosmtplib.SMTP(
            hostname="127.0.0.1", port=stage.relay.ports["smtp"], local_hostname="customer.test", start_tls=False
        )
        self._latest = self._new_conversation()
        self.is_known = stage.expect(self._latest._replace(number=1))

    async def run(self, enough: asyncio.Event) -> None:
        try:
            while not enough.is_set():
                if self._chat is None and self._latest.number and self._chance.random() < 0.3:
                    self._latest = self._new_conversation()
                worked = await self._round()
                if self._chance.random() < 0.25:  # The next ones come while an agent has these.
                    await asyncio.sleep(self._chance.uniform(0, 1))
                    continue
                await self._wait(worked)
        finally:
            self._smtp.close()

    async def _round(self) -> asyncio.Event:
        """Return what is set once an agent has worked on the last message."""
        (thought,) = self._chance.choices(list(_SECOND_THOUGHTS), list(_SECOND_THOUGHTS.values()))
        for _ in range(self._chance.randint(0, 6)):
            await self._write("This is")
        if thought == "none":
            return await self._write("This is")
        await self._hold_on("This is")
        if thought == "stop" and self._chat and self.is_known.is_set():
            for _ in range(self._chance.choice((1, 1, 1, 2))):  # A second one finds nothing open.
                await self._stop()
            return await self._write("Instead, this is")
        for _ in range(MOST_REFUSALS if thought == "keep correcting" else 0):
            await self._hold_on("Sorry, I meant")
            self._stage.seen.corrections.add(self._latest)
        worked = await self._write("Sorry, I meant")
        self._stage.seen.corrections.add(self._latest)
        return worked

    async def _write(self, opening: str, ending: str = "") -> asyncio.Event:
        self._latest = self._next()
        worked = self._stage.expect(self._latest)
        await self._say(self._latest, f"{opening} {self._latest}. {words(self._chance, 8)} {ending}".strip())
        return worked

    async def _hold_on(self, opening: str) -> None:
        read = self._stage.unread[self._next()] = asyncio.Event()
        await self._write(opening, HOLD_ON)
        await self._wait(read)

    async def _stop(self) -> None:
        for mark in [each for each in self._stage.awaited if each.conversation == self._latest.conversation]:
            del self._stage.awaited[mark]  # No agent need come for these.
        self._latest = self._next()
        self._stage.seen.stops.add(self._latest)
        await self._say(self._latest, self._chance.choice(STOP_WORDS))

    async def _wait(self, event: asyncio.Event) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), min(PATIENCE_SECONDS, self._stage.plan.patience))

    def _next(self) -> Mark:
        return self._latest._replace(number=self._latest.number + 1)

    def _new_conversation(self) -> Mark:
        self._stage.seen.places[conversation := len(self._stage.seen.places) + 1] = self._place
        return Mark(conversation, 0)

    async def _say(self, mark: Mark, text: str) -> None:
        comes_twice = self._chance.random() < 0.02
        if isinstance(self._chat, LocalTeams):
            activity = self._chat.activity(self._place.person, text=text)
            for _ in range(1 + comes_twice):
                await self._push(self._chat, activity)
        elif self._chat:
            self._chat.say(text, chat=self._place.person)
            if comes_twice:
                self._chat.redeliver()
        else:
            for _ in range(1 + comes_twice):
                await self._mail(mark, text)
        if self._chat is None or isinstance(self._chat, LocalTeams):  # The others hear no acknowledgement.
            self._stage.seen.stored_by.setdefault(mark, time.time())
        self._stage.seen.said.append(mark)

    async def _push(self, teams: LocalTeams, activity: Json) -> None:
        """Microsoft gives up sooner. The hub answers only for what it acknowledged, so offer each until it has."""
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):
                token = teams.identity.sign(teams.service_url)
                status, _ = await pushing.post(self._stage.providers.hooks["teams"], activity, token)
                if status < 300:
                    return
                if status == 503:
                    self._stage.tell("refused", "503")
                else:
                    self._stage.tell("misconduct", f"An activity was answered with {status}")
            await asyncio.sleep(2 * PAUSE_SECONDS)

    async def _mail(self, mark: Mark, text: str) -> None:
        """As a mail server does, offer the same bytes until they are taken."""
        sender, to = f"user{self._place.person}@customer.test", f"{self._place.channel}@{DOMAIN}"
        lines = [f"From: {sender}", f"To: {to}", f"Subject: Question {mark.conversation}"]
        lines.append(f"Message-ID: <{mark}@customer.test>")
        if mark.number > 1:
            lines.append(f"In-Reply-To: <{mark._replace(number=mark.number - 1)}@customer.test>")
        while True:
            try:
                if not self._smtp.is_connected:
                    await self._smtp.connect()
                await self._smtp.sendmail(sender, [to], "\r\n".join([*lines, "", text, ""]))
                return
            except aiosmtplib.SMTPRecipientsRefused as refusal:
                self._deferred(refusal.recipients[0].code)
            except aiosmtplib.SMTPResponseException as refusal:
                self._deferred(refusal.code)
            except (aiosmtplib.SMTPException, OSError):
                pass
            self._smtp.close()
            await asyncio.sleep(2 * PAUSE_SECONDS)

    def _deferred(self, code: int) -> None:
        if code == 451:
            self._stage.tell("refused", "451")
        elif code > 0:  # Otherwise the connection broke.
            self._stage.tell("misconduct", f"A mail was answered with {code}")
