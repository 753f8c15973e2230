"""Channels and agents."""

import sqlite3
from contextlib import closing

import pytest

from letterlock.demo.chats import PROVIDERS
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from letterlock_hub.channels import health, table
from tests.support.doctor import Doctor, show_presence
from tests.support.keys import LOGIN, give_login
from tests.support.token_server import TokenServer
from tests.support.waiting import until
from tests.workers.plugins.shelf import Shelf


def change(hub, **body):
    hub.owner.patch("/channels/support", body)


def health_of(hub):
    return hub.owner.get("/channels/support")["health"]


def job_since(hub, seconds, by=None):
    hub.clock.advance(-seconds)
    (by or hub.agent).post("/tasks", {})
    hub.clock.advance(seconds)


def test_a_wrong_password_is_found_and_nothing_is_sent_or_recorded(hub, doctor):
    with LocalSmtpServer(login=(LOGIN[0], "changed-at-the-provider")) as server:
        give_login(hub)
        change(hub, settings={"smtp": server.url})
        hub.take().reply()
        events = doctor.sql("SELECT count(*) FROM events")

        assert "Leave out --offline" in doctor.finds("skipped", "not_checked", "--offline")
        assert server.logins == []
        said = doctor.finds("fault", "channel_test_failed")

        assert said.startswith("default/support: Its step smtp_login fails.")
        assert "`password`" in said
        assert LOGIN[1] not in doctor.printed
        assert doctor.sql("SELECT count(*) FROM events") == events

        hub.deliver()
        server.login = LOGIN
        assert "letterlock channel test support" in doctor.finds("fault", "channel_cannot_send")
        assert server.received == []
        hub.owner.post("/channels/support/test")
        assert doctor.is_content()


def test_a_channel_that_cannot_receive_is_a_fault_only_while_the_hub_runs(hub, doctor):
    hub.supervise(listening=False)
    until(lambda: health_of(hub)["status"] == "failing")
    assert "--smtp HOST:PORT" in doctor.finds("fault", "channel_failing")

    hub.stop_supervising()
    doctor.sql("DELETE FROM holds")

    assert "When the hub last ran" in doctor.finds("warning", "channel_failing")


def test_a_gap_shows_until_it_is_dismissed_and_a_channel_without_smtp_is_no_fault(hub, doctor):
    hub.run(hub.store.write(lambda tx: health.gap(tx, table.every_channel(tx)[0], "too_old", "A day is missing.")))
    assert "letterlock attention dismiss" in doctor.finds("warning", "channel_gap")
    hub.owner.post(f"/attention/{hub.owner.items('/attention')[0]['id']}/dismiss")
    assert doctor.is_content()

    change(hub, settings={"smtp": None})

    assert "set `smtp`" in doctor.finds("warning", "channel_only_receives")


def test_an_oauth_token_is_used_and_never_renewed(hub, doctor):
    with TokenServer(hub.clock) as tokens, LocalSmtpServer(tokens=tokens.accepts) as server:
        change(hub, settings={"oauth": tokens.settings(), "smtp": server.url}, secrets=tokens.secrets())
        assert "letterlock channel test support" in doctor.finds("skipped", "not_checked")
        assert tokens.requests == []

        hub.owner.post("/channels/support/test")
        assert doctor.is_content()
        tokens.revoke()
        assert "new access token" in doctor.finds("skipped", "not_checked")
        assert len(tokens.requests) == 1

        hub.owner.post("/channels/support/test")
        assert "letterlock channel authorize" in doctor.finds("fault", "channel_paused")


@pytest.mark.slow
def test_a_silent_provider_holds_up_no_other_channel(hub, doctor):
    with LocalSmtpServer() as silent:
        hub.add_channel("slow", "slow@hub.test", settings={"smtp": silent.url})
        silent.stall("mail")
        findings = doctor.findings("--timeout", "3")

    codes = {each["subject"]: each["code"] for each in findings if each["check"] == "channels"}
    assert codes == {"default/slow": "no_answer", "default/support": "ok"}


