import pytest

from tests.support.mail import mail
from tests.support.signing import signed

PEER = "192.0.2.7"


@pytest.mark.parametrize(
    ("terms", "peer", "verified"),
    [
        ("ip4:192.0.2.0/24 -all", PEER, True),
        ("ip4:192.0.2.0/24 -all", f"::ffff:{PEER}", True),
        ("ip6:2001:db8::/32 -all", "2001:db8::1", True),
        ("mx -all", PEER, True),
        ("ptr -all", PEER, True),
        ("include:provider.test -all exp=why.customer.test", PEER, True),
        ("redirect=provider.test", PEER, True),
        ("exists:%{l}.people.customer.test -all", PEER, True),
        ("ip4:10.0.0.1 " * 200 + "mx -all", PEER, True),
        ("mx ~all", "192.0.2.8", False),
        ("?all", PEER, False),
        ("a:a.test a:b.test a:c.test mx", PEER, False),
        ("a:mx.customer.test " * 11 + "+all", "192.0.2.8", False),
        ("include:customer.test", PEER, False),
        ("exists:%{} a:%{d0}..x nonsense", PEER, False),
        ("a:" + "%{d}." * 100 + "test +all", PEER, False),
    ],
    ids=range(16),
)
async def test_spf_proves_a_peer_that_the_domain_names(arrive, dns, terms, peer, verified):
    dns.add("customer.test", f"v=spf1 {terms}")
    dns.add("customer.test", "site-verification=1")
    dns.add("customer.test", "10 mx.customer.test.", "MX")
    dns.add("mx.customer.test", PEER, "A")
    dns.add("ada.people.customer.test", "127.0.0.2", "A")
    dns.add("7.2.0.192.in-addr.arpa", "mx.customer.test.", "PTR")
    dns.add("provider.test", "v=spf1 a:mx.customer.test -all")
    assert (await arrive(mail(), peer=peer)).sender.verified is verified


async def test_spf_counts_only_for_the_domain_in_from_and_only_over_smtp(arrive, dns):
    for domain in ("evil.test", "customer.test", "bounces.customer.test"):
        dns.add(domain, "v=spf1 +all")
    assert not (await arrive(mail())).sender.verified
    for sender in ("eve@evil.test", "eve@evil.test@customer.test", ""):
        assert not (await arrive(mail(), peer=PEER, sender=sender, helo="evil.test")).sender.verified
    assert dns.asked == []
    dns.add("_dmarc.customer.test", "v=DMARC1; adkim=s")
    assert (await arrive(mail(), peer=PEER, sender="", helo="customer.test")).sender.verified
    assert (await arrive(mail(), peer=PEER, sender="x@bounces.customer.test")).sender.verified


async def test_a_domain_may_demand_that_spf_align_strictly(arrive, dns):
    dns.add("bounces.customer.test", "v=spf1 +all")
    dns.add("_dmarc.customer.test", "v=DMARC1; aspf=s")
    assert not (await arrive(mail(), peer=PEER, sender="x@bounces.customer.test")).sender.verified


async def test_the_domains_own_server_vouches_for_a_reply_to_that_it_did_not_sign(arrive, dns):
    dns.add("customer.test", f"v=spf1 ip4:{PEER} -all")
    raw = b"Reply-To: desk@customer.test\r\n" + signed(mail())
    assert (await arrive(raw, peer=PEER)).reply.to == ("desk@customer.test",)
    assert (await arrive(raw, peer="192.0.2.8")).reply.to == ("ada@customer.test",)
