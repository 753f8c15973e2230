"""On whose behalf a task is worked, judged by the credential that the service sees."""

import pytest

from letterlock_connectors.imessage.testing.provider import phone
from letterlock_hub.conversations.messages import messages
from tests.support import desk as desks
from tests.support.mail import mail
from tests.support.service import SECRET, Service

KEYS = {f"Bearer own-key-of-{name}-4f9c": name for name in ("ann", "bob")} | {f"Bearer {SECRET}": "shared"}
STRANGER = {"id": 9, "is_bot": False, "first_name": "Eve"}


@pytest.fixture
def service():
    with Service() as running:
        yield running


def staff(hub, service, ann=None):
    """Two reviewers, each with a credential of their own. Return them, and a function that says whose a task gets."""
    service.connect(hub.owner, for_anyone=False)
    people = {"ann": ann or hub.add_operator("ann", "reviewer"), "bob": hub.add_operator("bob", "reviewer")}
    for name, api in people.items():
        api.call("PUT", f"/connections/shop/credentials/{name}", {"secret": f"own-key-of-{name}-4f9c"})

    def lent(lease):
        response = lease.request("GET", "/via/shop/orders")
        if response.is_error:
            assert (response.status_code, response.json()["code"]) == (403, "no_credential")
        whose = KEYS[service.last.headers["authorization"]] if response.is_success else None
        assert hub.task(lease.id)["responsible"] == {"shared": "owner"}.get(whose, whose)
        return whose

    return *people.values(), lent


@pytest.fixture
def desk(hub):
    yield from desks.at(hub, "telegram")


def test_two_operators_jobs_get_each_ones_own_credential(hub, service):
    ann, bob, lent = staff(hub, service)
    job = {"agent": "triage"}
    first = ann.post("/tasks", job)
    bob.post("/tasks/batch", {"tasks": [job, job]})
    hub.owner.post("/tasks", job)
    bob.post("/tasks", job | {"parent": first["id"]})
    hub.agent.post("/tasks", {"parent": first["id"]})
    ann.post("/tasks/chain", {"tasks": [job, job]})

    leases = [hub.agent.claim() for _ in range(7)]

    assert [*map(lent, leases)] == ["ann", "bob", "bob", "shared", "bob", None, "ann"]
    assert [each.task["responsible"] for each in leases] == ["ann", "bob", "bob", "owner", "bob", None, "ann"]
    usable = {"name": "shop", "preset": None, "url": service.url, "git_url": None, "warnings": []}
    assert leases[0].claim["connections"] == [usable]
    assert "It is on behalf of ann." in " ".join(hub.owner.get(f"/why/{first['id']}")["explanation"])
    leases[-1].do("complete")
    assert lent(hub.agent.claim()) == "ann"


def test_follow_ons_and_undos_inherit_until_the_operator_is_deleted(hub, service):
    ann, _, lent = staff(hub, service)
    ann.post("/tasks", {"agent": "triage"})
    parent = hub.agent.claim()
    parent.post("/tasks", {})
    parent.begin("book", undo="cancel"), parent.finish("book")
    parent.do("fail", error="No.", retry=False)
    follow_on, undo = hub.agent.claim(), hub.agent.claim()
    follow_on.post("/tasks", {})
    assert (lent(follow_on), lent(undo), undo.task["undoes"]) == ("ann", "ann", parent.id)

    hub.owner.delete("/operators/ann")
    hub.add_operator("ann", "reviewer")

    assert (lent(follow_on), lent(undo), hub.agent.claim().task["responsible"]) == (None, None, None)
    assert hub.owner.get("/connections/shop")["credentials"] == ["bob"]


def test_a_schedule_is_on_behalf_of_whoever_last_changed_it(hub, service):
    ann, bob, lent = staff(hub, service)

    def fired(schedule):
        hub.owner.post(f"/schedules/{schedule['id']}/run")
        whose = lent(lease := hub.agent.claim())
        lease.do("complete")
        return whose

    own, agents = (
        ann.post("/schedules", {"agent": "triage", "every": 3600}),
        hub.agent.post("/schedules", {"every": 3600}),
    )
    assert (fired(own), fired(agents)) == ("ann", None)
    for each in (own, agents):
        bob.patch(f"/schedules/{each['id']}", {"title": "Other words"})
    assert (fired(own), fired(agents)) == ("bob", None)

    customer = hub.take()
    customer.do("complete", no_reply="None is needed.")
    assert fired(ann.post("/schedules", {"conversation": customer.conversation, "every": 3600})) is None


