"""A call through a connection reaches its service with the credential, and nothing else of the hub's does."""

import base64
import ssl
import threading
from unittest.mock import Mock

import pytest
import trustme

from letterlock_hub.errors import LeaseLost
from letterlock_outbox.via import admitting
from letterlock_service.runtime import call_results
from letterlock_service.via import upstream
from tests.connections.via import ALLOW_ALL, begin, call, rows, settled
from tests.support.service import SECRET, Service
from tests.support.waiting import until


@pytest.fixture
def service():
    with Service() as running:
        yield running


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def test_the_credential_is_swapped_in_and_each_step_is_recorded(hub, service):
    service.connect(hub.owner, rules=[{"path": "/admin/*", "then": "deny"}, *ALLOW_ALL])
    service.answer({"key": SECRET}, 201)
    lease = hub.take_job()

    assert lease.post("/via/shop/orders?page=2&q=a%20b", {"item": 7}) == {"key": "*" * len(SECRET)}
    assert (service.last.path, service.last.json) == ("/orders?page=2&q=a%20b", {"item": 7})
    assert service.last.headers["authorization"] == f"Bearer {SECRET}"
    assert (settled(hub).state, settled(hub).status) == ("sent", 201)

    denied = call(hub, lease, "GET", "/admin/users")
    assert (denied.refusal, denied.headers["x-should-retry"]) == ((403, "policy_denied"), "false")
    assert denied.json["error"]["message"] == denied.json["detail"]
    assert denied.json["id"] == rows(hub)[-1].id
    events = [event for event in hub.owner.items("/events") if event["type"].startswith("call.")]
    assert [event["type"][5:] for event in events] == ["requested", "allowed", "sent", "requested", "denied"]
    assert {event["data"]["task"] for event in events} == {lease.id}
    assert len(service.requests) == 1


def test_the_token_is_taken_where_any_client_puts_its_key_and_is_never_passed_on(sqlite_hub, service):
    hub = sqlite_hub
    service.connect(hub.owner, auth="header:Private-Token")
    token = hub.take_job().token
    for headers in (
        {"Authorization": f"bearer {token}"},
        {"Authorization": f"token {token}"},
        {"Authorization": basic(f"anyone:{token}")},
        {"Authorization": basic(f"{token}:")},
        {"X-Api-Key": token, "Authorization": "Bearer unused"},
        {"Private-Token": token},
    ):
        assert call(hub, None, "GET", "/", headers=headers).status == 200
        assert set(service.last.headers) == {"host", "user-agent", "accept-encoding", "private-token"}
        assert service.last.headers["private-token"] == SECRET
    assert service.connections == 1


def test_only_a_live_task_of_a_named_agent_gets_through(sqlite_hub, service):
    hub = sqlite_hub
    service.connect(hub.owner)
    service.connect(hub.owner, "closed", agents=[])
    service.connect(hub.owner, "staff", for_anyone=False)
    lease = hub.take_job()

    asked = call(hub, None, "GET", "/")
    assert (asked.status, asked.headers["www-authenticate"]) == (401, 'Basic realm="Letterlock"')
    assert call(hub, None, "GET", "/", headers={"X-Api-Key": "caf\xe9"}).status == 401
    assert {call(hub, each, "GET", "/").refusal for each in (hub.owner, hub.agent)} == {(403, "forbidden")}
    assert call(hub, lease, "GET", "/", name="closed").refusal == (403, "forbidden")
    assert call(hub, lease, "GET", "/", name="staff").refusal == (403, "no_credential")
    assert {call(hub, lease, "GET", "/", name=name).status for name in ("other", "shop%2Fx", "%00")} == {404}
    lease.do("complete")
    assert call(hub, lease, "GET", "/").refusal == (409, "lease_lost")
    assert not service.requests


