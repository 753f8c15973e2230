"""A pairing code links its sender as the owner, and lets them write."""

import pytest

from letterlock_service import first_agent
from letterlock_service.notifications import pairing
from tests.support.dns import DnsServer
from tests.support.mail import mail

ADA = "ada@customer.test"


def pairing_code(hub):
    def issue(tx):
        return pairing.issue_code(tx, first_agent.owner(tx), hub.vault, hub.url)

    return hub.store.submit_write(issue).result()


def accepted(hub):
    return [message["text"].strip() for message in hub.owner.items("/messages", status="accepted")]


def test_a_code_lets_in_one_person_with_what_they_wrote_before(unlinked):
    desk, hub = unlinked, unlinked.hub
    hub.owner.patch("/channels/chat", {"allow": []})
    late = pairing_code(hub)
    hub.after(601)
    desk.say("Anybody there?")
    desk.say("Me too", chat=2)
    desk.say(late, chat=2)
    desk.say(desk.code("ann"), chat=3)
    assert hub.owner.get("/channels/chat")["allow"] == accepted(hub) == []
    left_over, code = pairing_code(hub), pairing_code(hub)

    welcome = desk.say(code.lower().replace("-", " - ", 2))[-1].text

    assert "Paired." in welcome
    assert "It now gets what you wrote before the code." in welcome
    assert "linked as owner" in welcome
    for again in (code, left_over):
        assert "expired or was used" in desk.say(again, chat=2)[-1].text
    (link,) = desk.links("owner")
    assert hub.owner.get("/channels/chat")["allow"] == [link["address"]]
    assert accepted(hub) == ["Anybody there?"]
    assert "LETTERLOCK-" not in str(hub.owner.items("/messages"))


@pytest.fixture
def closed(sqlite_hub):
    sqlite_hub.add_channel("mine", "me@hub.test", allow=[])
    return sqlite_hub


def write(hub, text, **headers):
    return hub.receive(mail(text, to="me@hub.test", **headers), to=["me@hub.test"])


def test_a_mail_pairs_once_and_reaches_no_agent(closed):
    hub, shared = closed, pairing_code(closed)
    write(hub, shared, cc="eve@customer.test")
    write(hub, shared)
    write(hub, "Anybody there?")
    assert hub.owner.get("/channels/mine")["allow"] == []
    assert [each.message["Subject"] for each in hub.deliver()] == ["Nothing was paired"] * 2

    sent = write(hub, "-- \nSent from my phone", subject=pairing_code(hub))
    hub.receive(sent, to=["me@hub.test"])

    (welcome,) = (each for each in hub.deliver() if each.message["Subject"] == "You are linked")
    assert "Paired. Write a new mail" in welcome.text
    assert hub.owner.get("/channels/mine")["allow"] == [ADA]
    assert [link["address"] for link in hub.owner.items("/operators/owner/links")] == [ADA]
    assert [message["text"].strip() for message in hub.owner.items("/messages")] == accepted(hub) == ["Anybody there?"]


def test_a_mail_whose_sender_is_not_proven_pairs_nobody_and_ends_the_code(closed):
    hub, code = closed, pairing_code(closed)
    with DnsServer() as dns:
        hub.owner.patch("/channels/mine", {"settings": {"verify_sender": True, "dns": dns.address}})
        write(hub, code)
    assert hub.deliver() == []
    hub.owner.patch("/channels/mine", {"settings": {"verify_sender": False}})
    write(hub, code)

    assert hub.owner.get("/channels/mine")["allow"] == hub.owner.items("/operators/owner/links") == []