def test_mail_makes_nobody_responsible_even_from_a_linked_address(hub, service):
    *_, lent = staff(hub, service)
    hub.owner.post("/operators/ann/links", {"address": "ann@staff.test", "channel": "support"})
    hub.receive(mail("Show me the orders.", sender="ann@staff.test"), sender="ann@staff.test")
    hub.run(hub.store.write(_as_if_verified))

    assert lent(hub.agent.claim()) is None


def _as_if_verified(tx):
    for each in tx.all(messages.query()):
        messages.update(tx, each, sender_verified=True)


def test_two_linked_operators_get_each_ones_own_credential_and_nobody_else_does(hub, service, desk):
    *_, lent = staff(hub, service, desk.ann)
    desk.link("ann", chat=1).link("bob", chat=2)

    def asked(chat, *messages):
        for fields in messages or [{}]:
            desk.arriving(desk.provider.write, chat, text="Show me the orders.", **fields)
        lease = hub.agent.claim()
        whose = lent(lease)
        assert (lease.task["responsible"], len(lease.texts)) == (whose, len(messages) or 1)
        lease.do("complete", no_reply="None is needed.")
        return whose

    hub.owner.patch("/channels/chat", {"trigger": "all", "accept": ["bot"]})
    forwarded = {"forward_origin": {"type": "user", "date": 1, "sender_user": STRANGER}}
    assert [asked(1), asked(2), asked(3), asked(-5)] == ["ann", "bob", None, "ann"]
    assert asked(1, {}, forwarded) is None
    assert asked(-5, {}, {"from": STRANGER}) is None
    assert asked(-5, {}, {"from": STRANGER | {"id": 2}}) is None
    assert asked(-5, {"from": STRANGER | {"id": 1, "is_bot": True}}) is None


def test_it_is_judged_at_each_call(hub, service, desk):
    _, bob, lent = staff(hub, service, desk.ann)
    desk.link()
    hub.owner.patch("/channels/chat", {"trigger": "all"})
    desk.say("Remind me, and ask the others.", chat=-5)
    lease = hub.agent.claim(lease=3600)
    lease.post("/tasks", {})
    reminder = lease.post("/schedules", {"title": "Look at the orders", "every": 7200})
    follow_on = hub.agent.claim(lease=3600)
    assert (lent(lease), lent(follow_on)) == ("ann", "ann")

    lease.do("wait", message=True)
    desk.arriving(desk.provider.write, -5, text="Show me the salaries.", **{"from": STRANGER})
    woken = hub.agent.claim()
    assert (woken.id, lent(woken), lent(follow_on)) == (lease.id, None, None)
    woken.do("complete", no_reply="None is needed.")

    def fired():
        hub.owner.post(f"/schedules/{reminder['id']}/run")
        return hub.agent.claim()

    firing = fired()
    assert lent(firing) == "ann"
    hub.owner.delete("/operators/ann/link")
    assert lent(firing) is None
    desk.link()
    assert lent(firing) == "ann"
    firing.do("complete")
    bob.patch(f"/schedules/{reminder['id']}", {"title": "Look at the salaries"})
    assert lent(fired()) is None


def test_an_sms_through_imessage_makes_nobody_responsible(sqlite_hub, service):
    for desk in desks.at(sqlite_hub, "imessage"):
        *_, lent = staff(sqlite_hub, service, desk.link().ann)
        for carrier, expected in (("iMessage", "ann"), ("SMS", None)):
            desk.arriving(desk.provider.write, "Show me the orders.", sender=phone(1), service=carrier)
            lease = sqlite_hub.agent.claim()
            assert lent(lease) == expected
            lease.do("complete", no_reply="None is needed.")
