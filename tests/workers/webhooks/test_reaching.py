"""Where a webhook may lead, and what an endpoint can do to the hub.

Addresses off this machine are only ever given to the pure check. Whatever may connect knows of 127.0.0.1 alone.
"""

import asyncio
import ssl
from ipaddress import ip_address

import pytest
import trustme
from structlog.testing import capture_logs

from letterlock_hub.webhooks.configure import MOST_WEBHOOKS
from letterlock_service.runtime.addresses import SystemResolver, may_reach, reachable
from letterlock_workers.webhooks import line
from tests.support.endpoint import Endpoint

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 168.63.129.16 169.254.1.1 172.16.0.1 192.0.0.8 192.168.1.1
    198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1
    ::ffff:100.64.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fe80::1 fec0::1 ff0e::1
""".split()  # noqa: SIM905
PUBLIC = ["11.0.0.1", "172.32.0.1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2a00::1"]
LOOPBACK = {"allow_networks": ["127.0.0.1"]}


def first_try(hub, webhook, **options):
    hub.post_webhooks(**options)
    return hub.owner.items(f"/webhooks/{webhook['id']}/deliveries")[0]


def test_only_public_addresses_and_allowed_networks_pass():
    def passing(networks):
        return [text for text in NOT_PUBLIC + PUBLIC if may_reach(ip_address(text), networks)]

    assert passing([]) == PUBLIC
    assert passing(["10.0.0.0/8"]) == ["10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1", *PUBLIC]
    assert not {"0.0.0.0", "::", "224.0.0.1", "ff0e::1"} & set(passing(["0.0.0.0/0", "::/0"]))


async def test_a_public_address_does_not_vouch_for_a_private_one_of_the_same_name():
    async def resolve(_):
        return ["10.0.0.1", "11.0.0.1"]

    assert await reachable("mixed.test", [], resolve) == [ip_address("11.0.0.1")]


async def test_the_system_resolves_a_name_for_several_callers():
    resolve = SystemResolver()
    first, second = await asyncio.gather(resolve("localhost"), resolve("localhost"))

    assert first is second
    assert "127.0.0.1" in first


def test_loopback_is_refused_however_it_is_written(sqlite_hub, endpoint):
    hub = sqlite_hub
    hub.hosts["inside.test"] = ["127.0.0.1"]
    for host in ("127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "inside.test"):
        problem = hub.owner.refused("POST", "/webhooks", {"url": f"http://{host}:{endpoint.port}/"})
        assert "allow_networks" in problem["detail"], host
    path = f"/webhooks/{endpoint.subscribe(hub.owner)['id']}"
    assert hub.owner.refused("PATCH", path, {"url": endpoint.url, "allow_networks": []})["status"] == 422


def test_the_address_is_checked_at_each_try_and_is_the_one_connected_to(sqlite_hub, endpoint):
    hub = sqlite_hub
    webhook = hub.owner.post("/webhooks", {"url": f"http://moving.test:{endpoint.port}/a%20b?key=1"})
    assert webhook["warnings"]
    assert first_try(hub, webhook)["reason"] == "name_not_found"

    hub.hosts["moving.test"] = ["127.0.0.1"]
    hub.clock.advance(5)
    assert (first_try(hub, webhook)["reason"], endpoint.connections) == ("address_refused", 0)

    hub.owner.patch(f"/webhooks/{webhook['id']}", LOOPBACK)
    assert first_try(hub, webhook)["state"] == "delivered"
    assert (endpoint.posts[0].headers["Host"], endpoint.posts[0].path) == (
        f"moving.test:{endpoint.port}",
        "/a%20b?key=1",
    )


def test_only_those_who_run_the_machine_open_its_networks(sqlite_hub, endpoint):
    tenant = sqlite_hub.add_workspace("acme")
    path = f"/webhooks/{tenant.post('/webhooks', {'url': 'https://nowhere.test/'})['id']}"

    assert tenant.refused("POST", "/webhooks", {"url": endpoint.url, **LOOPBACK})["code"] == "forbidden"
    assert tenant.refused("PATCH", path, LOOPBACK)["code"] == "forbidden"


def test_it_follows_no_redirect_and_uses_no_proxy(sqlite_hub, endpoint, monkeypatch):
    with Endpoint() as other:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{other.port}")
        monkeypatch.setenv("no_proxy", "")
        endpoint.status, endpoint.headers = 307, {"Location": other.url}

        delivery = first_try(sqlite_hub, endpoint.subscribe(sqlite_hub.owner))

    assert (delivery["reason"], other.connections) == ("http_307", 0)


@pytest.mark.parametrize(("certified", "reason"), [("hooks.test", None), ("127.0.0.1", "tls_failed")])
def test_the_certificate_must_be_for_the_name(sqlite_hub, certified, reason):
    authority, tls, trust = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    authority.issue_cert(certified).configure_cert(tls)
    authority.configure_trust(trust)
    sqlite_hub.hosts["hooks.test"] = ["127.0.0.1"]
    with Endpoint(tls) as endpoint:
        webhook = endpoint.subscribe(sqlite_hub.owner, url=f"https://hooks.test:{endpoint.port}/")

        assert first_try(sqlite_hub, webhook, trust=lambda: trust)["reason"] == reason
        assert len(endpoint.posts) == (reason is None)


@pytest.mark.parametrize(
    ("start", "for_ever", "reason"),
    [
        (b"HTTP/1.1 200 OK\r\nRetry-After: \xb2\r\n\r\n", b"x" * 4096, None),
        (b"HTTP/1.1 200 OK\r\nX: ", b"x" * 4096, "bad_answer"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n", "timeout"),
        (b"220 mail.test ESMTP\r\n\r\n", b"\r\n", "bad_answer"),
    ],
    ids=["body", "header", "interim", "not http"],
)
def test_an_endless_answer_is_cut_off(sqlite_hub, endpoint, monkeypatch, start, for_ever, reason):
    def flood(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(for_ever)

    monkeypatch.setattr(line, "ANSWER_SECONDS", 600)
    if reason == "timeout":
        monkeypatch.setattr(line, "ATTEMPT_SECONDS", 0.1)
    endpoint.instead = flood

    delivery = first_try(sqlite_hub, endpoint.subscribe(sqlite_hub.owner))

    assert (delivery["attempts"], delivery["reason"]) == (1, reason)


def test_the_path_and_the_secret_show_nowhere(sqlite_hub, endpoint):
    hub, endpoint.status = sqlite_hub, 500
    url = f"{endpoint.url}/hushhush?key=hushhush"
    with capture_logs() as logs:
        webhook = endpoint.subscribe(hub.owner, url=url)
        shown = [first_try(hub, webhook), hub.owner.items("/webhooks"), hub.owner.items("/events")]
        for bad in (url, url.replace("http", "ftp"), url.replace("//", "//me:hushhush@"), "hushhush", url + "x" * 2000):
            shown.append(hub.owner.refused("POST", "/webhooks", {"url": bad}))
    stored = b"".join(file.read_bytes() for file in hub.settings.home.glob("letterlock.db*"))

    assert "webhook.try_failed" in str(logs)
    assert webhook["origin"].encode() in stored
    for secret in ("hushhush", webhook["secret"]):
        assert secret not in f"{shown} {logs}"
        assert secret.encode() not in stored


def test_the_gate_stops_the_secret_but_lets_a_reply_link_to_the_site(sqlite_hub):
    webhook = sqlite_hub.owner.post("/webhooks", {"url": "https://shop.example.test/"})
    lease = sqlite_hub.take()

    assert lease.reply("See https://shop.example.test/orders.")["state"] == "queued"
    assert lease.cannot_reply(f"Here: {webhook['secret']}", follow_up=True)["code"] == "leak_detected"


def test_bad_settings_are_refused_by_name(sqlite_hub):
    owner, good = sqlite_hub.owner, {"url": "https://nowhere.test/"}
    for field, value in [("events", []), ("events", ["task"]), ("events", ["*.x"]), ("allow_networks", ["lan"])]:
        assert owner.refused("POST", "/webhooks", {**good, field: value})["detail"].startswith(field)
    for _ in range(MOST_WEBHOOKS):
        owner.post("/webhooks", good)
    assert owner.refused("POST", "/webhooks", good)["code"] == "limit_reached"
