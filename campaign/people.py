"""The customers and the reviewer."""

import asyncio
import random
from contextlib import suppress

import aiohttp
import aiosmtplib

from campaign.calls import PAUSE_SECONDS
from campaign.marks import PRIVATE_NOTE, Mark, pieces_in, words
from campaign.providers import DOMAIN
from campaign.records import Json, Place
from campaign.stage import Stage
from connectors.teams.local import pushing
from connectors.teams.testing import LocalTeams

PATIENCE_SECONDS = 30
"""After which a customer writes again, though no agent has come."""
REVIEW_SECONDS = 0.5


class Customer:
    """Writes a few messages at a time. On mail it starts a new thread now and then; a chat is one conversation."""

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
                for _ in range(self._chance.randint(1, 7)):
                    self._latest = self._latest._replace(number=self._latest.number + 1)
                    worked = self._stage.expect(self._latest)
                    await self._say(self._latest)
                    self._stage.seen.said.append(self._latest)
                if self._chance.random() < 0.25:  # The next ones come while an agent has these.
                    await asyncio.sleep(self._chance.uniform(0, 1))
                    continue
                with suppress(TimeoutError):
                    await asyncio.wait_for(worked.wait(), min(PATIENCE_SECONDS, self._stage.plan.patience))
        finally:
            self._smtp.close()

    def _new_conversation(self) -> Mark:
        self._stage.seen.places[conversation := len(self._stage.seen.places) + 1] = self._place
        return Mark(conversation, 0)

    async def _say(self, mark: Mark) -> None:
        text, comes_twice = f"This is {mark}. {words(self._chance, 8)}", self._chance.random() < 0.02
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


async def review(stage: Stage) -> None:
    """Reject every private note, and a third of the rest. A decision is written down before the hub hears of it."""
    while True:
        for action in await stage.api.everything(stage.owner, "/outbox", "state=held"):
            if action["reason"] == "paused":  # It goes on by itself.
                continue
            piece = pieces_in(action["text"])[0]
            chance = random.Random(f"{stage.plan.seed} review {piece.marks[0]}")
            approves = PRIVATE_NOTE not in action["text"] and chance.random() < 2 / 3
            (stage.seen.approved if approves else stage.seen.rejected).add(piece.reply)
            verb, body = ("approve", {"digest": action["digest"]}) if approves else ("reject", {})
            await stage.api.insist(stage.owner, f"/outbox/{action['id']}/{verb}", body, may=("wrong_state",))
        for item in await stage.api.everything(stage.owner, "/attention", "kind=task_escalated"):
            # The hub sets a task aside once its agent has tried to send a secret of the vault.
            await stage.api.insist(stage.owner, f"/tasks/{item['subject']}/retry", {}, may=("wrong_state",))
        await asyncio.sleep(REVIEW_SECONDS)
