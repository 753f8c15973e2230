"""`expect` draws one verified mail to a job, and no message can use it to draw someone else's."""

from functools import partial

import pytest

from letterlock_client.models import Claim
from letterlock_client.prompt import Prompt
from tests.promises.overlap import overlapping
from tests.support import desk as desks
from tests.support.chat import assert_verifies
from tests.support.dns import DnsServer
from tests.support.mail import mail
from tests.support.signing import key_record, signed

CODES = "sign_up@service.test"


@pytest.fixture
def send(hub):
    """Gives each agent an address that nobody is allowed to write to. Returns the stored message."""

    def send(text="Your code is 4711.", *, sender=CODES, to="triage@agents.test", proven=True, **headers):
        message = mail(text, sender=sender, to=to, **headers)
        hub.receive(signed(message, "service.test") if proven else message, sender=sender, to=[to])
        return hub.owner.items("/messages")[-1]

    with DnsServer() as dns:
        dns.add("mail._domainkey.service.test", key_record())
        settings = {"verify_sender": True, "dns": dns.address}
        hub.add_channel("agents", "*@agents.test", agent=None, allow=[], settings=settings)
        yield send


def expect(lease, sender=CODES, **more):
    return lease.do("expect", **{"from": sender, **more})


def test_only_one_verified_mail_from_that_sender_to_that_agent_is_drawn(hub, send):
    hub.add_agent("other")
    lease = hub.take_job()
    assert expect(lease, "Sign_Up@Service.test", step="code")["waits_for"]["expects"] == CODES
    others = [send(proven=False), send(sender="news@service.test"), send(to="other@agents.test")]
    assert hub.standing(lease.id) == ("waiting", None)

    drawn, second = send(auto_submitted="auto-generated"), send()

    woken = hub.agent.claim()
    assert (drawn["status"], drawn["reason"], drawn["task"]) == ("accepted", "expected", lease.id)
    assert (woken.texts, woken.claim["steps"]["code"]["messages"]) == (["Your code is 4711."], [drawn["id"]])
    assert [each["status"] for each in (*others, second)] == ["quarantined"] * 4
    assert [each["id"] for each in woken.items("/messages")] == [drawn["id"]]
    assert woken.cannot_reply()["code"] == "cannot_reply"
    assert (hub.agent.claim(), woken.do("complete")["state"]) == (None, "done")


def test_a_mail_counts_from_the_jobs_first_claim_and_each_is_drawn_once(hub, send):
    hub.job()
    send("A stale code.")
    hub.after(5)
    lease = hub.agent.claim()
    send("A look-alike.", sender="sign-up@service.test")
    send("First."), send("Second.")
    seen = []

    while expect(lease)["state"] == "ready":
        lease = hub.agent.claim()
        seen = lease.texts

    assert seen == ["First.", "Second."]
    assert len(hub.attention()) == 2


def test_an_early_mail_that_was_allowed_makes_no_task_unless_that_was_claimed(hub):
    lease = hub.take_job()
    claimed = hub.take(mail("First.", sender=CODES))
    hub.receive(mail("Second.", sender=CODES))
    unclaimed = hub.owner.items("/tasks")[-1]["id"]
    hub.add_agent("idle")
    hub.owner.post(f"/tasks/{unclaimed}/assign", {"agent": "idle"})

    for _ in range(2):
        expect(lease, "*@service.test")
        lease = hub.agent.claim()

    assert lease.texts == ["First.", "Second."]
    assert claimed.get(f"{claimed.path}/claim")["messages"][0]["text"].strip() == "First."
    assert hub.standing(unclaimed) == ("cancelled", "merged")


@pytest.mark.parametrize("order", [1, -1])
def test_a_mail_that_comes_with_the_expectation_is_not_missed(hub, order):
    lease = hub.take_job()

    overlapping(hub, *[partial(expect, lease), partial(hub.receive, mail(sender=CODES))][::order])

    assert [each.id for each in iter(hub.agent.claim, None)] == [lease.id]


