"""The latest release, installed from its own commit, upgrades itself to this build and can take the data back."""

import shutil

import pytest

from letterlock.testing.stage import Stage
from letterlock_connectors.telegram.testing import LocalTelegram
from tests.compatibility import accepted, releases
from tests.compatibility.novelties import Novelties
from tests.packaging.test_upgrade import InstalledHub
from tests.support.builds import VERSION, Builds
from tests.support.mail import answer, mail
from tests.support.mailbox import Mailbox, letter
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

RELEASE = releases.ALL[-1]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return Builds(tmp_path_factory.mktemp("builds"))


@pytest.fixture(scope="module")
def wheels(builds, tmp_path_factory):
    released = builds.pack(RELEASE.check_out(tmp_path_factory.mktemp("release")))
    return {RELEASE.version: released, VERSION: builds.wheel(VERSION)}


@pytest.fixture(scope="module")
def installed(builds, wheels):
    builds.compile_in_cache(command := builds.install("released", wheels[RELEASE.version]))
    return command


@pytest.fixture
def hub(tmp_path, provider, builds, installed, database_url):
    with InstalledHub(tmp_path, provider, builds, installed, database_url=database_url) as running:
        yield running.furnish()


@pytest.fixture
def chat(hub):
    with LocalTelegram() as telegram:
        yield Stage(hub, telegram)


def by_upgrading(hub, wheels):
    move(hub, wheels, RELEASE.version)


def by_removing_the_link(hub, wheels):
    assert hub.stop() == 0
    (hub.home / "releases/current").unlink()
    hub.start()
    assert hub.version == RELEASE.version


@pytest.mark.parametrize(
    ("database_url", "go_back"),
    [("sqlite", by_upgrading), ("postgresql", by_removing_the_link)],
    indirect=["database_url"],
)
def test_the_open_work_goes_on_after_an_upgrade_and_after_going_back(hub, chat, wheels, go_back):
    left = leave_open_work(hub)
    delete_a_workspace(hub)

    move(hub, wheels, VERSION)
    carry_on(hub, *left)
    erase_what_it_left(hub)
    happened = use_what_is_new(hub, chat)
    # As the changelog says to: 0.1.0 takes an escalated task in a conversation that is not paused for a fault.
    hub.owner.post(f"/tasks/{happened.unpaused}/cancel")

    go_back(hub, wheels)
    carry_on_without_it(hub, chat, happened)
    status, said = hub.run("verify")
    assert status == 0, said


def test_a_mailbox_is_not_replayed_and_its_old_mail_is_found_by_file_and_recipient(hub, wheels, dovecot):
    def with_file(subject, filename, cc):
        (message := letter(subject, cc=cc)).add_attachment(b"%PDF", "application", "pdf", filename=filename)
        return message

    def found(words):
        return [message["subject"] for message in hub.owner.items("/messages", q=words)]

    def is_sound(*subjects):
        assert mailbox.subjects_through(subjects[-1]) == list(subjects)
        assert [task["title"] for task in hub.owner.items("/tasks")] == list(subjects)
        assert all(found(f'"About {subject}"') == [subject] for subject in subjects)
        until(lambda: hub.attention() == [])
        status, said = hub.run("verify")
        assert status == 0, said

    account = dovecot.account(folders=["Sent", "Archive", "Junk", "Projects"])
    hub.receive(with_file("Sent in", "Счёт-77.pdf", "olga@customer.test"))
    account.append(with_file("Fetched", "Kündigung.pdf", "jens@customer.test"))
    (mailbox := Mailbox(hub, account)).connect().stored(2)
    account.move(1, "INBOX", "Archive")
    for folder in ("Archive", "Junk", "Projects"):
        account.append(letter(f"Old in {folder}"), folder=folder)
    is_sound("Sent in", "Fetched", "Before")

    move(hub, wheels, VERSION)
    is_sound("Sent in", "Fetched", "Before", "After")
    assert [found(words) for words in ("счёт-77.pdf", "olga@customer.test")] == [["Sent in"]] * 2
    assert [found(words) for words in ("kundigung", "jens")] == [["Fetched"]] * 2
    assert "search.damaged" not in hub.log

    move(hub, wheels, RELEASE.version)
    is_sound("Sent in", "Fetched", "Before", "After", "Back")


@pytest.mark.release
def test_a_connector_with_old_imports_stops_the_upgrade_until_it_is_changed(builds, wheels, provider, tmp_path):
    """No channel uses it, so only its import can show the fault."""

    def connector():
        return next(each for each in hub.owner.get("/plugins")["items"] if each["name"] == "parlour")

    source = RELEASE.check_out(tmp_path / "release") / "examples/connector"
    before = shutil.move(builds.pack(source), tmp_path)
    accepted.change_imports(source)
    changed = builds.pack(source)
    command = builds.install("with-a-connector", wheels[RELEASE.version], before)

    with InstalledHub(tmp_path, provider, builds, command) as hub:
        status, said = hub.furnish().run("upgrade", wheels[VERSION])
        said = " ".join(said.split())
        assert status == 1
        assert "cannot import the connector parlour: it was written for Letterlock 0.1.0" in said, said
        assert "import from `letterlock.connector`" in said
        assert "name the changed letterlock-parlour with --with" in said
        assert (hub.version, hub.releases, hub.standing()["state"]) == (RELEASE.version, [], "none")
        assert connector()["status"] == "ok"

        move(hub, wheels, VERSION, "--with", changed)
        assert connector()["status"] == "ok"


