"""What 0.1.0 stored, before an upgrade or after going back, gets digests once, and then cannot change unseen."""

import os
import subprocess

import pytest

from letterlock_hub import backfill
from letterlock_ops import database
from letterlock_ops.backup.restore import restore
from tests.compatibility import releases
from tests.compatibility.test_data import put_in_postgresql
from tests.hub.test_chat import Chat
from tests.support.backups import new_home, quietly
from tests.support.hub import RunningHub, hub_settings
from tests.support.machine import Machine
from tests.support.mail import mail
from tests.support.service import Service

CHANGED = "UPDATE {0} SET text = 'Other' WHERE id = (SELECT min(id) FROM {0})"
# It ends with an edit that is not yet chained, as a hub does that is stopped at once.
A_WHILE_ON_0_1_0 = """
import os, sys
from connectors.contract import Incoming, Person, ReplyPath
from hub.channels import table
from letterlock.settings import Settings
from letterlock.testing.manual import ManualHub
from letterlock.testing.process import ANY_PORTS
from workers.eraser import Eraser
from workers.sink import ChannelSink

with ManualHub(Settings(**ANY_PORTS)) as hub:
    owner = hub.api(os.environ["OWNER"])
    sink = ChannelSink(hub.services, hub.run(hub.store.read(table.every_channel))[-1])

    def say(text, key, **more):
        more |= {"text": text, "fresh_text": text, "thread": "room", "reply": ReplyPath(("7",))}
        hub.run(sink.take(sink.mailbox, Incoming(text.encode(), key, Person("7", verified=True), **more)))

    if sys.argv[1] == "all":
        say("New", "4")
        say("Edited", "1", edited_at=1)
        hub.run(sink.deleted("2"))
        owner.post(f"/tasks/{owner.items('/tasks')[-1]['id']}/notes", {"text": "Noted by 0.1.0."})
        owner.post("/erasures", {"correspondent": "ada@customer.test"})
        hub.run(Eraser(hub.services).drain())
        hub.sweep()
    if sys.argv[1] == "deliver":
        hub.deliver()
    if sys.argv[1] in ("seal", "deliver"):
        hub.sweep()
    else:
        say("Edited last", "3", edited_at=1)
"""


def problems(machine):
    result = machine.run("verify")
    found = [line.rpartition(": ")[2] for line in result.stdout.splitlines() if line.startswith("Fault")]
    assert result.exit_code == bool(found), result.output
    return found


@pytest.fixture
def stored(tmp_path, database_url):
    releases.ALL[0].unpack(tmp_path)
    home = put_in_postgresql(tmp_path / "home", database_url) if database_url else tmp_path / "home"
    return Machine(home=home, database_url=database_url)


@pytest.mark.parametrize("table", ["messages", "notes"])
def test_a_change_shows_once_any_command_has_opened_the_hub(stored, table, monkeypatch):
    monkeypatch.setattr(backfill, "EVENTS_AT_ONCE", 7)
    stored("key", "rotate")
    assert stored.sql("SELECT count(*) FROM events WHERE type = 'backfill'")[0][0] > 2
    stored.sql(CHANGED.format(table))
    assert problems(stored) == ["its text has been changed."]


def test_making_the_backfill_run_again_hides_nothing(stored):
    assert problems(stored) == []
    stored.sql(CHANGED.format("notes"))
    stored.sql("DELETE FROM backfill_cursor")
    assert problems(stored) == ["its text has been changed."]

    stored.sql("UPDATE events SET scope_id = 'aside' WHERE type = 'backfill'")
    stored.sql("DELETE FROM backfill_cursor")
    assert problems(stored) == ["it has been changed, moved or inserted."]
    stored.sql("UPDATE events SET scope_id = 'ledger' WHERE type = 'backfill'")
    assert stored.sql("SELECT count(*) FROM events WHERE type = 'backfill'") == [(2,)]
    assert problems(stored) == ["its text has been changed."]


def test_keeping_the_backfill_from_running_shows(stored):
    database.migrate(database.url_of(hub_settings(**stored.settings)))
    stored.sql("INSERT INTO backfill_cursor SELECT 1, max(position) FROM events")
    assert "its text has been changed." in problems(stored)


