"""Where senders are verified, mail from an unproven one adds nobody to a conversation."""

import pytest

from tests.promises.test_senders import dns, vip  # noqa: F401
from tests.support.mail import answer, mail
from tests.support.signing import signed

ADA, BOB, EVE, VIP = "ada@customer.test", "bob@customer.test", "eve@evil.test", "vip@hub.test"


@pytest.fixture
def channel(vip):  # noqa: F811
    return vip


def people(hub, message):
    return sorted(set(hub.owner.get(f"/conversations/{message['conversation']}")["participants"]))


def answer_all(hub):
    lease = hub.agent.claim()
    lease.reply(reply_all=True)
    lease.do("complete")
    return sorted(hub.deliver()[-1].recipients)


@pytest.mark.parametrize("allow", ["*", "nobody@customer.test"])
def test_the_cc_of_a_first_mail_stays_out_even_if_a_person_admits_it(hub, channel, allow):
    receive, first = channel(allow=[allow]), mail(to=f"{VIP}, {BOB}", cc=EVE)
    message = receive(first)
    if allow != "*":
        hub.owner.post(f"/messages/{message['id']}/admit", {})
    assert (answer_all(hub), people(hub, message), message["cc"]) == ([ADA], [ADA], [EVE])
    assert receive(signed(answer(first, sender=EVE, to=VIP), "evil.test"))["conversation"] != message["conversation"]


@pytest.mark.parametrize("allow", ["*", "*@customer.test"])
def test_a_forger_of_someone_in_cc_brings_in_neither_a_cc_nor_a_reply_to(hub, channel, allow):
    receive, first = channel(allow=[allow], reply_to="always"), mail(to=VIP, cc=BOB)
    hers = receive(signed(first))
    assert answer_all(hub) == [ADA, BOB]
    forged = receive(answer(first, sender=BOB, to=VIP, cc=f"{ADA}, {EVE}", reply_to=EVE))
    if allow != "*":
        hub.owner.post(f"/messages/{forged['id']}/admit", {})
    assert (forged["conversation"], forged["flags"]) == (hers["conversation"], ["sender_unproven", "reply_to_ignored"])
    assert (answer_all(hub), people(hub, hers)) == ([ADA, BOB], [ADA, BOB])


def test_the_reply_to_of_a_first_mail_is_answered_and_does_not_join(hub, channel):
    message = channel(allow=["*"], reply_to="always")(mail(to=VIP, cc=EVE, reply_to=EVE))
    assert (answer_all(hub), people(hub, message)) == ([EVE], [ADA])


@pytest.mark.parametrize("domain", ["xn--bcher-kva.test", "bücher.test"])
def test_an_unproven_sender_whose_domain_is_not_ascii_is_still_answered(hub, channel, domain):
    receive, first, author = channel(allow=["*"]), mail(sender=None, to=VIP), f"From: Zoe@{domain}\r\n".encode()
    for letter in (first, answer(first, sender=None, to=VIP)):
        assert receive(author + letter.as_bytes())["flags"] == ["sender_unproven"]
        assert answer_all(hub) == ["zoe@xn--bcher-kva.test"]


@pytest.mark.parametrize("verifies", [True, False])
def test_a_proven_sender_adds_people_and_so_does_anyone_where_none_is_verified(hub, channel, verifies):
    letter = mail(to=VIP, cc=BOB, reply_to=EVE)
    message = channel(allow=["*"], verify_sender=verifies, reply_to="always")(signed(letter) if verifies else letter)
    assert people(hub, message) == [ADA, BOB]
    assert (answer_all(hub), people(hub, message)) == ([BOB, EVE], [ADA, BOB, EVE])
