"""The forms of the Channels and Agents pages, as a browser without script sends them."""

import pytest
from pydantic import BaseModel

from letterlock.console import channel_fields
from letterlock_client.models import ChannelRules, Policy
from letterlock_connectors.loading import registry
from tests.support.console import problem_of


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def fields_of(model):
    for name, field in model.model_fields.items():
        yield name, field
        for inner in getattr(field.annotation, "__args__", ()):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from fields_of(inner)


@pytest.mark.parametrize("name", ["email", "slack", "discord", "telegram", "teams", "imessage"])
def test_every_setting_secret_and_rule_has_a_field_with_a_label_and_help(name):
    kind = registry.current().kinds[name]
    form = list(channel_fields.form(kind, [], None))
    schema = kind.settings.model_json_schema()
    properties = [each for model in (schema, *schema.get("$defs", {}).values()) for each in model["properties"].items()]

    assert [key for key, field in fields_of(kind.settings) if not field.title] == []
    assert [key for key, each in properties if not each.get("description")] == []
    assert [each.path for each in form if each.control == "json" or not (each.help and each.label[0].isupper())] == []
    rules = {*ChannelRules.model_fields, *(f"policy.{each}" for each in Policy.model_fields)} - {"settings", "policy"}
    if name != "email":
        rules -= {"display_name", "signature", "policy.reply_all"}
    assert rules | {f"secrets.{each}" for each in kind.secrets} <= {each.path for each in form}


def test_each_form_refuses_to_undo_a_colleagues_change_until_that_is_seen(hub, console):
    hub.owner.patch("/channels/support", {"secrets": {"password": "the-first-password"}})
    channel = "/channels/support"
    route = {"routes.1.subject": "mine", "routes.1.agent": "triage"}
    for page, action, mine, path, theirs in [
        ("/agents", "/agents/triage/budget", {"outreach_per_day": "1"}, "/agents/triage", {"outreach_per_day": 2}),
        ("/agents", "/agents/triage/retry", {"retry": "1"}, "/agents/triage", {"retry": [2]}),
        ("/agents", "/agents/triage/policy", {"reply": "hold"}, "/agents/triage", {"policy": {"outreach": "deny"}}),
        ("/agents", "/workspace/timezone", {"timezone": "Asia/Tokyo"}, "/workspaces/default", {"timezone": "CET"}),
        (channel, channel, {"settings.username": "mine"}, channel, {"settings": {"username": "theirs"}}),
        (channel, channel, {"secrets.password": "my-password"}, channel, {"secrets": {"password": "their-password"}}),
        (channel, channel, route, channel, {"routes": [{"subject": "theirs", "agent": "triage"}]}),
    ]:
        form = console.form(page, action) | mine
        hub.owner.patch(path, theirs)
        newest = hub.owner.items("/events", order="desc", limit=1)

        refusal = console.post(action, data=form)

        assert (refusal.status_code, "-password" in refusal.text) == (409, False), mine
        assert hub.owner.items("/events", order="desc", limit=1) == newest
        over = refusal.text.partition('name="over" value="')[2].partition('"')[0]
        assert console.post(action, data=form | {"over": over}).status_code == 303


def test_a_warning_that_is_out_of_date_deletes_nothing(hub, console):
    forms = {"/agents/triage/delete": "/agents", "/channels/support/delete": "/channels/support"}
    shown = {action: console.form(page, action) for action, page in forms.items()}
    hub.receive()

    for action, form in shown.items():
        assert "1 open task" in problem_of(console.post(action, data=form))
    assert hub.agent.claim().reply()["state"] == "queued"


def test_routes_are_reordered_and_removed_and_nobody_is_let_in_only_on_request(hub, console):
    routes = [{"subject": each, "agent": "triage"} for each in "abc"]
    hub.owner.patch("/channels/support", {"routes": routes})
    typed = {"routes.3.order": "1", "routes.2.remove": "yes", "allow": "", "nobody": "yes"}

    console.post("/channels/support", data=console.form("/channels/support") | typed)

    channel = hub.owner.get("/channels/support")
    assert (channel["routes"], channel["allow"]) == ([routes[2], routes[0]], [])
    assert "lets nobody in" in console.page("/channels")
