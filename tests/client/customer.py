"""One customer who has written "Hello?" and can write again, by mail or in a chat."""

from tests.support.chat import connected, shown
from tests.support.mail import answer, mail
from tests.support.waiting import until


class Customer:
    def __init__(self, hub, channel, write, chat=None):
        self.hub, self.channel, self._write, self.chat = hub, channel, write, chat

    def say(self, text):
        """Return once the hub has stored it."""
        before = len(self.hub.owner.items("/messages", direction="in"))
        self._write(text)
        until(lambda: len(self.hub.owner.items("/messages", direction="in")) > before)

    def configure(self, **rules):
        self.hub.owner.patch(f"/channels/{self.channel}", rules)

    @property
    def got(self):
        if self.chat:
            return shown(self.hub, self.chat)
        return [each.message.get_body(["plain"]).get_content().strip() for each in self.hub.deliver()]


def customer_on(hub, medium):
    """For a fixture. The task is ready."""
    if medium == "email":
        first = hub.receive(mail("Hello?"))
        yield Customer(hub, "support", lambda text: hub.receive(answer(first, text)))
        return
    for chat in connected(hub, medium):
        chat.lease.do("release")
        yield Customer(hub, "chat", chat.say, chat)