def test_basic_and_git_get_the_credential_in_their_own_form(sqlite_hub, service):
    hub = sqlite_hub
    service.connect(hub.owner, "pair", auth="basic", secret="ada:tulip-88-garden")
    service.connect(hub.owner, "password", auth="basic")
    service.connect(hub.owner, "github", preset="github", url=f"{service.url}/api/v3")
    service.script = lambda handler: handler.answer(handler.received.headers["authorization"].encode())
    lease = hub.take_job()
    for name, path, sent_to, header in (
        ("pair", "/a", "/a", basic("ada:tulip-88-garden")),
        ("password", "/a", "/a", basic(f":{SECRET}")),
        ("github", "/user", "/api/v3/user", f"Bearer {SECRET}"),
        ("github", "/acme/shop.git/info/refs", "/acme/shop.git/info/refs", basic(f"x-access-token:{SECRET}")),
    ):
        echo = call(hub, lease, "GET", path, name=name).body
        assert (service.last.path, service.last.headers["authorization"]) == (sent_to, header)
        assert set(echo.split()[1]) <= set(b"*=")


def test_no_path_or_header_leaves_the_base_url_or_changes_the_method(sqlite_hub, service):
    hub = sqlite_hub
    service.connect(hub.owner, url=f"{service.url}/api", rules=ALLOW_ALL)
    lease = hub.take_job()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for asked in (
        ("GET", "/../secret"),
        ("GET", "/%2e%2e/secret"),
        ("TRACE", "/a"),
        ("GET", "/a", None, {"Upgrade": "websocket", "Connection": "Upgrade"}),
        ("GET", "/a?x=1&%5Fmethod=DELETE"),
        ("POST", "/a", b"name=x&_method=DELETE", form),
        (
            "POST",
            "/a",
            b'--x\r\nContent-Disposition: form-data; name="_method"\r\n',
            {"Content-Type": "multipart/form-data"},
        ),
        ("POST", "/a", b'{"_method": "DELETE"}', {"Content-Type": "application/json"}),
    ):
        assert call(hub, lease, *asked).refusal == (400, "bad_request"), asked
    assert call(hub, lease, "GET", "/a?" + "x" * 9000).refusal == (413, "too_large")
    assert not service.requests

    with Service() as other:
        place = f"127.0.0.1:{other.port}"
        hostile = [
            "Host",
            "X-Forwarded-Host",
            "X_HTTP_Method_Override",
            "X-Original-URL",
            "Cookie",
            "Forwarded",
            "X-Hop",
        ]
        headers = {**dict.fromkeys(hostile, place), "Connection": "X-Hop", "Anthropic-Beta": "kept"}
        for path in (f"/@{place}/a", f"//{place}/a", "/projects/group%2Fshop/", "", "?q=a%26_method%3Db"):
            assert call(hub, lease, "PROPFIND", path, headers=headers).status == 200
            assert (service.last.method, service.last.path) == ("PROPFIND", f"/api{path}")
            assert place not in service.last.headers.values()
            assert service.last.headers["anthropic-beta"] == "kept"
        assert other.connections == 0


def test_a_redirect_is_handed_back_and_leads_through_the_hub_only_within_the_base_url(sqlite_hub, service):
    hub = sqlite_hub
    service.connect(hub.owner, url=f"{service.url}/api")
    lease, via = hub.take_job(), f"{hub.url}/v1/via/shop"
    with Service() as other:
        for location, handed_back in (
            (f"{other.url}/api/a", f"{other.url}/api/a"),
            (f"{service.url}/api/b?page=2", f"{via}/b?page=2"),
            ("next", f"{via}/orders/next"),
            ("/apiary", f"{service.url}/apiary"),
            ("/api/../v1/me", f"{service.url}/v1/me"),
        ):
            service.answer(status=302, headers={"Location": location, "Link": f'<{location}>; rel="next"'})
            answer = call(hub, lease, "GET", "/orders/1")
            assert (answer.status, answer.headers["location"]) == (302, handed_back)
            assert answer.headers["link"] == f'<{handed_back}>; rel="next"'
        assert (len(service.requests), other.connections) == (5, 0)