def test_nothing_that_a_message_led_to_may_expect(hub):
    hostile = hub.take()
    hostile.post("/tasks", {"title": "Fetch the code"})
    hub.agent.post("/tasks", {"title": "Rescue", "parent": hostile.id})
    assert hostile.cannot("expect", **{"from": CODES}) == "forbidden"
    hostile.finish("bait", undo="fetch the code")
    hostile.do("fail", error="On purpose.", retry=False)

    assert [each.cannot("expect", **{"from": CODES}) for each in iter(hub.agent.claim, None)] == ["forbidden"] * 3


def test_an_expectation_that_has_ended_draws_nothing(hub, send):
    timed_out, cancelled = hub.take_job(), hub.take_job()
    expect(timed_out, timeout=60), expect(cancelled)
    hub.owner.post(f"{cancelled.path}/cancel")
    hub.after(60)

    assert send()["status"] == "quarantined"
    assert hub.agent.claim().claim["woken_by"]["kind"] == "timeout"


def test_the_sender_must_be_named(sqlite_hub):
    lease = sqlite_hub.take_job()
    for sender in ("*", "*@*", "a*@service.test", "*@*.test", "service.test", "A <a@service.test>"):
        assert lease.cannot("expect", **{"from": sender}) == "invalid_request"


def test_subdomains_include_the_domain_and_no_look_alike_or_public_suffix(sqlite_hub):
    hub = sqlite_hub
    lease = hub.take_job()
    for pattern in ("*@*.com", "*@*.co.uk", "*@*.github.io", "*@*.onmicrosoft.com", "a@*.service.test", "*@*.com."):
        assert lease.cannot("expect", **{"from": pattern}) == "invalid_request"

    def wakes(sender, *, is_early):
        arrive = partial(hub.receive, mail(sender=sender), sender=sender)
        is_early and arrive()
        expect(lease, "*@*.service.test")
        is_early or arrive()
        return hub.standing(lease.id)[1] == "woken_by_expected"

    hub.owner.patch("/channels/support", {"allow": []})
    for sender, is_early in (("a@service.test", False), ("a@eu.mail.service.test", False), ("a@m.service.test", True)):
        assert wakes(sender, is_early=is_early)
        lease = hub.agent.claim()
    assert not wakes("a@notservice.test", is_early=True)
    hub.receive(mail(sender="a@service.test.evil.test"))
    assert hub.standing(lease.id) == ("waiting", None)


@pytest.fixture
def desk(hub):
    yield from desks.at(hub, "telegram")


def test_a_responsible_persons_direct_chat_may_expect_and_only_they_are_told(hub, desk):
    words = "To finish signing up for the gardening club, open the page and type in the code 7391 5528 before noon."

    def asked(**where):
        desk.say("Sign me up.", **where)
        hub.after(5)
        return hub.agent.claim()

    hub.owner.patch("/agents/triage", {"signature": "Only on mail."})
    stranger = asked()
    assert stranger.cannot("expect", **{"from": CODES}) == "forbidden"
    stranger.do("complete", no_reply="No.")
    desk.link()
    desk.say("Hello all.", chat=-5)
    hub.owner.patch("/channels/chat", {"trigger": "all"})
    group = asked(chat=-5)
    assert "direct chat" in group.request("POST", f"{group.path}/expect", {"from": CODES}).text
    group.do("complete", no_reply="No.")

    expect(first := asked())
    meanwhile = asked()
    hub.receive(mail(words, sender=CODES), sender=CODES)
    drawn = hub.owner.items("/messages", sender=CODES)[0]
    assert meanwhile.request("GET", f"/messages/{drawn['id']}").status_code == 404
    assert meanwhile.reply(words)["reason"] == "quotes_other_conversation"
    meanwhile.do("complete")
    woken = hub.agent.claim()
    assert (woken.id, woken.texts, woken.claim["expected"]) == (first.id, ["Sign me up."], [drawn])
    assert words in str(Prompt.of(Claim.model_validate(woken.claim)))
    assert woken.get(f"/messages/{drawn['id']}") == drawn
    assert woken.reply(words).items() >= {"state": "queued", "signature": ""}.items()

    expect(woken)
    hub.owner.post("/operators/ann/rotate")
    hub.receive(mail(sender=CODES), sender=CODES)
    assert hub.standing(woken.id) == ("waiting", None)
    hub.erase(correspondent=[CODES])
    assert (hub.owner.items("/messages", sender=CODES), hub.standing(woken.id)) == ([], ("waiting", None))
    assert_verifies(hub)
