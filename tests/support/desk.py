"""A hub whose mail channel holds every reply, with a chat in which its reviewer `ann` can be notified."""

from tests.erasure.marked import rows
from tests.support import chat as chats
from tests.support.mail import mail
from tests.support.waiting import until

WITH_BUTTONS = ["telegram", "slack", "discord", "teams"]


class Desk:
    def __init__(self, hub, provider):
        self.hub, self.provider = hub, provider
        self.ann = hub.add_operator("ann", "reviewer")
        hub.add_channel("support", "help@hub.test", policy={"reply": "hold"})

    def arriving(self, write, *words, **options):
        """Return once the hub has stored the message, or taken it for itself."""

        def taken():
            return len(rows(self.hub.store, "tombstones")) + len(self.hub.everything("/messages", direction="in"))

        before = taken()
        write(*words, **options)
        until(lambda: taken() > before)
        return self.told()

    def say(self, text, **options):
        return self.arriving(self.provider.say, text, **options)

    def reply(self, text, **options):
        return self.arriving(self.provider.reply, text, **options)

    def code(self, name="ann", **body):
        return self.hub.owner.post(f"/operators/{name}/link", body)["code"]

    def link(self, name="ann", chat=1, **body):
        self.say(self.code(name, **body), chat=chat)
        return self

    def links(self, name="ann"):
        return self.hub.owner.items(f"/operators/{name}/links")

    def told(self, seconds=0):
        """Let the hub send and update all that it has to, and return the chat's posts."""
        self.hub.after(seconds)
        while True:
            self.hub.notify()
            self.hub.deliver()
            self.hub.notify()
            if not any("queued" in row for row in rows(self.hub.store, "actions") if "notification" in row):
                return self.provider.posted
            self.hub.after(3)

    def hold(self, draft="It ships today.", question="Where is my order?", sender="ada@customer.test", **reply):
        """Return a held reply, with its customer's mail."""
        asked = self.hub.receive(mail(question, sender=sender), sender=sender)
        lease = self.hub.agent.claim()
        action = lease.reply(draft, **reply)
        lease.do("complete")
        return action | {"asked": asked}

    def click(self, label, **options):
        said = self.provider.click(label, **options)
        self.told()
        return said

    def mailed(self, to="ada@customer.test"):
        return [each.text.strip() for each in self.hub.deliver() if to in each.message["To"]]


def at(hub, name):
    """For a fixture."""
    for provider in chats.listening(hub, name):
        yield Desk(hub, provider)
