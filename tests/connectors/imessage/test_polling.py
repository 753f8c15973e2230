"""The cursor skips nothing, whatever Messages does with its dates and its database."""

import time
from datetime import UTC, datetime

import pytest

from letterlock_connectors.imessage import history
from letterlock_connectors.imessage.receiver import PATIENCE_SECONDS
from letterlock_connectors.imessage.testing.provider import phone

pytestmark = pytest.mark.slow

HOUR = 3600


def hours_ago(hours):
    return datetime.fromtimestamp(time.time() - hours * HOUR, UTC).isoformat()


def gaps(hub):
    return [item["reason"] for item in hub.owner.items("/attention") if item["kind"] == "channel_gap"]


def test_it_polls_faster_while_a_next_line_is_likely(hub, unadded, mac):
    account = unadded.add()
    assert account.pause_after_a_poll() == 3
    mac.say("Hi")
    assert account.pause_after_a_poll() == 0.4
    hub.clock.advance(10)
    assert account.pause_after_a_poll() == 3


def test_a_message_that_arrives_late_with_an_early_date_is_read(unadded, mac):
    account = unadded.add(since=hours_ago(48))
    mac.say("On time")
    account.poll()
    account.restart()

    mac.write("A day late", at=time.time() - 24 * HOUR)

    assert account.texts() == ["On time", "A day late"]


def test_a_backlog_of_several_pages_is_read_in_the_order_of_arrival_whatever_its_dates(account, mac):
    texts = [f"Message {number}" for number in range(history.PAGE + 20)]
    for number, text in enumerate(texts):
        mac.write(text, at=time.time() + 1000 - number)

    assert account.texts() == texts


def test_old_history_is_not_fetched_until_since_is_moved_back(account, hub, mac):
    for _ in range(3 * history.PAGE):
        mac.write("Last year", at=time.time() - 9000 * HOUR)
    mac.write("Yesterday", at=time.time() - 24 * HOUR)
    mac.say("Today")
    assert (account.texts(), mac.queries) == (["Today"], 4)

    hub.owner.patch("/channels/texts", {"since": hours_ago(48)})
    account.restart()

    assert account.texts() == ["Today", "Yesterday"]


def test_a_message_that_is_not_yet_in_its_chat_is_not_passed_over(account, mac):
    half_written = mac.write("Half written", joined=False)
    mac.say("Whole", chat=2)
    assert account.texts() == ["Whole"]
    account.restart()

    mac.join(half_written, f"iMessage;-;{phone(1)}")

    assert account.texts() == ["Whole", "Half written"]


@pytest.mark.parametrize("fields", [{"joined": False}, {"attachments": "none"}, {"text": None}])
def test_what_stays_unreadable_is_put_before_a_person_and_blocks_nothing(account, hub, mac, fields):
    mac.write(**{"text": "Odd", **fields})
    mac.say("Next")
    assert account.texts()[-1] == "Next"

    hub.after(PATIENCE_SECONDS)

    assert sorted(str(message["reason"]) for message in account.poll()) == ["None", "unreadable_event"]
    assert [kind for kind, _ in hub.attention()] == ["message_unreadable"]


@pytest.mark.parametrize("new_rows", [0, 1, 5])
def test_a_replaced_database_is_read_afresh_and_shown_as_a_gap(account, hub, mac, new_rows):
    kept = mac.write("Kept")
    mac.say("Lost")
    mac.say("Lost too")
    account.poll()

    mac.reset()
    new = [f"New {number}" for number in range(new_rows)]
    for text in new:
        mac.say(text)
    account.poll()
    mac.write("Kept", guid=kept)
    mac.say("Later")

    assert account.texts() == ["Kept", "Lost", "Lost too", *new, "Later"]
    assert gaps(hub) == ["database_replaced"]


def test_an_older_copy_of_the_database_is_noticed_though_its_rows_agree(account, hub, mac):
    first = mac.write("First")
    mac.say("Second")
    account.poll()

    mac.reset()
    mac.write("First", guid=first)
    account.poll()

    assert gaps(hub) == ["database_replaced"]


@pytest.mark.parametrize("deleted", [1, 10])
def test_deleting_the_latest_messages_on_the_mac_is_no_gap(account, hub, mac, deleted):
    guids = [mac.write(f"Message {number}") for number in range(11)]
    account.poll()

    for guid in guids[-deleted:]:
        mac.delete(guid)
    account.poll()
    mac.say("Next")

    assert (account.texts()[10:], gaps(hub)) == (["Message 10", "Next"], [])


@pytest.mark.parametrize("mac", [12], indirect=True)
def test_a_macos_from_before_edits_is_read(account, mac):
    mac.say("First")
    account.poll()
    mac.say("Second")
    assert account.texts() == ["First", "Second"]
