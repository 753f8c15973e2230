"""A chat is one and the same at every node."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.chat_page import Chatter, add_chat
from tests.support.nodes import Nodes
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.release]


@pytest.fixture
def nodes(_postgres, tmp_path, provider):
    with _postgres().database(migrated=True) as url, Nodes(tmp_path, provider, url) as running:
        yield running


def test_a_post_that_reaches_two_nodes_at_once_is_stored_once_and_answered_at_both(nodes):
    first, second, _ = nodes.serve(), nodes.serve(), nodes.worker()
    add_chat(first)
    tabs = [nodes.enter_context(closing(Chatter(hub, first.owner.token))) for hub in (first, second)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda tab: tab.say("Hello", key="same"), tabs * 3))

    second.agent.claim(wait=30).reply("Hello to you.")

    until(lambda: len(tabs[0].said()) > 1)
    assert [tab.said() for tab in tabs] == [["Hello", "Hello to you."]] * 2
