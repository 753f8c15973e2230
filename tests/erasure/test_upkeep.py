"""An erasure holds through a rotation, a backup and a restore, and leaves a hub that the doctor finds well."""

import pytest

from tests.erasure import marked
from tests.erasure.marked import ADA, BOB, Dealings, from_ada, word
from tests.support.backups import back_up, lose_and_restore
from tests.support.doctor import Doctor, show_presence
from tests.support.hub import RunningHub, hub_settings
from tests.support.machine import Machine
from tests.support.mail import mail

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(tmp_path, database_url, provider):
    """The test's own, since it changes its key or is lost."""
    with RunningHub(hub_settings(tmp_path / "home", database_url), provider) as hub:
        hub.agent = hub.add_agent("triage")
        hub.add_channel("support", "help@hub.test")
        yield hub


def senders(hub):
    return [message["sender"]["address"] for message in hub.owner.items("/messages", direction="in")]


def test_what_was_erased_stays_out_after_a_rotation_and_a_restore(hub, faults):
    dealings = Dealings(hub, lambda _: hub.deliver())
    hub.erase(correspondent=ADA, whole_shared=True)

    def stays_out():
        dealings.redeliver()
        repeated = hub.owner.refused("POST", "/outbox", dealings.outreach, key=word("outreachkey"))
        return (senders(hub), repeated["code"], faults()) == ([BOB], "erased", [])

    Machine.of(hub)("key", "rotate")
    hub.restart()
    assert stays_out()
    lose_and_restore(hub, back_up(hub))
    assert stays_out()
    assert marked.files_with_marks(hub.settings.home.parent) == []


def test_an_operators_own_backup_in_the_home_is_untouched_and_brings_the_person_back(hub, faults):
    hub.receive(from_ada("body"))
    (folder := hub.settings.home / "backups").mkdir()
    path = back_up(hub).rename(folder / "earlier.backup")
    before = path.read_bytes()

    assert "Backups are untouched if you made them" in hub.erase(correspondent=ADA)["notice"]

    assert (marked.files_with_marks(hub.settings.home), path.read_bytes()) == ([], before)
    lose_and_restore(hub, path)
    assert senders(hub) == [ADA]
    hub.erase(correspondent=ADA)
    assert (marked.files_with_marks(hub.settings.home), faults()) == ([], [])


def test_an_erasure_that_a_backup_caught_unfinished_goes_on_after_the_restore(hub, faults):
    hub.take(from_ada("body")).reply(word("reply"))
    asked = hub.owner.post("/erasures", {"correspondent": ADA})

    lose_and_restore(hub, back_up(hub))
    hub.erase()

    assert hub.owner.get(f"/erasures/{asked['id']}")["state"] == "done"
    assert (marked.files_with_marks(hub.settings.home), hub.deliver(), faults()) == ([], [], [])


def test_the_doctor_finds_the_rewritten_files_well(hub):
    hub.receive(from_ada("body"))
    hub.take(mail(sender=BOB))
    show_presence(hub)
    before = Doctor.of(hub).troubles("--offline").keys()

    hub.erase(correspondent=ADA)

    assert Doctor.of(hub).troubles("--offline").keys() <= before - {"schema_incomplete", "open_to_others"}
