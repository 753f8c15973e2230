"""The senders that a channel's rules name, through the API."""

from letterlock_hub.channels import configure, table
from tests.support.mail import mail

SALES = {"name": "sales", "kind": "email", "agent": "triage", "settings": {"address": "sales@hub.test"}}


def status_of(hub, sender):
    hub.receive(mail(sender=sender))
    return hub.owner.items("/messages", order="desc", limit=1)[0]["status"]


def test_each_way_of_saving_reads_the_senders_as_meant(sqlite_hub):
    hub = sqlite_hub
    typed = {
        "allow": ["a@x.org, b@x.org", "y.org", "Ann <A@x.org>"],
        "accept_from": ["@news.test", "Group:Team <team@x.org>"],
        "routes": [{"from": "y.org", "to": "Sales <sales@hub.test>", "agent": "triage"}],
    }
    meant = {
        "allow": ["a@x.org", "b@x.org", "*@y.org"],
        "accept_from": ["*@news.test", "group:team@x.org"],
        "routes": [{"from": "*@y.org", "to": "sales@hub.test", "agent": "triage"}],
    }

    saved = [hub.owner.post("/channels", SALES | typed), hub.owner.patch("/channels/support", typed)]
    applied = hub.owner.post("/apply", {"channels": [SALES | typed]})

    assert [{name: each[name] for name in meant} for each in saved] == [meant, meant]
    assert (applied["changes"][0]["outcome"], applied["warnings"]) == ("unchanged", [])
    assert [status_of(hub, each) for each in ("b@x.org", "c@y.org", "c@x.org")] == ["accepted"] * 2 + ["quarantined"]


def test_what_matches_nobody_is_refused_with_its_place_and_cause(sqlite_hub):
    owner = sqlite_hub.owner
    for change, place, cause in [
        ({"allow": ["*@x.org", "Ann Lee"]}, "allow[1]", "a name matches nobody"),
        ({"allow": [" , "]}, "allow[0]", "names nobody"),
        ({"routes": [{"from": "a@x.org, b@x.org", "agent": "triage"}]}, "routes[0].from", "add a route for each"),
    ]:
        (error,) = owner.refused("PATCH", "/channels/support", change)["errors"]
        assert (error["field"], cause in error["problem"]) == (place, True)
    assert owner.get("/channels/support")["allow"] == ["*"]
    assert "allows no one" in owner.patch("/channels/support", {"allow": []})["warnings"][0]
    assert owner.patch("/channels/support", {"settle": 1})["warnings"] == []


def test_what_an_earlier_release_stored_is_named_and_lets_nobody_new_in(sqlite_hub):
    hub, old = sqlite_hub, ["x.org", "Ann", "Ada@Customer.test"]

    def store_unread(tx):
        (channel,) = table.every_channel(tx)
        table.channels.update(tx, channel, **table.stored(channel.rules.model_copy(update={"allow": old})))
        configure.allow_sender(tx, channel, "mailer-daemon")

    hub.run(hub.store.write(store_unread))
    settings = hub.owner.get("/channels/support")["settings"]
    hub.owner.post("/apply", {"channels": [SALES | {"name": "support", "settings": settings, "allow": old}]})
    channel = hub.owner.patch("/channels/support", {"allow": [*old, "mailer-daemon", "y.org"]})

    assert channel["allow"] == [*old, "mailer-daemon", "*@y.org"]
    assert status_of(hub, "eve@x.org") == "quarantined"
    domain, name = hub.owner.get("/channels/support")["warnings"]
    assert domain == "x.org in the `allow` of support matches nobody. Replace it with `*@x.org`, if that is meant."
    assert name.startswith("Ann in the `allow` of support matches nobody")
