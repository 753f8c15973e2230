"""Identities, channels and the vault."""

import smtplib

import pytest

from letterlock_hub.store import Statement
from letterlock_ops.schema import metadata

PASSWORD = "correct-horse-battery-staple"


def everything_stored(hub):
    tables = hub.run(
        hub.store.read(lambda tx: [tx.tuples(Statement(each.select())) for each in metadata.sorted_tables])
    )
    return repr(tables)


def channel(**fields):
    return {"name": "sales", "kind": "email", "agent": "triage", "settings": {"address": "sales@hub.test"}, **fields}


class TestTokens:
    def test_no_token_is_stored(self, hub):
        tokens = [hub.owner.token, hub.agent.token, hub.take().token]
        stored = everything_stored(hub)
        assert "triage" in stored
        assert not any(token[4:] in stored for token in tokens)

    def test_rotating_ends_the_token_and_its_leases_and_loses_no_task(self, hub):
        lease = hub.take()
        new = hub.api(hub.owner.post("/agents/triage/rotate")["token"])
        assert hub.agent.refused("GET", "/tasks")["status"] == 401
        assert lease.cannot_reply()["code"] == "lease_lost"
        assert new.claim().task["attempt"] == 1

    def test_a_deleted_agents_mail_waits_and_is_noticed(self, hub):
        hub.owner.delete("/agents/triage")
        hub.receive()
        assert hub.agent.refused("POST", "/tasks/claim")["status"] == 401
        assert sorted((item["kind"], item["reason"]) for item in hub.owner.items("/attention")) == [
            ("channel_without_agent", "agent_deleted"),
            ("task_stalled", "agent_deleted"),
        ]
        assert hub.add_agent("triage").claim()

    def test_the_last_owner_cannot_be_deleted(self, hub):
        assert hub.owner.refused("DELETE", "/operators/owner")["status"] == 409
        hub.add_operator("second", "owner").delete("/operators/owner")
        assert hub.owner.refused("GET", "/me")["status"] == 401

    @pytest.mark.parametrize("name", ["", "Triage", "a b", "a/b", "-a", "é", "a" * 65, "a\n"])
    def test_a_name_must_fit_a_path_and_an_address(self, hub, name):
        assert hub.owner.refused("POST", "/agents", {"name": name})["errors"][0]["field"] == "name"

    def test_a_name_is_taken_once(self, hub):
        assert hub.owner.refused("POST", "/agents", {"name": "triage"})["code"] == "already_exists"


class TestWorkspaces:
    def test_deleting_one_ends_its_tokens_and_its_mailboxes(self, hub):
        other = hub.add_workspace("other")
        hub.add_agent("triage", by=other)
        hub.add_channel("support", "help@other.test", by=other)
        hub.owner.delete("/workspaces/other")
        assert other.refused("GET", "/me")["status"] == 401
        with pytest.raises(smtplib.SMTPRecipientsRefused):
            hub.receive(to=["help@other.test"])
        assert hub.add_workspace("other").items("/channels") == []
        assert hub.owner.refused("DELETE", "/workspaces/default")["status"] == 409

    @pytest.mark.parametrize("address", ["help@hub.test", "help+x@hub.test", "*@hub.test", "ceo@team.test"])
    def test_one_cannot_take_anothers_mail(self, hub, address):
        hub.add_channel("team", "*@team.test")
        other = hub.add_workspace("other")
        hub.add_agent("triage", by=other)
        assert other.refused("POST", "/channels", channel(settings={"address": address}))["code"] == "already_exists"


