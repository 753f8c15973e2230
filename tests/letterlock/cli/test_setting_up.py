"""Testing what is not saved yet, and deleting what others depend on."""

from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from tests.support.open_work import open_work
from tests.support.token_server import TokenServer


def test_a_test_uses_what_is_given_saves_none_of_it_and_sends_no_stored_secret_elsewhere(hub, owner):
    with LocalSmtpServer(login=("help@hub.test", "the-right-password")) as server:
        hub.owner.patch("/channels/support", {"settings": {"smtp": server.url}, "secrets": {"password": "wrong"}})
        elsewhere = f"smtp={server.url.replace('127.0.0.1', 'localhost')}"

        assert "never goes to a new host" in owner.fails("channel", "test", "support", "--setting", elsewhere)
        assert server.logins == []
        assert owner.json("channel", "test", "support", "--secret", "password=NEW", NEW="the-right-password")["passed"]
        assert not hub.owner.post("/channels/support/test")["passed"]


def test_a_test_of_typed_values_keeps_the_token_that_the_provider_rotates_and_pauses_nothing(hub):
    with TokenServer(hub.clock) as tokens, LocalSmtpServer(tokens=tokens.accepts) as server:
        settings = {"smtp": server.url, "oauth": tokens.settings()}
        hub.owner.patch("/channels/support", {"settings": settings, "secrets": tokens.secrets()})
        trials = [{"settings": {"poll_seconds": 5}}, None, {"secrets": {"client_secret": "mistyped"}}]

        assert [hub.owner.post("/channels/support/test", each)["passed"] for each in trials] == [True, True, False]
        assert not hub.owner.get("/channels/support")["paused"]


def test_deleting_and_changing_say_what_depends_on_it(hub, owner):
    hub.add_agent("billing"), open_work(hub)
    work = "4 conversations, 2 open tasks, 1 held reply, 1 scheduled reply"
    assert owner("channel", "delete", "support", "--dry-run") == f"It has {work}.\n"
    assert owner("agent", "delete", "triage", "--dry-run") == f"It has the channel support, {work}.\n"

    changed = owner.run("channel", "set", "support", "--agent", "billing")
    assert "stay with triage. To move them, run `letterlock agent hand-over triage --to billing" in changed.stderr
    moved = owner("agent", "hand-over", "triage", "--to", "billing", "--channel", "support")
    assert moved == "Handed over 4 conversations, 1 open task.\n"
    owner("agent", "delete", "billing", "--hand-over-to", "triage")
    assert hub.owner.get("/channels/support")["agent"] == "triage"

    deleted = owner.run("channel", "delete", "support")
    assert (deleted.stdout, "attention list" in deleted.stderr) == (f"Deleted support. It had {work}.\n", True)
