"""The same words are a repeat for 24 hours from the call that made something of them, by the hub's clock."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from letterlock_client import keys
from letterlock_client.units import DAY
from tests.letterlock.cli.conftest import Shell
from tests.support.machine import Machine

LETTER = {"channel": "support", "to": ["ada@customer.test"], "text": "Your order is ready."}
SEND = ("outbox", "send", LETTER["text"], "--channel", "support", "--to", "ada@customer.test")
# Seconds to let pass, and how many there are after the next call. The first call is a second before midnight.
DAYS = [(0, 1), (2, 1), (DAY - 3, 1), (2, 2), (1, 2), (DAY - 2, 2), (2, 3)]


@pytest.fixture(autouse=True)
def _just_before_midnight(hub):
    hub.clock.advance(2 * DAY - 1 - hub.clock.now % DAY)


def test_the_command_line_sends_once_in_any_24_hours(hub):
    owner = Shell(hub.url, hub.owner.token)
    for seconds, count in DAYS:
        hub.clock.advance(seconds)
        owner(*SEND)
        assert len(hub.deliver()) == count


@pytest.mark.parametrize(
    ("tool", "arguments", "made"), [("send_message", LETTER, "/outbox"), ("create_task", {"title": "Count"}, "/tasks")]
)
async def test_so_does_mcp(hub, connect, tool, arguments, made):
    async with connect(hub.agent.token) as model:
        for seconds, count in DAYS:
            hub.clock.advance(seconds)
            await model.call(tool, **arguments)
            assert len(hub.owner.items(made)) == count


@pytest.mark.parametrize(("path", "body"), [("/outbox", LETTER), ("/tasks", {"title": "Count", "agent": "triage"})])
def test_calls_at_once_make_one_thing_in_each_window(hub, path, body):
    for count in (1, 2, 3):
        with ThreadPoolExecutor(6) as pool:
            made = set(pool.map(lambda _: hub.owner.post(path, body, key=keys.for_a_day(body))["id"], range(6)))
        assert (len(made), len(hub.owner.items(path))) == (1, count)
        hub.clock.advance(DAY + 1)


def test_a_key_that_is_given_never_lapses(hub):
    owner = Shell(hub.url, hub.owner.token)
    first = owner.json(*SEND, "--key", "for-a-day:once")
    hub.clock.advance(400 * DAY)
    assert owner.json(*SEND, "--key", "for-a-day:once")["id"] == first["id"]


def test_an_erasure_neither_ends_the_window_nor_makes_it_endless(hub):
    owner = Shell(hub.url, hub.owner.token)
    owner(*SEND)
    hub.deliver()
    assert hub.erase(correspondent="ada@customer.test")["state"] == "done"
    assert "erased" in owner.fails(*SEND)
    hub.clock.advance(DAY + 1)
    owner(*SEND)
    assert len(hub.deliver()) == 2


def test_a_key_that_an_older_node_stored_lapses_a_day_after_it_is_next_seen(hub):
    owner = Shell(hub.url, hub.owner.token)
    first = owner.json(*SEND)["id"]
    Machine.of(hub).sql("DELETE FROM idempotency_keys WHERE subject_id <> :id", id=first)
    Machine.of(hub).sql("UPDATE idempotency_keys SET lapses_at = NULL")
    assert owner.json(*SEND)["id"] == first
    hub.clock.advance(DAY + 1)
    assert owner.json(*SEND)["id"] != first
