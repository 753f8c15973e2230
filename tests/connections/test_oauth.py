"""Consent and renewal for a connection, against the provider that the mail tests use."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.connections.test_held import approve, held
from tests.connections.test_held_oversight import desk
from tests.support.console import Console
from tests.support.service import Service
from tests.support.token_server import CLIENT_ID, CLIENT_SECRET, LIFE, TokenServer

__all__ = ["desk"]


@pytest.fixture
def tokens(clock):
    with TokenServer(clock) as server:
        yield server


@pytest.fixture
def service(hub, tokens):
    with Service() as running:
        running.connect(hub.owner, secret=None, oauth=tokens.settings(), client_secret=CLIENT_SECRET)
        yield running


def consent(api, tokens, operator=None):
    link = api.post("/connections/shop/authorize", {"port": 8080, "operator": operator})["url"]
    return api.post("/connections/shop/consent", {"redirected_to": tokens.consent(link), "operator": operator})


def sent(lease, service):
    lease.get("/via/shop/")
    return service.last.headers["authorization"].removeprefix("Bearer ")


def job_of(hub, operator):
    operator.post("/tasks", {"agent": "triage", "time_limit": 3 * LIFE})
    return hub.agent.claim(lease=3600)


def test_each_holder_consents_and_is_renewed_once_and_told_of_a_revocation(hub, tokens, service):
    ann = hub.add_operator("ann", "reviewer")
    for other in (None, "owner"):
        assert ann.refused("POST", "/connections/shop/authorize", {"port": 8080, "operator": other})["status"] == 403
    consent(hub.owner, tokens)
    shown = consent(ann, tokens, "ann")
    assert (shown["has_secret"], shown["credentials"]) == (True, ["ann"])
    own, shared = job_of(hub, ann), job_of(hub, hub.owner)
    assert [sent(shared, service), sent(own, service)] == tokens.issued[::2]

    hub.after(LIFE - 100)
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(own.get, ["/via/shop/"] * 3))
    assert (len(tokens.requests), sent(own, service)) == (3, tokens.issued[4])

    tokens.answer(503, b"Down")
    assert shared.refused("GET", "/via/shop/")["code"] == "token_server_failed"
    assert hub.attention() == []

    tokens.revoke()
    service.answer(status=401)
    assert own.request("GET", "/via/shop/").status_code == 401
    problem, (item,) = own.request("GET", "/via/shop/").json(), hub.owner.items("/attention")
    assert (problem["code"], item["kind"]) == ("no_credential", "consent_revoked")
    assert item["command"] == "letterlock connection authorize shop --operator ann"
    assert item["command"] in problem["detail"]
    with Console(hub) as console:
        console.sign_in(token=ann.token)
        assert "ann&#39;s own credential" in console.page("/")
    told = str([problem, item, hub.owner.get("/connections"), hub.owner.get("/events")])
    assert not [secret for secret in (*tokens.issued, CLIENT_SECRET) if secret in told]

    assert (consent(ann, tokens, "ann")["lapsed"], hub.attention()) == ([], [])


def test_githubs_token_needs_no_renewal_and_its_errors_come_as_200(hub, tokens):
    with Service() as service:
        oauth = {"client_id": CLIENT_ID}
        service.connect(hub.owner, preset="github", url=f"{service.url}/api/v3", secret=None, oauth=oauth)

        def finish(answer):
            link = hub.owner.post("/connections/shop/authorize", {"port": 8080})["url"]
            query = parse_qs(urlsplit(link).query)
            assert (link.partition("?")[0], query["scope"]) == (f"{service.url}/login/oauth/authorize", ["repo"])
            service.answer(answer)
            back = {"redirected_to": f"/?code=abcdef123&state={query['state'][0]}"}
            return hub.owner.request("POST", "/connections/shop/consent", back).json()

        assert "connection authorize shop --shared" in finish({"error": "bad_verification_code"})["detail"]
        assert "no refresh token" in finish({"access_token": "short-lived", "expires_in": 60})["detail"]
        assert finish({"access_token": "lasting-7Hq2Lm9x", "scope": "repo", "token_type": "bearer"})["has_secret"]
        assert service.last.path == "/login/oauth/access_token"
        hub.after(400 * 86_400)
        lease = job_of(hub, hub.owner)
        assert sent(lease, service) == "lasting-7Hq2Lm9x"

        service.answer(status=401)
        lease.request("GET", "/via/shop/")
        (item,) = hub.owner.items("/attention")
        assert item["reason"] == "token_rejected"
        hub.owner.post(f"/attention/{item['id']}/dismiss")
        assert (hub.attention(), hub.owner.get("/connections/shop")["lapsed"]) == ([], [])


def test_another_token_server_gets_no_token_and_no_client_secret(hub, tokens, service, clock):
    consent(hub.owner, tokens, "owner")
    link = hub.owner.post("/connections/shop/authorize", {"port": 8080})["url"]

    with TokenServer(clock) as other:
        changed = hub.owner.patch("/connections/shop", {"oauth": other.settings()})
        late = hub.owner.refused("POST", "/connections/shop/consent", {"redirected_to": tokens.consent(link)})

    assert (changed["credentials"], changed["has_client_secret"], other.requests) == ([], False, [])
    assert "No consent is awaited" in late["detail"]


def test_an_approved_call_finds_a_revocation_and_the_chat_is_told(hub, tokens, service, desk):
    consent(hub.owner, tokens)
    call_id = held(job_of(hub, hub.owner))
    desk.told(), tokens.revoke(), service.answer(status=401)
    approve(hub, call_id), hub.deliver()
    *_, of_call, of_consent = desk.told()
    assert of_call.text.startswith("Approved by owner, and the service answered with 401.")
    assert "Calls to shop with the shared credential fail" in of_consent.text
    consent(hub.owner, tokens)
    assert desk.told()[-1].text.startswith("The credential was replaced")