@pytest.mark.slow
def test_a_mailbox_and_each_kind_of_chat_are_tried(sqlite_hub, dovecot):
    hub, account, doctor = sqlite_hub, dovecot.account(), Doctor.of(sqlite_hub)
    change(hub, settings=account.settings(smtp_login=False), secrets={"password": account.password})
    with PROVIDERS["slack"]() as slack, PROVIDERS["discord"]() as discord, PROVIDERS["telegram"]() as telegram:
        chats = {"slack": slack, "discord": discord, "telegram": telegram}
        for name, chat in chats.items():
            hub.owner.post("/channels", {"name": name, "agent": "triage", **chat.channel()})
        assert doctor.is_content()

        account.set_password("changed-at-the-provider")
        wrong = {name: chat.channel()["secrets"]["bot_token"][:-4] + "wxyz" for name, chat in chats.items()}
        for name, token in wrong.items():
            hub.owner.patch(f"/channels/{name}", {"secrets": {"bot_token": token}})
        failed = {each["subject"] for each in doctor.findings() if each["code"] == "channel_test_failed"}

        assert [chat.posted for chat in chats.values()] == [[], [], []]
    assert failed == {f"default/{name}" for name in ("support", *chats)}
    assert not any(token in doctor.printed for token in wrong.values())


def test_work_without_a_worker_is_found_until_one_claims(hub, doctor):
    job_since(hub, 5)
    assert "1 task ready" in doctor.finds("warning", "no_worker")
    job_since(hub, 1200)
    said = doctor.finds("fault", "no_worker")
    assert said.startswith("default/triage: It has 2 tasks ready, for up to 20 minutes")
    assert "letterlock run" in said

    hub.agent.claim().do("complete")
    assert doctor.is_content()

    job_since(hub, 1200)
    assert "more workers" in doctor.finds("warning", "agent_behind")


def test_a_long_task_counts_as_a_worker_but_not_for_a_namesake_in_another_workspace(hub, doctor):
    job_since(hub, 600)
    job_since(hub, 600)
    hub.clock.advance(-500)
    hub.agent.claim(lease=3600)
    hub.clock.advance(500)
    assert doctor.is_content()

    shop = hub.add_workspace("shop")
    job_since(hub, 600, by=hub.add_agent("triage", by=shop))
    assert doctor.finds("fault", "no_worker").startswith("shop/triage")

    shop.delete("/agents/triage")
    assert "letterlock agent add triage" in doctor.finds("fault", "agent_deleted")


def test_an_erasure_that_has_waited_long_is_found_with_its_cure(sqlite_hub):
    hub, doctor = sqlite_hub, Doctor.of(sqlite_hub)
    show_presence(hub)
    hub.receive()
    with closing(sqlite3.connect(doctor.home / "letterlock.db", isolation_level=None)) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM messages").fetchall()
        erasure = hub.erase(conversation=hub.owner.items("/conversations")[0]["id"])
    assert "erasure_waiting" not in doctor.troubles("--offline")
    doctor.sql("UPDATE erasures SET created_at = created_at - 3 * 3600")

    said = doctor.finds("fault", "erasure_waiting", "--offline")
    assert said.startswith(f"default/{erasure['id']}: It began 3 hours ago")
    assert "Let it finish, or end it" in said

    doctor.sql("DELETE FROM holds")
    assert "Start `letterlock serve`" in doctor.finds("warning", "erasure_waiting", "--offline")

    hub.erase()
    assert "erasure_waiting" not in doctor.troubles("--offline")


def test_a_filter_that_would_end_the_next_start_is_found(doctor, tmp_path, monkeypatch):
    shelf = Shelf(tmp_path / "shelf")
    shelf.install("broken", "1", {}, "[letterlock.filters]\nrefunds = no_such_module:Refunds")
    monkeypatch.syspath_prepend(shelf.folder)

    assert "The filter refunds (no_such_module:Refunds) cannot be loaded" in doctor.finds("fault", "plugin_failed")
