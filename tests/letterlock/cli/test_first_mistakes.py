"""What a newcomer gets wrong first, and what the command line tells them."""

import re

import pytest

from tests.support.mail import mail
from tests.support.process import HubProcess

CHANNEL = ("channel", "add", "sales", "--agent", "triage", "--setting", "address=sales@hub.test")
FILE = """
[[agents]]
name = "night"

[[channels]]
name = "sales"
kind = "email"
agent = "night"
settings = { address = "sales@hub.test" }
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "hub.toml").write_text(FILE)
    return path


def test_only_a_persons_token_is_shown_as_an_export_since_that_replaces_the_readers_own(hub, owner, agent, file):
    hub.job()

    for shown in (owner("agent", "add", "day"), owner("agent", "rotate", "day"), owner("apply", file)):
        assert re.search(r"^  LETTERLOCK_TOKEN=lla_\w+ letterlock run ", shown, re.MULTILINE)
    assert re.search(r"^  LETTERLOCK_TOKEN=llt_\w+ letterlock task complete", agent("task", "claim"), re.MULTILINE)
    assert "export LETTERLOCK_TOKEN=llo_" in owner("operator", "add", "ana", "--role", "viewer")


def test_a_new_channel_that_allows_no_one_is_warned_of(owner, file):
    assert "sales allows no one" in owner.run(*CHANNEL).stderr
    assert re.search(r"sales +email +triage +no one", owner("channel", "list"))
    owner("channel", "delete", "sales")
    assert owner.run(*CHANNEL, "--allow", "*").stderr == ""
    owner("channel", "delete", "sales")
    assert "sales allows no one" in owner.run("apply", file).stderr
    assert owner.run("apply", file).stderr == ""


def test_a_list_setting_given_as_a_word(owner):
    assert "settings.folders: must be a list, in square" in owner.fails(*CHANNEL, "--setting", "folders=INBOX")


def test_a_reply_without_a_task_token(owner, agent):
    for shell, role in ((owner, "owner"), (agent, "agent")):
        assert f"role is {role}. Put the token from `letterlock task claim`" in shell.fails("reply", "Hello.")


def test_an_expected_mail_is_not_shown_as_one_to_answer(hub, agent):
    hub.owner.patch("/channels/support", {"settings": {"verify_sender": False}})
    hub.take_job().do("expect", **{"from": "ada@customer.test"})
    hub.receive(mail("Your code is 482913."))

    shown = agent("task", "claim")

    assert re.search("The mail that it expected:.*482913", shown, re.DOTALL)
    assert "To answer" not in shown


def test_a_secret_given_as_a_setting(owner):
    line = owner.fails(*CHANNEL, "--setting", "password=HUNTER2")

    assert "settings.password: is a secret, so give it among the secrets" in line
    assert "HUNTER2" not in line


def test_the_help_sorts_the_commands_by_what_one_has_come_to_do(owner):
    assert re.search("Run a hub.* serve .*Set it up.* channel .*Oversee.* console ", owner("--help"), re.DOTALL)


@pytest.mark.slow
def test_what_a_first_start_prints_is_enough_to_reach_a_hub_on_another_port(owner, tmp_path):
    with HubProcess(tmp_path) as started:
        exported = dict(re.findall(r"export (\w+)=(\S+)", started.printed))

        assert owner("console", **exported).startswith(f"{started.url}/sign-in")


def test_the_list_of_messages_says_why_one_made_no_task(hub, owner):
    owner("channel", "set", "support", "--clear", "allow")
    hub.receive()

    assert re.search("quarantined +not_allowed", owner("message", "list"))
