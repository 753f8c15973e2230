"""Who may change a connection, what it takes, and where its secrets never go."""

import pytest

from letterlock_hub import vault
from letterlock_ops import rotate
from tests.support.service import SECRET, Service

OWN = "own-key-of-ann-4f9c"
LOCAL = {"name": "shop", "url": "http://127.0.0.1:9", "agents": ["triage"]}


@pytest.fixture
def service():
    with Service() as running:
        yield running


def stored(hub):
    return sorted(row.name for row in hub.run(hub.store.read(lambda tx: tx.all(vault.secrets.query()))))


def test_bad_input_is_named_and_never_repeated(sqlite_hub):
    hub = sqlite_hub
    hub.hosts |= {"inner.test": ["10.1.2.3"], "sly.test": ["127.0.0.1"]}
    urls = ["ftp://x.test", "x.test", "https://u:hunter2@x.test", "https://x.test/?k=hunter2", "https://x.test/#a"]
    urls += ["https://x.test/a/../b", "https://x.test/a/%2e%2E", "https://x.test/a/..;/", "https://x.test\\@y.test"]
    urls += ["https://x.test:0", "https://x.test:99999", "https:///a", "https://x.test/a b", "https://x.test//a"]
    cases = [("url", url) for url in (*urls, "https://inner.test", "http://sly.test", "http://10.1.2.3", None)]
    cases += [("auth", f"header:{name}") for name in ("Host", "cookie", "Content-Length", "a b", "")]
    cases += [("secret", each) for each in (" \n", "hunter2\r\nX-Evil: 1", "hunter2\u200b", "hunter2é")]
    cases += [("agents", ["triage", "nobody"]), ("oauth", {"client_id": "a"}), ("client_secret", "hunter2")]
    cases += [("oauth", {"client_id": "a", "authorize_url": "https://x.test", "token_url": "http://x.test"})]

    for field, value in cases:
        problem = hub.owner.refused("POST", "/connections", LOCAL | {field: value})
        assert problem["detail"].startswith(field), (value, problem)
        assert "hunter2" not in str(problem)
    assert (hub.owner.items("/connections"), stored(hub)) == ([], [])

    inner = {"url": " HTTPS://Inner.test:443/api/ ", "allow_networks": ["10.1.0.0/16"]}
    assert hub.owner.post("/connections", LOCAL | inner)["url"] == "https://inner.test/api"


def test_only_the_default_workspace_reaches_the_hubs_own_machine(sqlite_hub):
    other = sqlite_hub.add_workspace("acme")
    public = {"name": "shop", "url": "https://shop.test"}
    app = {"client_id": "a", "authorize_url": "https://shop.test", "token_url": "http://127.0.0.1:9"}
    local = [{"url": f"http://{host}:9"} for host in ("localhost", "127.0.0.1", "[::1]", "2130706433")]
    for fields in (*local, {"allow_networks": ["10.0.0.0/8"]}, {"oauth": app}):
        assert other.refused("POST", "/connections", public | fields)["status"] == 403
        assert other.refused("POST", "/apply", {"connections": [public | fields]})["status"] == 403
    other.post("/connections", public | {"secret": SECRET})
    assert other.refused("PATCH", "/connections/shop", local[0] | {"secret": None})["status"] == 403

    sqlite_hub.owner.delete("/workspaces/acme")
    assert stored(sqlite_hub) == []


def test_an_operator_keeps_their_own_credential_and_only_an_owner_anothers(hub, service):
    service.connect(hub.owner, secret=f" Bearer {SECRET}\n")
    ann, bob = hub.add_operator("ann", "viewer"), hub.add_operator("bob", "reviewer")
    path, lease = "/connections/shop/credentials/ann", hub.take_job()
    for stranger in (bob, hub.agent, lease):
        assert [stranger.refused(verb, path, {"secret": OWN})["status"] for verb in ("PUT", "DELETE")] == [403, 403]

    assert ann.call("PUT", path, {"secret": OWN})["credentials"] == ["ann"]
    hub.sweep()
    seen = [api.get(each) for api in (hub.owner, ann, hub.agent) for each in ("/connections", "/events")]
    assert not [secret for secret in (SECRET, OWN) if secret in str(seen)]
    assert set(lease.get("/connections/shop")) == {"name", "preset", "url", "git_url", "warnings"}
    assert hub.add_agent("other").refused("GET", "/connections/shop")["status"] == 404
    lease.get("/via/shop/")
    assert service.last.headers["authorization"] == f"Bearer {SECRET}"
    exposed = hub.run(hub.store.read(rotate._exposed))
    assert [each.owner for each in exposed] == ["connection shop", "connection shop for ann"]

    ann.delete(path)
    assert hub.owner.call("PUT", path, {"secret": OWN})["credentials"] == ["ann"]
    hub.owner.delete("/connections/shop")
    assert stored(hub) == []


