"""Put every kind of row in a hub by using it, and copy its home as a power cut would leave it."""

import base64
import shutil
from contextlib import ExitStack
from unittest.mock import patch

from letterlock.demo.chats import PROVIDERS
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from letterlock_connectors.imessage.testing.provider import LocalBlueBubbles
from letterlock_connectors.teams.testing.provider import LocalTeams
from letterlock_hub.cluster import node_locks, plugins
from letterlock_hub.connections import lapses
from letterlock_hub.connections.table import connections
from letterlock_hub.search import faults
from letterlock_ops.backup.writing import backup
from letterlock_ops.rotate import rotate
from letterlock_outbox.gate import writers
from letterlock_service.eraser import Eraser
from letterlock_service.erasure import copies
from letterlock_service.erasure import table as erasures
from letterlock_service.outcomes import summing
from tests.erasure.marked import Dealings
from tests.promises.scene import Scene
from tests.support.backups import back_up, lose_and_restore, quietly
from tests.support.dovecot import Dovecot
from tests.support.endpoint import Endpoint
from tests.support.hub import RunningHub, hub_settings
from tests.support.mail import answer, mail
from tests.support.waiting import until

LOGIN = ("desk@open.test", "kept-in-the-vault-since-the-release")
NOTE = "This customer has charged back three orders since the spring, and must never be offered credit again."


def furnish(scratch, into):
    """Write `home/` and `hub.backup`, and return what a test needs to know of them."""
    with ExitStack() as stack:
        provider = stack.enter_context(LocalSmtpServer())
        hub = stack.enter_context(RunningHub(hub_settings(scratch / "home"), provider))
        hub.clock.advance(-600)  # The providers go by the true time, and the hub must not get ahead of them.
        hub.agent = hub.add_agent("triage")
        hub.add_channel("support", "help@hub.test")
        lose_and_restore(hub, back_up(hub))
        hub.clock.advance(2)
        owners = {name: hub.add_workspace(name) for name in ("scene", "chats", "erased", "open")}
        Scene(hub, "scene", owners["scene"])
        Dealings(hub, lambda _: hub.deliver())
        with hub.stopped():
            rotate(hub.settings, 5, lambda _: None)
        _erasures(hub, owners["erased"])
        slack = _chats(hub, owners["chats"], stack)
        stall = _send_in_flight(hub, *slack)
        facts = _open_work(hub, owners["open"])
        owners["scene"].post("/operators/owner/link")
        owners["scene"].post("/operators/owner/links", {"address": "boss@staff.test", "channel": "front"})
        hub.run(hub.store.write(_lapse_a_consent))
        with patch.object(summing, "ROWS_IN_ONE", 5):
            hub.run(summing.catch_up(hub.store))
        hub.run(hub.store.write(writers.OLDER.table.insert, writers.FirstUse(1, 1)))  # As a home from 0.1.0 has.
        hub.run(hub.store.write(faults.report, "damaged"))
        hub.run(hub.store.write(node_locks.take, "sweeps", "a node that died", 15))
        hub.run(hub.store.write(plugins.show, "a node that died", hub.owner.items("/plugins"), 0))
        left = copies.Copy("0" * 32, "backup", "/a/home/that/is/gone", "before-0.1.0.backup", 0, 0)
        hub.run(hub.store.write(copies.report, left.home, [left], hub.clock()))
        last_event = max(owner.items("/events", order="desc", limit=1)[0]["id"] for owner in owners.values())
        assert backup(hub.settings, into / "hub.backup", quietly).faults == []
        shutil.copytree(hub.settings.home, into / "home", ignore=shutil.ignore_patterns("*-shm", "*.lock"))
        stall.release()
        tokens = {name: owner.token for name, owner in {"default": hub.owner, **owners}.items()}
        return facts | {"now": hub.clock(), "owners": tokens, "last_event": last_event}


def _lapse_a_consent(tx):
    lapses.begin(tx, tx.first(connections.query()), None, "token_rejected")


def _erasures(hub, owner):
    """One that is done, one that is halfway, and one that has not begun."""
    agent = hub.add_agent("triage", owner)
    hub.add_channel("support", "help@erased.test", owner)
    owner.call("PUT", "/retention", {"max_age": 36_500 * 86_400})
    for name in ("done", "halfway", "asked"):
        hub.receive(mail(name, sender=f"{name}@customer.test", to="help@erased.test"), to=["help@erased.test"])
        agent.claim().do("complete", no_reply="none is needed")
        owner.post("/erasures", {"correspondent": f"{name}@customer.test"})
        if name == "done":
            hub.erase()
        elif name == "halfway":
            hub.run(Eraser(hub.services).turn(*hub.run(hub.store.read(erasures.unfinished))))


