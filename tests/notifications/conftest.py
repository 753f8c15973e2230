import pytest

from tests.support import desk as desks
from tests.support.chat import CHATS


@pytest.fixture
def unlinked(hub):
    yield from desks.at(hub, "telegram")


@pytest.fixture
def desk(unlinked):
    return unlinked.link()


@pytest.fixture(params=desks.WITH_BUTTONS)
def with_buttons(request, sqlite_hub):
    yield from (each.link() for each in desks.at(sqlite_hub, request.param))


@pytest.fixture(params=CHATS)
def any_chat(request, sqlite_hub):
    yield from (each.link() for each in desks.at(sqlite_hub, request.param))


@pytest.fixture
def imessage(sqlite_hub):
    yield from desks.at(sqlite_hub, "imessage")
