import pytest

from letterlock_ops import releases
from tests.support import chat, users
from tests.support.mail import answer, mail
from tests.support.waiting import until


class Customer:
    """Someone who has asked about order 1042, by mail or in a chat."""

    def __init__(self, hub, provider=None):
        self.hub, self._provider = hub, provider
        self.channel = "/channels/chat" if provider else "/channels/support"
        if provider:
            provider.lease.do("complete", no_reply="Only a greeting.")
        self._first = None
        self.writes("Refund order 1042.")
        (self.task,) = hub.owner.items("/tasks", state="ready")

    def writes(self, text):
        """Return once the hub has it."""
        if self._provider:
            self._provider.say(text)
            until(lambda: self.hub.owner.items("/messages", direction="in")[-1]["text"] == text)
        else:
            self._first = self.hub.receive(answer(self._first, text) if self._first else mail(text))

    @property
    def received(self):
        if self._provider:
            return chat.shown(self.hub, self._provider)
        return [each.text.strip() for each in self.hub.deliver()]


def _customer(hub, medium):
    if medium == "email":
        yield Customer(hub)
    else:
        for provider in chat.connected(hub, medium):
            yield Customer(hub, provider)


@pytest.fixture(params=chat.MEDIA)
def customer(hub, request):
    yield from _customer(hub, request.param)


@pytest.fixture
def chatter(hub):
    yield from _customer(hub, "telegram")


@pytest.fixture
def mailer(sqlite_hub):
    """For what no database and no medium bears on."""
    return Customer(sqlite_hub)


@pytest.fixture(scope="module", params=["root", "ordinary"])
def user(request):
    with users.made(request.param) as user:
        user.write(user.home / releases.BACKUPS / "old.backup", "private")
        user.write(user.home / releases.FOLDER / "kept/letterlock.db", "private")
        user.write(user.top / "dotfiles/key", "private")
        (user.folder / ".ssh/linked").symlink_to(user.top / "dotfiles/key")
        (user.folder / ".azure").symlink_to(user.write(user.top / "disk/azure/token", "private").parent)
        (user.work / "project/shortcut").symlink_to(user.home)
        user.own()
        yield user
