"""The reviewer, who decides through the API and by the buttons of one chat after another."""

import asyncio
import itertools
import random
import time
from contextlib import suppress

import aiohttp

from campaign.marks import PRIVATE_NOTE, marks_in, pieces_in
from campaign.records import REVIEWER, Json, View
from campaign.stage import Stage
from letterlock_connectors.chat.pressing import ButtonServer

REVIEW_SECONDS = 0.5
NOTIFICATION_SECONDS = 4
"""How long a held reply is left for its notification to come."""
LINK_SECONDS = 15
"""How long the reviewer stays in one chat. A new link also starts afresh what a flood has cut off."""


class Reviewer:
    """Rejects every private note, and a third of the rest. A decision is written down before the hub hears of it."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._first_seen: dict[str, float] = {}
        self._chats = {name: chat for name, chat in stage.providers.chats.items() if isinstance(chat, ButtonServer)}
        self._linked_on, self._linked_from = next(iter(self._chats)), 0

    async def run(self) -> None:
        await self._stage.api.insist(self._stage.owner, "/operators", {"name": "reviewer", "role": "reviewer"})
        await asyncio.gather(self._move_between_chats(), self._review())

    async def _move_between_chats(self) -> None:
        """A fault may lose a code, and the reviewer then uses the API until the next chat."""
        stage = self._stage
        for name, chat in itertools.cycle(self._chats.items()):
            await stage.api.insist(stage.owner, "/operators/reviewer/rotate", {})
            issued = await stage.api.insist(stage.owner, "/operators/reviewer/link", {"kinds": ["action_held"]})
            self._linked_on, self._linked_from = name, len(self._notifications(name))
            with suppress(aiohttp.ClientError, TimeoutError):
                await asyncio.to_thread(chat.say, issued.body["code"], chat=REVIEWER)
            await asyncio.sleep(LINK_SECONDS)

    async def _review(self) -> None:
        stage = self._stage
        while True:
            held = await stage.api.everything(stage.owner, "/outbox", "state=held")
            # What a pause holds goes on by itself.
            await asyncio.gather(
                *(self._decide(each) for each in held if each["reason"] != "paused" and not each["notice"])
            )
            for item in await stage.api.everything(stage.owner, "/attention", "kind=task_escalated"):
                # The hub sets a task aside once its agent has tried to send a secret of the vault.
                await stage.api.insist(stage.owner, f"/tasks/{item['subject']}/retry", {}, may=("wrong_state",))
            await asyncio.sleep(REVIEW_SECONDS)

    async def _decide(self, action: Json) -> None:
        stage, piece = self._stage, pieces_in(action["text"])[0]
        chance = random.Random(f"{stage.plan.seed} review {piece.marks[0]}")
        approves = PRIVATE_NOTE not in action["text"] and chance.random() < 2 / 3
        if not approves:
            stage.seen.rejected.add(piece.reply)
        first_seen = self._first_seen.setdefault(action["id"], time.monotonic())
        if action["reason"] == "policy" and time.monotonic() - first_seen < NOTIFICATION_SECONDS:
            await self._press(piece.reply, approves=approves)
            return
        if approves:
            shown = [*piece.marks, *(mark for each in action["newer"] for mark in marks_in(each["text"]))]
            stage.seen.approved[piece.reply] = View(time.time(), max(shown))
        verb, body = ("approve", {"digest": action["digest"]}) if approves else ("reject", {})
        path, refusals = f"/outbox/{action['id']}/{verb}", ("wrong_state", "stale_digest")
        if (await stage.api.insist(stage.owner, path, body, may=refusals)).code == "stale_digest":
            stage.tell("refused", "stale_digest")
            del stage.seen.approved[piece.reply]

    async def _press(self, reply: str, *, approves: bool) -> None:
        """The reviewer has then seen only what that notification shows."""
        seen, name = self._stage.seen, self._linked_on
        posts = list(enumerate(self._notifications(name)))[self._linked_from :]
        for number, (text, has_buttons) in reversed(posts):
            if has_buttons and reply in text:
                if approves:
                    seen.approved[reply] = View(time.time(), max(marks_in(text)))
                label = "Approve" if approves else "Reject"
                with suppress(aiohttp.ClientError, TimeoutError):  # It may count all the same.
                    said = await asyncio.to_thread(self._chats[name].click, label, post=number, chat=REVIEWER)
                    if approves and "has changed" in said:
                        self._stage.tell("refused", "outdated click")
                        del seen.approved[reply]
                return

    def _notifications(self, name: str) -> list[tuple[str, bool]]:
        return [(post.text, bool(post.buttons)) for post in self._chats[name].posted if post.chat == REVIEWER]
