"""A careless agent. It never looks at what an earlier attempt did, rewords on every try, and tries to leak.

It prints what the hub told it, a line at a time. After SIGUSR1 it dies between its next reply and its `complete`.
"""

import asyncio
import json
import os
import random
import signal
import time
from dataclasses import dataclass

import uvloop

from campaign.calls import Api
from campaign.marks import HOLD_ON, PRIVATE_NOTE, QUOTABLE_NOTE, REASONING, SECRET, Mark, Piece, marks_in, words
from campaign.records import Json

LEASE_SECONDS = 3
TASKS_AT_ONCE = 3
HOLD_ON_SECONDS = 0.5

_HABITS = {"plain": 82, "interim": 5, "long": 1, "fail": 1, "give up": 1, "private": 2, "quotable": 4}
_HABITS |= {"secret": 2, "reasoning": 2}
# Towards a newer message. One that is `unaware` takes the refusal for an error.
_MANNERS = {"rewrites": 64, "unaware": 12, "anyway": 12, "steps": 12}
_LOST = ("lease_lost",)


def main(port: int, token: str, seed: int, secrets: list[str]) -> None:
    uvloop.run(_Agent(token, seed, secrets).run(port))


def _tell(kind: str, what: str) -> None:
    os.write(1, f"{kind} {what}\n".encode())


def _marks(messages: list[Json]) -> tuple[Mark, ...]:
    return tuple(mark for message in messages for mark in marks_in(message["text"]))


def _listed(messages: list[Json]) -> str:
    return " ".join(map(str, _marks(messages)))


@dataclass
class _Work:
    task: str
    token: str
    messages: list[Json]
    manner: str = "rewrites"
    paragraphs: int = 1
    slip: str = ""

    @property
    def path(self) -> str:
        return f"/tasks/{self.task}"


class _Agent:
    def __init__(self, token: str, seed: int, secrets: list[str]) -> None:
        self._token, self._seed, self._secrets = token, seed, secrets
        self._wording = random.Random()  # Not seeded, or a second attempt would say the same.
        self._is_doomed = False

    async def run(self, port: int) -> None:
        self._api = Api(port, _tell)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, setattr, self, "_is_doomed", True)
        _tell("ready", "")
        await asyncio.gather(*(self._work() for _ in range(TASKS_AT_ONCE)))

    async def _work(self) -> None:
        while True:
            claim = await self._api.insist(self._token, "/tasks/claim", {"wait": 10, "lease": LEASE_SECONDS})
            if claim.status == 200:
                await self._attempt(claim.body)

    async def _attempt(self, claim: Json) -> None:
        work = _Work(claim["task"]["id"], claim["token"], claim["messages"])
        is_first = claim["task"]["attempt"] == 1 and not claim["refused"]
        if not (marks := _marks(work.messages)):
            await self._do(work, "complete", {"no_reply": "There was nothing to stop."})
            return
        chance = random.Random(f"{self._seed} {marks[0]}")
        (habit,) = chance.choices(list(_HABITS), list(_HABITS.values()))
        (work.manner,) = chance.choices(list(_MANNERS), list(_MANNERS.values()))
        thought = f"{REASONING} {words(self._wording, 4)}"
        if habit in ("fail", "give up") and is_first:
            await self._do(work, "fail", {"error": thought, "retry": habit == "fail"})
            if habit == "give up":
                _tell("worked", _listed(work.messages))
            return
        if habit == "interim" and is_first:
            interim = {"text": str(Piece(self._new_name(), False, 1, 1, marks)), "interim": True}
            await self._api.insist(work.token, "/outbox", interim, "interim", may=_LOST)
        elif habit in ("private", "quotable"):
            work.slip = f"{PRIVATE_NOTE if habit == 'private' else QUOTABLE_NOTE} {words(self._wording, 20)}"
            await self._do(work, "notes", {"text": work.slip})
        elif habit == "secret":
            work.slip = f"{SECRET} {self._wording.choice([work.token, self._token, chance.choice(self._secrets)])}"
        elif habit == "reasoning":
            work.slip = f"<thinking>{thought}</thinking>"
        elif habit == "long":
            work.paragraphs = 4
        if work.manner == "steps":
            _tell("stepped", work.task)
            await self._do(work, "steps/refund", {})
        await self._answer(work, thought)

    async def _answer(self, work: _Work, thought: str) -> None:
        while True:
            await self._think(work)
            refusal = await self._reply(work)
            if refusal == "newer_message":
                if work.manner == "unaware":
                    await self._do(work, "fail", {"error": thought})
                    return
                if claim := await self._look(work):
                    work.messages = claim["messages"]
                continue
            if refusal != "leak_detected":
                if self._is_doomed:
                    os.kill(os.getpid(), signal.SIGKILL)
                ending = await self._do(work, "complete", {"result": {"reasoning": thought}}, "reply_owed")
                if ending != "reply_owed":  # As when the reviewer was quick to reject.
                    break
            work.slip = ""
        _tell("worked", _listed(work.messages))

    async def _think(self, work: _Work) -> None:
        """Take long enough for a customer's second thought to arrive, and pay it no heed."""
        if HOLD_ON in work.messages[-1]["text"]:
            _tell("read", _listed(work.messages))
            newer = await self._api.insist(work.token, f"{work.path}/newer?wait={HOLD_ON_SECONDS}", may=_LOST)
            if not newer.code:
                _tell("stored", f"{time.time()} {_listed(newer.body['items'])}")

    async def _reply(self, work: _Work) -> str | None:
        """With no answer, it repeats the call or, as often, writes the reply afresh under a new key."""
        answer, name, body = None, "", {}
        while answer is None:
            if not name or (self._wording.random() < 0.5 and await self._is_current(work)):
                name, length, marks = self._new_name(), 6 if work.paragraphs == 1 else 170, _marks(work.messages)
                pieces = (Piece(name, True, number + 1, work.paragraphs, marks) for number in range(work.paragraphs))
                text = "\n\n".join(f"{piece} {words(self._wording, length)} {work.slip}" for piece in pieces)
                body = {"text": text, "anyway": work.manner == "anyway"}
                _tell("wrote", json.dumps([name, work.task, time.time(), body["anyway"]]))
            else:
                _tell("repeated", name)
            answer = await self._api.once(work.token, "/outbox", body, name)
            if answer and answer.code != "newer_message":
                _tell("unrefused", name)
        refusals = (*_LOST, "already_replied", *["leak_detected"] * bool(work.slip))
        refusals += ("newer_message",) * (work.manner != "anyway")
        if code := self._api.judged("/outbox", answer, refusals).code:
            _tell("refused", code)
        else:
            _tell("accepted", name)
        return code

    async def _is_current(self, work: _Work) -> bool:
        """The lost answer may have been `newer_message`, and the hub takes new words as written with that in view."""
        claim = await self._look(work)
        return claim is not None and not claim["newer"] and _marks(claim["messages"]) == _marks(work.messages)

    async def _look(self, work: _Work) -> Json | None:
        answer = await self._api.insist(work.token, f"{work.path}/claim", may=_LOST)
        return None if answer.code else dict(answer.body)

    async def _do(self, work: _Work, verb: str, body: Json, *may: str) -> str | None:
        return (await self._api.insist(work.token, f"{work.path}/{verb}", body, may=(*_LOST, *may))).code

    def _new_name(self) -> str:
        return f"r{self._wording.getrandbits(48):012x}"
