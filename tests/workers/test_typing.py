"""An answer that comes at once needs no typing indicator."""

import pytest

from letterlock_hub.tasks import leases, typing_indicators
from letterlock_workers import typing
from tests.support import chat
from tests.support.waiting import until


@pytest.fixture
def telegram(sqlite_hub):
    yield from chat.listening(sqlite_hub, "telegram")


@pytest.mark.parametrize(("running_for", "shown_by_look"), [(0, [0, 0, 1]), (1, [0, 1, 1])])
def test_a_task_that_was_just_claimed_gets_its_indicator_at_the_next_look(
    sqlite_hub, telegram, monkeypatch, running_for, shown_by_look
):
    hub, at_work, looks = sqlite_hub, typing_indicators.at_work, []

    def look(tx):
        looks.append(sum(name == "sendChatAction" for name, _ in telegram.calls))
        hub.store.wakeups.publish([leases.CLAIMED])
        return at_work(tx)

    telegram.say("Hello?")
    until(lambda: hub.owner.items("/tasks"))
    hub.stop_supervising()
    assert hub.agent.claim()
    hub.clock.advance(running_for)
    monkeypatch.setattr(typing, "DELAY_SECONDS", 0.01)
    monkeypatch.setattr(typing_indicators, "at_work", look)
    hub.supervise()

    until(lambda: len(looks) >= 3)
    assert looks[:3] == shown_by_look