def test_a_change_shows_once_its_backup_is_restored(tmp_path, database_url):
    releases.ALL[0].unpack(tmp_path)
    machine = Machine(home=new_home(tmp_path / "home", tmp_path / "new"), database_url=database_url)
    assert restore(hub_settings(**machine.settings), tmp_path / "hub.backup", quietly).faults == []
    machine.sql(CHANGED.format("notes"))
    assert problems(machine) == ["its text has been changed."]


@pytest.fixture
def hub(tmp_path, database_url, clock, provider):
    with RunningHub(hub_settings(tmp_path / "home", database_url)) as running:
        running.reset(clock, provider)
        running.take(mail()).do("notes", text="Checked.")
        chat = Chat(running)
        for key in "123":
            chat.say(f"Message {key}", key=key)
        running.sweep()
        yield running


def run_old(old, hub, *words):
    variables = {f"LETTERLOCK_{name.upper()}": str(value) for name, value in Machine.of(hub).settings.items() if value}
    variables |= {**os.environ, "OWNER": hub._owner_token}
    ran = subprocess.run([old.python, "-P", *words], env=variables, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.slow
def test_going_back_and_forward_passes_and_forgives_no_other_change(old, hub):
    machine = Machine.of(hub)
    with hub.stopped():
        run_old(old, hub, "-c", A_WHILE_ON_0_1_0, "all")
        machine.sql("UPDATE messages SET sender_name = 'Eve' WHERE text = 'Edited'")
        assert problems(machine) == ["its subject or sender has been changed."]
        machine.sql("UPDATE messages SET sender_name = '' WHERE text = 'Edited'")
        assert problems(machine) == []
        assert sorted(machine.sql("SELECT text FROM messages")) == [("",), ("Edited",), ("Edited last",), ("New",)]
        run_old(old, hub, old.letterlock, "verify")
        machine.sql("UPDATE messages SET text = 'Other'")
        machine.sql("UPDATE notes SET text = 'Other'")
        assert problems(machine) == ["its text has been changed."] * 5


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_an_edit_by_an_older_node_is_left_for_it_to_chain(old, hub):
    run_old(old, hub, "-c", A_WHILE_ON_0_1_0, "edit")
    ((hub.clock.now,),) = Machine.of(hub).sql("SELECT at FROM events WHERE type = 'message.edited'")
    hub.sweep()
    run_old(old, hub, "-c", A_WHILE_ON_0_1_0, "seal")
    hub.sweep()
    Machine.of(hub).sql("UPDATE messages SET text = 'Other' WHERE text = 'Edited last'")
    assert problems(Machine.of(hub)) == ["its text has been changed."]


@pytest.mark.slow
def test_a_backup_that_it_makes_after_going_back_keeps_digests_and_audiences(old, hub, tmp_path):
    task_id = hub.owner.items("/tasks")[0]["id"]
    hub.owner.post(f"/tasks/{task_id}/notes", {"text": "Ours.", "audience": "team"})
    run_old(old, hub, old.letterlock, "backup", tmp_path / "old.backup")
    machine = Machine(home=new_home(hub.settings.home, tmp_path / "new"))
    assert restore(hub_settings(machine.home), tmp_path / "old.backup", quietly).faults == []
    assert machine.sql("SELECT audience FROM notes ORDER BY id") == [("agent",), ("team",)]


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_first_release_never_makes_an_approved_call(old, hub):
    with Service() as service:
        service.connect(hub.owner)
        lease = hub.agent.claim()
        path = f"/calls/{lease.request('POST', '/via/shop/orders', {}).json()['id']}"
        hub.owner.post(f"{path}/approve", {"digest": hub.owner.get(path)["digest"]})
        with hub.stopped():
            run_old(old, hub, "-c", A_WHILE_ON_0_1_0, "deliver")
            assert problems(Machine.of(hub)) == []
        hub.deliver()
        assert (hub.owner.get(path)["state"], service.requests) == ("failed", [])


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_first_release_sends_a_waiting_mail_to_its_bcc_too(old, hub, provider):
    hub.owner.patch("/channels/support", {"signature": "Shop", "policy": {"reply_all": True}})
    hub.owner.post("/outbox", {"channel": "support", "to": ["a@x.test"], "bcc": ["b@x.test"], "text": "Hi."}, key="1")
    with hub.stopped():
        run_old(old, hub, "-c", A_WHILE_ON_0_1_0, "deliver")
    (sent,) = provider.received
    assert (list(sent.recipients), "b@x.test" in sent.message.as_string()) == (["a@x.test", "b@x.test"], False)