def move(hub, wheels, version, *options):
    was = hub.version
    status, said = hub.run("upgrade", wheels[version], "--watch", "1", *options)
    assert (status, hub.version) == (0, version), said
    assert "Trying the way back" in said
    assert f"from {was} to {version}" in said


def write(hub, name, message=None):
    """As a customer of that name, at first or to correct `message`."""
    sender = f"{name}@customer.test"
    return hub.receive(answer(message, "Sorry, 1043.", sender=sender) if message else mail(name, sender=sender))


def answered(hub):
    return sorted((*each.recipients, each.text.strip()) for each in hub.provider.received)


def leave_open_work(hub):
    write(hub, "answered")
    hub.settled((lease := hub.agent.claim()).reply("Before."), "sent")
    lease.do("complete")

    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    write(hub, "held")
    held = (lease := hub.agent.claim()).reply("Approved.")
    lease.do("complete")
    hub.owner.patch("/channels/support", {"policy": {"reply": "allow"}})

    first = write(hub, "corrected")
    corrected = hub.agent.claim(lease=3600)
    write(hub, "corrected", first)

    write(hub, "charged")
    (charged := hub.agent.claim(lease=3600)).finish("charge", "the first time")

    write(hub, "ready")
    return held, corrected, charged


def carry_on(hub, held, corrected, charged):
    """With the tokens, the leases and the digest that the release gave out."""
    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})

    assert [each["text"].strip() for each in corrected.cannot_reply("For 1042.")["messages"]] == ["Sorry, 1043."]
    corrected.reply("For 1043.")
    corrected.do("complete")

    assert charged.finish("charge", "a second time")["result"] == "the first time"
    charged.reply("Charged.")
    charged.do("complete")

    (ready := hub.agent.claim()).reply("After.")
    ready.do("complete")

    until(lambda: len(hub.provider.received) >= 5)
    assert hub.agent.claim() is None
    assert answered(hub) == [
        ("answered@customer.test", "Before."),
        ("charged@customer.test", "Charged."),
        ("corrected@customer.test", "For 1043."),
        ("held@customer.test", "Approved."),
        ("ready@customer.test", "After."),
    ]


def delete_a_workspace(hub):
    shop = hub.add_workspace("shop")
    hub.add_agent("triage", shop)
    hub.add_channel("support", "help@shop.test", shop)
    hub.receive(mail(), to=["help@shop.test"])
    hub.owner.delete("/workspaces/shop")


def erase_what_it_left(hub):
    """Also one person's part of a conversation, which the release must still verify."""
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    hub.receive(mail(sender="stays@customer.test", cc="goes@customer.test"))
    both = (lease := hub.agent.claim()).reply("To both.", reply_all=True)
    lease.do("complete")
    hub.settled(hub.owner.post(f"/outbox/{both['id']}/approve", {"digest": both["digest"]}), "sent")
    hub.owner.patch("/channels/support", {"policy": {"reply": "allow"}})
    (backup,) = (hub.home / "backups").iterdir()

    def erased(**wanted):
        path = f"/erasures/{hub.owner.post('/erasures', wanted)['id']}"
        return until(lambda: (now := hub.owner.get(path))["state"] != "erasing" and now)

    assert (erased(correspondent="goes@customer.test")["state"], hub.action(both)["cc"]) == ("done", [])
    waiting = erased(deleted_workspace="shop")
    assert (waiting["counts"]["messages"], backup.name in waiting["detail"]) == (1, True)
    until(lambda: hub.owner.post("/copies/remove")["items"] == [])
    until(lambda: {each["state"] for each in hub.owner.items("/erasures")} == {"done"})
    assert not backup.exists()


def use_what_is_new(hub, chat):
    hub.owner.patch("/workspaces/default", {"timezone": "Europe/Berlin"})
    rules = {"on_new_message": "queue", "stop_words": ["halt"], "policy": {"escalation_notice": "Ada will write."}}
    hub.owner.patch("/channels/support", rules)
    write(hub, "escalated")
    hub.agent.claim().do("escalate", reason="They asked for Ada.")
    until(lambda: ("escalated@customer.test", "Ada will write.") in answered(hub))

    hub.owner.patch(f"/agents/{chat.name}", {"retry": [0, 0, 0, 0, 1]})
    return Novelties(chat).happen()


def carry_on_without_it(hub, chat, happened):
    for path in ("tasks", "outbox", "messages", "conversations", "attention", "events", "channels", "agents"):
        assert hub.owner.items(f"/{path}")

    retrying = chat.claim()
    assert retrying.id == happened.retrying
    hub.settled(retrying.reply("It is back."), "sent")
    retrying.do("complete")

    held = hub.action({"id": happened.held})
    hub.settled(hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]}), "sent")
    assert {"It is back.", held["text"]} <= {text for _, text in chat.posted()}
    assert hub.action({"id": happened.scheduled})["state"] == "queued"

    hub.settled(chat.answer("Yes.", chat=1), "sent")
    write(hub, "last")
    hub.settled((lease := hub.agent.claim()).reply("By the release again."), "sent")
    lease.do("complete")
