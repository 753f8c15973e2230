"""A channel that is set up wrongly says so, with the cure, and never shows a token."""

import json
import logging
import re
import tomllib
from pathlib import Path

import aiohttp
import pytest

from letterlock_client.models import Setup
from letterlock_connectors.slack import receiver, socket_mode
from letterlock_connectors.slack.directory import SCOPES
from letterlock_connectors.slack.kind import SlackKind
from letterlock_connectors.slack.settings import SlackSettings
from tests.support.waiting import until


@pytest.mark.parametrize("secret", ["bot_token", "app_token"])
def test_a_wrong_token_is_named_but_never_shown(bare, slack, hub, secret, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    team = bare.add(slack.channel()["secrets"] | {secret: "xoxb-a-wrong-token"})

    health, tested = team.start("failing"), hub.owner.post("/channels/team/test")

    assert f"`{secret}`" in health["detail"]
    assert health["detail"] in str(tested)
    assert not re.search("xoxb-|xapp-", f"{health} {tested} {caplog.text} {capsys.readouterr()}")


def test_a_sound_channel_passes_its_test_without_opening_a_socket(team, slack, hub):
    tested = json.dumps(hub.owner.post("/channels/team/test"))

    assert re.findall(r'"passed": (\w+), "detail"', tested) == ["true"] * 3
    assert (slack.events.sockets, slack.posted) == ([], [])


def test_a_missing_scope_shows_while_the_rest_works_and_clears_once_granted(team, slack, monkeypatch):
    monkeypatch.setattr(receiver, "PROOF_SECONDS", 0.05)
    slack.scopes.remove("users:read")
    assert "users:read" in team.start("failing")["detail"]
    slack.say("hello")
    assert team.texts() == ["hello"]

    slack.scopes.add("users:read")

    until(lambda: team.health()["status"] == "ok")


async def open_another_socket(slack):
    session = aiohttp.ClientSession()
    return session, await session.ws_connect(f"ws://127.0.0.1:{slack.port}/link?ticket={slack.events.ticket()}")


def test_a_second_socket_shows_until_it_is_gone(team, slack, hub, monkeypatch):
    monkeypatch.setattr(receiver, "PROOF_SECONDS", 0.05)
    monkeypatch.setattr(receiver, "ROUND_SECONDS", 0.05)
    other, _socket = hub.run(open_another_socket(slack))
    assert team.start("failing")["reason"] == "second_socket"

    hub.run(other.close())

    until(lambda: team.health()["status"] == "ok")


def test_a_dead_socket_is_named_as_a_cause_and_what_it_swallows_comes_soon(team, slack, hub, monkeypatch):
    monkeypatch.setattr(receiver, "HURRIED_SECONDS", 0.02)
    dead, _socket = hub.run(open_another_socket(slack))
    assert re.search("counts 2 sockets.*dead sockets", team.start("failing")["detail"])
    monkeypatch.setattr(receiver, "HURRIED_SECONDS_A_ROOM", 0)

    slack.write("D000001", "swallowed", announced=False)

    until(lambda: team.texts() == ["swallowed"])
    hub.run(dead.close())


def test_a_lost_socket_is_noticed(team, slack, monkeypatch):
    monkeypatch.setattr(socket_mode, "WATCH_SECONDS", 0.02)
    team.start()

    slack.__exit__()

    until(lambda: team.health()["reason"] in ("socket_lost", "connect_failed"))


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://files.slack.com/a", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com.evil.test/a", False),
        ("https://evilslack.com/a", False),
        ("https://evil.test\\@files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
    ],
)
def test_the_token_goes_only_to_slacks_own_hosts(url, trusted):
    assert SlackSettings().holds_files(url) is trusted


def test_what_cannot_work_is_refused_at_once():
    with pytest.raises(ValueError, match="loopback"):
        SlackSettings(api_url="http://slack.test/api/")
    with pytest.raises(ValueError, match="app_token"):
        SlackKind().check_secrets(SlackSettings(), frozenset({"bot_token"}))
    with pytest.raises(ValueError, match="not its name"):
        SlackKind().recipient("#general")
    with pytest.raises(ValueError, match="one channel or user"):
        SlackKind().thread_of(("C0ONE", "C0TWO"))


def test_the_pages_manifest_and_channel_are_what_the_connector_needs():
    page = (Path(__file__).parents[3] / "docs/channels/slack.md").read_text()
    manifest = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    (channel,) = Setup(**tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])).channels

    assert set(manifest["oauth_config"]["scopes"]["bot"]) == SCOPES
    assert manifest["settings"]["interactivity"] == {"is_enabled": True}
    SlackKind().check_secrets(SlackSettings(**channel.settings), frozenset(channel.secrets))
