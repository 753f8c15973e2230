"""Messages race replies under `steer`, in seeded runs. The judge knows only what each side did and saw."""

import random
from dataclasses import dataclass, field
from functools import partial

import pytest

from tests.promises.overlap import together
from tests.support.api import new_key

SENDERS = ("ada", "bob")
MESSAGES = 14


@dataclass
class Author:
    """What one task's agent has been shown, over all its attempts."""

    shown: set = field(default_factory=set)
    senders: set = field(default_factory=set)
    refusals: int = 0
    has_steps: bool = False

    def read(self, messages, *, own):
        self.shown |= {each["text"] for each in messages}
        self.senders |= {each["sender"]["address"] for each in messages if own}


@dataclass
class Sent:
    id: str
    shown: set
    senders: set
    is_excused: bool


class Agent:
    def __init__(self, hub, chance):
        self.hub, self.chance, self.lease = hub, chance, None
        self.authors, self.sent = {}, []

    def act(self):
        """Take one step. Return False if there was nothing to do."""
        if self.lease is None:
            self.hub.clock.advance(1024)  # Past any wait between attempts.
            if lease := self.hub.agent.claim(lease=3600):
                self.lease, author = lease, self.authors.setdefault(lease.id, Author())
                author.read(lease.claim["messages"], own=True)
                author.read(lease.claim["history"], own=False)
            return bool(lease)
        author, luck = self.authors[self.lease.id], self.chance.random()
        if luck < 0.08:
            self.lease.finish("a step")
            author.has_steps = True
        elif luck < 0.2:
            self._end("fail", error="Oops.")
        else:
            self._reply(author, anyway=luck > 0.92)
        return True

    def _reply(self, author, *, anyway):
        response = self.lease.request("POST", "/outbox", {"text": "Done.", "anyway": anyway}, key=new_key())
        if response.status_code == 201:
            is_excused = anyway or author.has_steps or author.refusals >= 3
            self.sent.append(Sent(response.json()["id"], set(author.shown), set(author.senders), is_excused))
            self._end("complete")
            return
        assert response.json()["code"] == "newer_message"
        author.refusals += 1
        if self.chance.random() < 0.5:
            author.read(response.json()["messages"], own=False)
        else:
            self._end("fail", error="It knows nothing of this.")

    def _end(self, verb, **body):
        self.lease.do(verb, **body)
        self.lease = None


def play(hub, room, seed):
    """Each round, a customer writes at the very time at which the agent acts."""
    chance, agent = random.Random(seed), Agent(hub, random.Random(-seed))
    for number in range(MESSAGES):
        together(partial(room.says, f"text {number}", by=chance.choice(SENDERS[: 1 + seed % 2])), agent.act)
        for _ in range(chance.choice((0, 0, 1, 2))):
            agent.act()
    while agent.act():
        pass
    hub.sweep()
    return agent


def unseen(hub, agent):
    """For each reply with no excuse, the earlier messages of its senders that its author never saw."""
    messages = {each["id"]: each for each in hub.everything("/messages", direction="in")}
    replies, earlier, found = {each.id: each for each in agent.sent}, [], []
    # Both are recorded under the conversation's lock, so the ledger has their true order.
    for event in hub.everything("/events"):
        if event["type"] == "message.received":
            earlier.append(messages[event["subject"]])
        elif event["type"] == "action.created" and not (reply := replies[event["subject"]]).is_excused:
            found += {each["text"] for each in earlier if each["sender"]["address"] in reply.senders} - reply.shown
    return found


@pytest.mark.parametrize("seed", range(1, 7))
def test_no_final_reply_leaves_for_words_that_its_author_has_not_seen(hub, room, seed):
    agent = play(hub, room, seed)

    assert unseen(hub, agent) == []
    assert sum(author.refusals for author in agent.authors.values()) > 0
    assert max(author.refusals for author in agent.authors.values()) <= 3
    tasks = {task["id"]: task for task in hub.everything("/tasks")}
    assert [tasks[each["task"]]["reason"] for each in room.messages()] == ["replied"] * MESSAGES
    assert len(agent.sent) == len({each["task"] for each in room.messages()})


def test_the_judge_notices_a_hub_that_does_not_steer(hub, room):
    room.configure(on_new_message="queue")

    assert unseen(hub, play(hub, room, 2))