def test_another_host_gets_no_credential_that_was_given_for_this_one(hub, service):
    service.connect(hub.owner)
    hub.owner.call("PUT", "/connections/shop/credentials/owner", {"secret": OWN})
    assert hub.owner.patch("/connections/shop", {"url": f"{service.url}/v2"})["credentials"] == ["owner"]
    hub.owner.post("/tasks", {"agent": "triage"})
    lease = hub.agent.claim()

    with Service() as other:
        moved = {"url": other.url}
        assert hub.owner.refused("PATCH", "/connections/shop", moved)["detail"].startswith("secret")
        assert hub.owner.refused("POST", "/apply", {"connections": [LOCAL | moved]})["status"] == 422
        assert hub.owner.refused("PATCH", "/connections/shop", {"agents": [], "revision": 1})["status"] == 409
        changed = hub.owner.patch("/connections/shop", moved | {"secret": "the-new-hosts-key"})
        lease.get("/via/shop/")

        assert other.last.headers["authorization"] == "Bearer the-new-hosts-key"
    assert (changed["credentials"], changed["agents"]) == ([], ["triage"])
    assert "credentials were dropped: owner" in changed["warnings"][0]


def test_nobody_is_asked_to_approve_a_call_whose_connection_has_moved_or_gone(hub, service):
    service.connect(hub.owner), service.connect(hub.owner, "other")
    lease = hub.take_job()
    moved, gone = (lease.request("POST", f"/via/{name}/orders", {}).json()["id"] for name in ("shop", "other"))

    hub.owner.patch("/connections/shop", {"url": f"{service.url}/v2"})
    assert hub.owner.get(f"/calls/{gone}")["state"] == "held"
    hub.owner.delete("/connections/other")

    shown = [hub.owner.get(f"/calls/{each}") for each in (moved, gone)]
    assert [(each["state"], each["reason"]) for each in shown] == [
        ("failed", "connection_changed"),
        ("failed", "connection_deleted"),
    ]


def test_an_heir_gets_an_agents_connections_and_a_namesake_does_not(hub):
    hub.owner.post("/connections", LOCAL)
    hub.add_agent("heir")
    assert hub.owner.get("/agents/triage/dependents")["connections"] == ["shop"]

    assert hub.owner.post("/agents/triage/hand-over", {"to": "heir"})["connections"] == ["shop"]
    hub.owner.delete("/agents/triage")
    hub.agent = hub.add_agent("triage")

    assert hub.owner.get("/connections/shop")["agents"] == ["heir"]
    assert hub.take_job().claim["connections"] == []


@pytest.mark.parametrize(
    ("secret", "leaked", "harmless"),
    [
        ("support-team@shop.test:c0rrect-h0rse-battery", "c0rrect-h0rse-battery", "support-team@shop.test"),
        ("9f8e7d6c5b4a39281706f5e4:X", "9f8e7d6c5b4a39281706f5e4", "X"),
    ],
)
def test_the_gate_knows_the_secret_half_of_a_login(sqlite_hub, secret, leaked, harmless):
    sqlite_hub.owner.post("/connections", LOCAL | {"auth": "basic"})
    sqlite_hub.owner.call("PUT", "/connections/shop/credentials/owner", {"secret": secret})
    lease = sqlite_hub.take()

    assert lease.reply(f"Write to {harmless}.", interim=True)["state"] == "queued"
    assert lease.cannot_reply(f"It is {leaked}.")["rule"] == "vault_secret"
