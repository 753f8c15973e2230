"""Whatever the order of mails, claims and endings, no task learns of a mail that one of its senders lacks.

The agent here repeats all that it has read in every reply and note, so whatever could carry a secret does.
"""

import json
import re
from random import Random

import pytest

from tests.conversation.test_who_sees_what import ADA, BOB, CAROL, all_that_it_reads
from tests.support.mail import answer, mail

PEOPLE = [ADA, BOB, CAROL]
ENDINGS = [
    ("wait", {"message": True, "timeout": 60}),
    ("fail", {"error": "Down."}),
    ("escalate", {"reason": "Unsure.", "pause": False}),
    ("release", {}),
]


class Play:
    def __init__(self, hub, chance):
        self.hub, self.chance, self.lease = hub, chance, None
        self.first = hub.receive(mail("mark0", cc=", ".join(PEOPLE[1:])))
        self.had_by = {"mark0": set(PEOPLE)}

    def write(self):
        mark, (sender, *cc) = f"mark{len(self.had_by)}", self.chance.sample(PEOPLE, self.chance.choice([1, 2, 3, 3]))
        self.had_by[mark] = {sender, *cc}
        self.hub.receive(answer(self.first, mark, subject=mark, sender=sender, cc=", ".join(cc) or None))

    def work(self):
        """One move of the agent. Return False if it has nothing to do."""
        if self.lease is None or self.lease.request("POST", f"{self.lease.path}/heartbeat").is_error:
            self.lease = self.hub.agent.claim(lease=3600)
            return self.lease is not None
        lease, known = self.lease, self.read()
        lease.do("notes", text=" ".join(known))
        if self.chance.random() < 0.4:
            verb, body = self.chance.choice(ENDINGS)
            lease.do(verb, **body)
            return True
        body = {"text": " ".join(reversed(known)), "follow_up": True}
        response = lease.request("POST", "/outbox", body, key=str(self.chance.random()))
        if response.is_success:
            self.check(response.text, response.json()["to"])
            lease.do("complete")
        return True

    def read(self):
        own = self.lease.get(f"{self.lease.path}/claim")["messages"]
        return self.check(all_that_it_reads(self.lease), {each["sender"]["address"] for each in own})

    def check(self, text, people):
        marks = sorted(set(re.findall(r"mark\d+", text)))
        assert [each for each in marks if not self.had_by[each].issuperset(people)] == [], people
        return marks

    def move_on(self):
        for task in self.hub.owner.items("/tasks"):
            if task["reason"] == "escalated" or task["state"] == "failed":
                self.hub.owner.post(f"/tasks/{task['id']}/retry")
        for action in self.hub.owner.items("/outbox", state="held"):
            self.hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})
        self.hub.deliver()
        self.hub.after(120)


@pytest.mark.parametrize(("seed", "mode"), list(enumerate(["steer", "interrupt", "queue"])))
def test_no_mark_strays_and_every_mail_is_answered(hub, seed, mode):
    play = Play(hub, Random(seed))
    hub.owner.patch("/channels/support", {"on_new_message": mode})
    for move in play.chance.choices([play.write, play.work, play.move_on], [3, 6, 1], k=40):
        move()
    for _ in range(30):
        while play.work():
            pass
        play.move_on()
        if all(task["state"] in ("done", "cancelled") for task in hub.owner.items("/tasks")):
            break

    for message in hub.owner.items("/messages", direction="in"):
        replies = hub.owner.items("/outbox", task=message["task"])
        assert any(message["sender"]["address"] in each["to"] for each in replies), json.dumps(message)