class TestChannels:
    def test_a_secret_can_be_written_and_never_read(self, hub):
        answers = [
            hub.owner.post("/channels", channel(secrets={"password": PASSWORD})),
            hub.owner.patch("/channels/sales", {"allow": ["*"]}),
            hub.owner.get("/channels"),
            hub.owner.get("/events"),
        ]
        assert answers[1]["secrets"] == ["password"]
        assert PASSWORD not in repr(answers) + everything_stored(hub)
        assert hub.owner.patch("/channels/sales", {"secrets": {"password": None}})["secrets"] == []

    @pytest.mark.parametrize(
        ("fields", "place"),
        [
            ({"settings": {"address": "s@hub.test", "smtp": f"smtp://me:{PASSWORD}@mail.test"}}, "settings.smtp"),
            ({"settings": {"address": "s@hub.test", "password": PASSWORD}}, "settings.password"),
            ({"settings": {"address": PASSWORD}}, "settings.address"),
            ({"settings": {"address": "s@hub.test", PASSWORD: 1}}, "settings.(key not shown)"),
            ({"secrets": {"password": [PASSWORD]}}, "secrets.password"),
            ({"secrets": {PASSWORD: "x"}}, "secrets"),
            ({"secrets": PASSWORD}, "secrets"),
            ({"password": PASSWORD}, "password"),
            ({"kind": PASSWORD}, "kind"),
            ({"agent": PASSWORD}, "agent"),
            ({"agent": None}, "agent"),
            ({"since": 2026}, "since"),
            ({"routes": [{"subject": "x", "agent": "nobody"}]}, "routes[0].agent"),
            ({"routes": [{"agent": "triage"}]}, "routes[0]"),
        ],
    )
    def test_a_mistake_names_its_place_and_repeats_no_value(self, hub, fields, place):
        problem = hub.owner.refused("POST", "/channels", channel(**fields))
        assert (problem["status"], problem["errors"][0]["field"]) == (422, place)
        assert PASSWORD not in repr(problem)

    def test_a_stored_secret_does_not_follow_the_channel_to_a_new_host(self, hub):
        settings = {"address": "sales@hub.test", "smtp": "smtp://mail.test"}
        hub.owner.post("/channels", channel(settings=settings, secrets={"password": PASSWORD}))
        moved = {"settings": settings | {"smtp": "smtps://evil.test"}}
        assert "password" in hub.owner.refused("PATCH", "/channels/sales", moved)["detail"]
        assert "password" in hub.owner.refused("POST", "/apply", {"channels": [channel(**moved)]})["detail"]
        hub.owner.patch("/channels/sales", {"settings": {"smtp": "smtps://MAIL.test:465"}})
        hub.owner.patch("/channels/sales", moved | {"secrets": {"password": "for the new host"}})

    def test_a_relay_that_wants_no_login_gets_none(self, hub):
        hub.owner.patch("/channels/support", {"settings": {"smtp_login": False}, "secrets": {"password": PASSWORD}})
        hub.take().reply()
        assert len(hub.deliver()) == 1

    def test_a_change_touches_only_what_it_names(self, hub):
        before = hub.owner.patch("/channels/support", {"routes": [{"from": "*@big.test", "agent": "triage"}]})
        after = hub.owner.patch("/channels/support", {"settings": {"smtp": None}, "settle": 5})
        del before["settings"]["smtp"]
        assert after == before | {"settle": 5}

    def test_applying_keeps_a_remembered_sender_until_an_owner_removes_them(self, hub):
        setup = {
            "channels": [
                channel(allow=["boss@hub.test"], settings={"address": "sales@hub.test", "verify_sender": False})
            ]
        }
        hub.owner.post("/apply", setup)
        hub.receive(to=["sales@hub.test"])
        hub.owner.post(f"/messages/{hub.owner.items('/messages')[0]['id']}/admit", {"remember": True})

        assert hub.owner.post("/apply", setup)["changes"][0]["outcome"] == "unchanged"
        assert hub.owner.get("/channels/sales")["allow"] == ["boss@hub.test", "ada@customer.test"]
        hub.owner.patch("/channels/sales", {"allow": []})
        hub.owner.post("/apply", setup)
        assert hub.owner.get("/channels/sales")["allow"] == ["boss@hub.test"]

    def test_applying_is_all_or_nothing_and_safe_to_repeat(self, hub):
        good = {"agents": [{"name": "sales"}], "channels": [channel(agent="sales", secrets={"password": PASSWORD})]}
        bad = good | {"channels": [*good["channels"], channel(name="second")]}
        assert hub.owner.refused("POST", "/apply", bad)["errors"][0]["field"] == "channels[1]"
        assert [agent["name"] for agent in hub.owner.items("/agents")] == ["triage"]

        def outcomes(setup):
            return [change["outcome"] for change in hub.owner.post("/apply", setup)["changes"]]

        assert outcomes(good) == ["created", "created"]
        assert outcomes(good) == ["unchanged", "unchanged"]
        assert outcomes({"channels": [channel(agent="triage")]}) == ["updated"]
        assert hub.owner.get("/channels/sales")["secrets"] == ["password"]
