"""An agent whose contact is a warehouse, reached by mail."""

from email import message_from_bytes, policy

import pytest

from tests.support.chat import assert_verifies
from tests.support.mail import answer, mail

WAREHOUSE = "wh@shop.example"


class Shop:
    def __init__(self, hub):
        self.hub = hub
        self.contact("support", WAREHOUSE)

    def contact(self, channel, to):
        contacts = {"warehouse": {"channel": channel, "to": to, "description": "Stock and shipping"}}
        self.hub.owner.patch("/agents/triage", {"contacts": contacts})

    def task(self, customer="ada", text="Where is my order?"):
        return self.hub.take(mail(text, sender=f"{customer}@{customer}.test"), lease=3600)

    def asks(self, lease, text="Has it left?", **more):
        """Return the question's action."""
        waiting = lease.do("ask", contact="warehouse", text=text, **more)
        return self.hub.owner.get(f"/outbox/{waiting['waits_for']['ask']}")

    def sent(self):
        """The mails that have gone to the warehouse."""
        mails = [message_from_bytes(each.raw, policy=policy.default) for each in self.hub.deliver()]
        return [each for each in mails if each["To"] == WAREHOUSE]

    def answers(self, question, text="It left on Monday.", **fields):
        self.hub.receive(answer(question, text, **{"sender": WAREHOUSE, **fields}))
        return self.hub.owner.items("/messages", direction="in")[-1]

    def woken(self):
        self.hub.after(5)
        return self.hub.agent.claim(lease=3600)


@pytest.fixture
def shop(hub):
    yield Shop(hub)
    assert_verifies(hub)