def _chats(hub, owner, stack):
    kinds = PROVIDERS | {"teams": LocalTeams, "imessage": LocalBlueBubbles}
    agent, providers = hub.add_agent("triage", owner), {name: stack.enter_context(it()) for name, it in kinds.items()}
    for name, provider in providers.items():
        fields = {"name": name, "agent": "triage", "allow": ["*"], "settle": 0, **provider.channel()}
        hook = f"{hub.url}/v1/hooks/{owner.post('/channels', fields)['id']}"
        provider.connect(lambda hook=hook: hook, lambda: hub.smtp_address)
    owner.post("/channels", {"name": "web", "kind": "web", "agent": "triage"})
    account = stack.enter_context(Dovecot()).account()
    settings = account.settings(poll_seconds=0.1)
    hub.add_channel("imap", "help@chats.test", owner, settings=settings, secrets={"password": account.password})
    hub.supervise()
    until(lambda: all(channel["health"]["status"] == "ok" for channel in owner.items("/channels")))
    account.append(mail(to="help@chats.test"))
    agent.claim(wait=30).do("complete", no_reply="none is needed")
    providers["slack"].emit(_deletion_of_nothing())
    for provider in providers.values():
        provider.say("Hello?")
        lease = agent.claim(wait=30)
        sent = lease.reply("Helo.")
        hub.deliver()
        owner.post(f"/outbox/{sent['id']}/edit", {"text": "Hello."}, key="edit" + sent["id"])
        hub.after(5), hub.deliver()
        owner.post(f"/outbox/{sent['id']}/retract")
        hub.after(5), hub.deliver()
        lease.do("complete", no_reply="it was taken back")
    providers["slack"].say("Are you there?")
    lease = agent.claim(wait=30)
    hub.stop_supervising()
    return providers["slack"], lease


def _deletion_of_nothing():
    return {"type": "message", "subtype": "message_deleted", "channel": "D000001", "deleted_ts": "1.000001"}


def _send_in_flight(hub, slack, lease):
    with Endpoint() as endpoint:
        endpoint.status = 500
        endpoint.subscribe(hub.owner)
        hub.job(title="Heard of by a webhook")
        hub.post_webhooks()
    stall = slack.stall_send(stored=True)
    lease.reply("Yes.")
    hub.start(hub.delivery_worker.drain())
    until(stall.reached.is_set)
    return stall


def _open_work(hub, owner):
    """What a later release must carry on with."""
    agent = hub.add_agent("triage", owner)
    hub.add_channel("support", LOGIN[0], owner, settings={"username": LOGIN[0]}, secrets={"password": LOGIN[1]})
    owner.post("/schedules", {"name": "yearly", "agent": "triage", "cron": "@yearly", "tz": "UTC", "paused": True})
    letters, leases = {}, {}
    for name in ("queued", "held", "running"):
        letters[name] = hub.receive(
            mail(f"An okapi, {name}.", sender=f"{name}@customer.test", to=LOGIN[0]), to=LOGIN[:1]
        )
        leases[name] = agent.claim(lease=3600)
    leases["running"].finish("charge", "charged", undo="refund")
    leases["running"].do("notes", text=NOTE)
    shop = {"name": "shop", "url": "https://shop.test", "auth": "none", "agents": ["triage"], "for_anyone": True}
    owner.post("/connections", shop | {"budget": {"cost_per_day": 5}})
    assert leases["running"].request("POST", "/via/shop/orders", {"item": 7}).status_code == 409
    hub.receive(answer(letters["running"], sender="running@customer.test", to=LOGIN[0]), to=LOGIN[:1])
    owner.post(f"/tasks/{owner.post('/tasks', {'agent': 'triage'})['id']}/cancel")
    owner.patch("/agents/triage", {"contacts": {"zoo": {"channel": "support", "to": "zoo@supplier.test"}}})
    asking = owner.post("/tasks", {"agent": "triage"})["id"]
    agent.claim().do("ask", contact="zoo", text="Is there an okapi?")
    owner.post(f"/tasks/{asking}/cancel")
    owner.post("/me/sign-in-link")
    hub.sweep()
    held = leases["held"].reply(NOTE)
    return {
        "agent": agent.token,
        "leases": {name: {"id": lease.id, "token": lease.token} for name, lease in leases.items()},
        "queued": leases["queued"].reply("It ships today.", key="kept")["id"],
        "held": {"id": held["id"], "digest": held["digest"]},
        "letter": base64.b64encode(letters["queued"].as_bytes()).decode(),
        "share": owner.post(f"/conversations/{leases['queued'].conversation}/shares")["url"].removeprefix(hub.url),
        "login": LOGIN,
        "note": NOTE,
    }
