"""The commands for sign-in links, outcomes and shares."""

import re
from contextlib import closing

import pytest

from tests.support.console import Console


@pytest.fixture
def guest(hub):
    with closing(Console(hub)) as guest:
        yield guest


def test_console_prints_only_a_link_that_signs_an_operator_in_once(owner, agent, guest):
    (url,) = owner("console").splitlines()

    link = guest.field(url, "link")

    assert [guest.sign_in(link=link).status_code for _ in range(2)] == [303, 401]
    assert "Nothing needs you." in guest.page("/")
    agent.fails("console")


def test_outcomes_shows_the_apis_figures(hub, owner, lease):
    hub.after(2)
    lease.reply(), hub.deliver(), lease.do("complete")
    hub.receive()

    _, *rows = (line.split() for line in owner("outcomes").splitlines())

    figures = ["2", "50.0%", "2.0", "s", "0.0%", "0.0%", "0", "-"]
    assert rows == [["agent", "triage", *figures], ["channel", "support", *figures], ["all", *figures]]
    assert owner.json("outcomes") == hub.owner.get("/outcomes")
    for option in ("--agent", "--channel"):
        assert owner("outcomes", option, "other").splitlines()[-1].split() == ["all", "0", *"----", "0", "-"]
    assert "since" in owner.fails("outcomes", "--since", "2999-01-01")


def test_a_conversation_is_shared_with_a_warning_listed_and_unshared(owner, lease, guest):
    made = owner.run("conversation", "share", lease.conversation)
    share, url = re.fullmatch(r"(\S+) opens at (\S+)\n", made.stdout).groups()
    assert "cannot recall" in made.stderr
    assert "Where is my order?" in guest.page(url)
    assert owner("conversation", "shares", lease.conversation).splitlines()[1].split()[:3] == [share, "yes", "1"]

    assert "no longer opens" in owner("conversation", "unshare", share)

    assert guest.get(url).status_code == 404
    assert [each["open"] for each in owner.json("conversation", "shares", lease.conversation)["items"]] == [False]
    owner.fails("conversation", "unshare", "shr_none")


def test_a_share_lasts_as_long_as_asked_and_is_a_reviewers_to_make(hub, owner, lease, guest):
    share = ("conversation", "share", lease.conversation)
    url = owner.json(*share, "--expires-in", 60)["url"]
    guest.page(url)

    hub.after(60)

    assert guest.get(url).status_code == 404
    assert "expires_in" in owner.fails(*share, "--expires-in", 0)
    owner.using(hub.add_operator("second", "viewer").token).fails(*share)
