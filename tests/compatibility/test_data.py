"""What a release stored opens whole, on both databases, and its open work goes on."""

import base64
import sqlite3
from contextlib import closing
from email import message_from_bytes, policy

import pytest

from letterlock_ops import database, direct, rows
from letterlock_ops.backup.restore import restore
from letterlock_ops.verify import verify
from tests.compatibility import accepted, reading, releases
from tests.compatibility.gaps import gaps
from tests.support.backups import new_home, quietly
from tests.support.hub import hub_settings
from tests.support.mail import answer

each_release = pytest.mark.parametrize("release", releases.ALL, ids=str)


def put_in_postgresql(home, database_url):
    """At the release's own revision, so that the start has to migrate it there."""
    url, file = database.url_of(hub_settings(home, database_url)), home / database.DATABASE_FILE
    with direct.connect(direct.url_of(file)) as source, direct.connect(url) as target:
        rows.to_postgresql(source, target, database.revision_of(source), quietly)
        target.commit()
    return new_home(home, home.with_name("keys"))


@pytest.fixture
def facts(release, tmp_path):
    return release.unpack(tmp_path)


@pytest.fixture
def hub(facts, tmp_path, database_url, provider):
    home = put_in_postgresql(tmp_path / "home", database_url) if database_url else tmp_path / "home"
    with reading.opened(home, facts, provider, database_url) as opened:
        yield opened
        opened.sweep()
        assert opened.run(opened.store.read(verify, opened.vault)).faults == []


def test_a_home_that_lacks_a_kind_of_row_is_noticed(tmp_path):
    releases.ALL[0].unpack(tmp_path)
    lacking = {"no row in notes", "no tasks whose state is cancelled"}
    assert not lacking & set(gaps(tmp_path / "home"))

    with closing(sqlite3.connect(tmp_path / "home" / database.DATABASE_FILE)) as stored:
        stored.executescript("DELETE FROM notes; DELETE FROM tasks WHERE state = 'cancelled'")

    assert lacking <= set(gaps(tmp_path / "home"))


@each_release
def test_all_that_it_showed_is_shown_still_and_its_work_goes_on(release, hub, facts, provider):
    assert accepted.surprises(release, "data", reading.losses(facts["shown"], reading.everything(hub, facts))) == []

    owners = {name: hub.api(token) for name, token in facts["owners"].items()}
    owner, agent = owners.pop("open"), hub.api(facts["agent"])
    leases = {name: hub.api(lease["token"]) for name, lease in facts["leases"].items()}
    assert len(owner.items("/messages", q="okapi")) == 3
    assert "An okapi, queued." in hub.http.get(facts["share"]).text
    hub.erase()
    assert {each["state"] for each in owners["erased"].items("/erasures")} == {"done"}
    assert owners["erased"].items("/messages") == []

    for other in owners.values():  # Their providers are long gone.
        for channel in other.items("/channels"):
            other.delete(f"/channels/{channel['name']}")
    provider.login = tuple(facts["login"])
    owner.patch("/channels/support", {"settings": {"smtp": provider.url}})
    assert leases["queued"].post("/outbox", {"text": "It ships today."}, key="kept")["id"] == facts["queued"]
    assert [each.recipients for each in hub.deliver()] == [["queued@customer.test"]]
    owner.post(f"/outbox/{facts['held']['id']}/approve", {"digest": facts["held"]["digest"]})
    assert [each.recipients for each in hub.deliver()[1:]] == [["held@customer.test"]]

    running, path = leases["running"], f"/tasks/{facts['leases']['running']['id']}"
    assert running.call("PUT", f"{path}/steps/charge", {"result": "charged again"})["result"] == "charged"
    assert running.refused("POST", "/outbox", {"text": "Charged."}, key="early")["code"] == "newer_message"
    assert running.post("/outbox", {"text": facts["note"]}, key="new")["reason"] == "quotes_note"
    assert (
        running.refused("POST", "/outbox", {"text": facts["login"][1], "follow_up": True}, key="secret")["code"]
        == "leak_detected"
    )

    before, mailbox = owner.items("/messages"), facts["login"][:1]
    hub.receive(message_from_bytes(base64.b64decode(facts["letter"]), policy=policy.default), to=mailbox)
    assert owner.items("/messages") == before
    reply = message_from_bytes(provider.received[0].raw, policy=policy.default)
    hub.receive(answer(reply, "Thank you.", sender="queued@customer.test", to=mailbox[0]), to=mailbox)
    leases["queued"].post(f"/tasks/{facts['leases']['queued']['id']}/complete", {})
    assert agent.claim().conversation == owner.get(f"/outbox/{facts['queued']}")["conversation"]


@each_release
def test_its_backup_is_restored(release, facts, tmp_path, database_url):
    home = new_home(tmp_path / "home", tmp_path / "restored")

    restored = restore(hub_settings(home, database_url), tmp_path / "hub.backup", quietly, lambda: facts["now"])

    assert restored.faults == []
    with reading.opened(home, facts, database_url=database_url) as hub:
        shown = reading.everything(hub, facts)
    messages = {name: {"messages": was["messages"]} for name, was in facts["shown"].items()}
    assert accepted.surprises(release, "backup", reading.losses(messages, shown)) == []
    assert shown["open"]["outbox"][facts["queued"]]["state"] == "unknown"


def test_a_loss_is_noticed():
    was = {"a": {"b": [1, {"c": 2}]}, "d": None}
    assert list(reading.losses(was, {"a": {"b": [1, {"c": 2, "more": 3}]}, "d": None})) == []
    assert list(reading.losses(was, {"a": {"b": [1, {"c": 3}]}})) == ["/a/b/1/c was 2, and is 3", "/d is gone"]
    assert list(reading.losses([1, 2], [1])) == [" was [1, 2], and is [1]"]


def test_a_channel_whose_agent_the_first_release_deleted_is_listed(tmp_path, provider):
    facts = releases.ALL[0].unpack(tmp_path)
    with closing(sqlite3.connect(tmp_path / "home" / database.DATABASE_FILE)) as stored:
        stored.executescript("DELETE FROM principals WHERE kind = 'agent'")

    with reading.opened(tmp_path / "home", facts, provider, None) as hub:
        owner = hub.api(facts["owners"]["open"])
        listed = {item["subject"] for item in owner.items("/attention", kind="channel_without_agent")}
        assert listed == {each["id"] for each in owner.items("/channels") if each["agent"]} != set()