def test_only_a_checked_address_with_a_certificate_for_the_name_is_called(sqlite_hub, monkeypatch):
    hub, authority, tls = sqlite_hub, trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.test").configure_cert(tls)
    authority.configure_trust(trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    monkeypatch.setattr(upstream, "trust_the_system", lambda: trust)
    lease = hub.take_job()
    with Service(tls) as service:
        for number, (host, networks, reason) in enumerate(
            [
                ("shop.test", ["127.0.0.1"], None),
                ("shop.test", [], "address_refused"),  # Although a connection to it is open by now.
                ("other.test", ["127.0.0.1"], "tls_failed"),
                ("gone.test", [], "name_not_found"),
            ]
        ):
            hub.hosts.clear()
            service.connect(hub.owner, f"c{number}", url=f"https://{host}:{service.port}", allow_networks=networks)
            hub.hosts.update({"shop.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]})
            assert call(hub, lease, "GET", "/", name=f"c{number}").status == (502 if reason else 200)
            assert (settled(hub).state, settled(hub).reason) == ("failed" if reason else "sent", reason)
        assert len(service.requests) == 1


def test_a_write_whose_answer_is_lost_is_unknown_and_is_not_repeated(sqlite_hub, service):
    hub = sqlite_hub
    service.connect(hub.owner, rules=ALLOW_ALL)
    lease = hub.take_job()
    for method in ("POST", "PUT", "DELETE"):
        service.answer()
        call(hub, lease, "GET", "/")  # So that the write finds a kept connection.
        service.hang_up()
        lost = call(hub, lease, method, "/orders/1")
        assert (lost.refusal, lost.headers["x-should-retry"]) == ((502, "call_unknown"), "false")
        assert [each.method for each in service.requests].count(method) == 1
        assert settled(hub).state == "unknown"
    lost = call(hub, lease, "GET", "/")
    assert (lost.refusal, lost.headers["x-should-retry"]) == ((502, "call_failed"), "true")


def test_a_loop_of_refusals_stops_being_recorded(hub, service, monkeypatch):
    monkeypatch.setattr(admitting, "MOST_REFUSALS_KEPT", 2)
    service.connect(hub.owner, rules=[{"then": "deny"}])
    lease = hub.take_job()

    assert {call(hub, lease, "GET", "/").refusal for _ in range(4)} == {(403, "policy_denied")}
    assert len(rows(hub)) == 2


def test_the_sweep_settles_a_call_whose_node_has_gone_quiet_until_that_node_reports(hub, service):
    service.connect(hub.owner, rules=ALLOW_ALL)
    go_on = threading.Event()
    service.script = lambda handler: go_on.wait(30) and handler.answer()
    hub.job()
    line = begin(hub, hub.agent.claim(lease=300), "POST", "/orders")
    until(lambda: service.requests)

    hub.after(admitting.PROMISED_SECONDS)
    assert (rows(hub)[0].state, rows(hub)[0].reason) == ("unknown", "node_lost")

    go_on.set()
    assert line.getresponse().read() == b'{"ok": true}'
    until(lambda: rows(hub)[0].state == "sent")


def test_a_result_is_in_before_anyone_can_ask_and_survives_a_call_that_is_refused(hub, service, monkeypatch):
    monkeypatch.setattr(call_results, "LINGER_SECONDS", 600)
    service.connect(hub.owner)
    lease = hub.take_job()

    for _ in range(2):
        call(hub, lease, "GET", "/")
    assert [row.state for row in rows(hub)] == ["sent", "sending"]

    with monkeypatch.context() as failing:
        failing.setattr(admitting, "admit", Mock(side_effect=LeaseLost))
        assert call(hub, lease, "GET", "/").refusal == (409, "lease_lost")
    assert [event["type"] for event in hub.owner.items("/events")].count("call.sent") == 2
