"""A rule judges whatever a service could take the path for."""

import pytest

from letterlock_hub.connections import rules
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import BadRequest


def connection(*lines, preset=None):
    listed = [dict(zip(("method", "path", "then"), line.split(), strict=True)) for line in lines]
    return Connection(
        "con", "ws", "shop", preset, "https://shop.test", "bearer", [], listed, {}, {}, [], None, False, 0
    )


def test_a_path_that_could_climb_is_refused():
    for path in (
        *("/..", "/a/../b", "/./a", "/%2e%2E/a", "/.%2e/a", "/%252e%252e/a", "/a%2f..%2fb", "/..;x/a", "/..%20/a"),
        *("/a\\b", "/..%5ca", "/a%00", "/a%0d%0a", "/%c0%ae%c0%ae/a", "/%EF%BC%8E%EF%BC%8E/a", "/%252525252e/a"),
    ):
        with pytest.raises(BadRequest):
            rules.check(path)
    for path in (
        "/",
        "/.well-known/a",
        "/compare/main...next",
        "/group%2Fshop",
        "/caf%C3%A9",
        "/100%25added",
        "/a;b=1",
    ):
        rules.check(path)


def test_no_spelling_slips_past_a_rule_that_denies():
    shop = connection("GET /admin/keys deny", "* /billing/* deny", "* * allow")
    for path in (
        *("/admin/keys", "/admin/keys/", "/ADMIN/Keys", "//admin//keys", "/%61dmin/keys", "/%2561dmin/keys"),
        *("/admin%2Fkeys", "/admin;x/keys;y", "/admin/keys.", "/admin/keys%3Fx", "/Billing/", "/billing/a/b"),
    ):
        assert {rules.decide(shop, method, path) for method in ("GET", "HEAD")} == {"deny"}, path
    assert {rules.decide(shop, "GET", path) for path in ("/admin/keyset", "/billings", "/")} == {"allow"}


def test_no_spelling_borrows_a_rule_that_allows():
    shop = connection("POST /repos/*/issues allow", "POST /projects/group%2Fshop/* allow")
    for path in ("/repos/a/b/issues", "/repos/a%2Fb/issues", "/projects/group%2fshop/notes"):
        assert rules.decide(shop, "POST", path) == "allow", path
    for path in ("/repos/a/hooks%2Fissues", "/repos/a/hooks%3F/issues", "/repos/a/ISSUES", "/projects/group/shop/x"):
        assert rules.decide(shop, "POST", path) == "hold", path


def test_a_preset_allows_only_its_model_calls_and_fetches():
    for preset, path, outcome in (
        (None, "/chat/completions", "hold"),
        ("openai", "/chat/completions", "allow"),
        ("openai", "/files", "hold"),
        ("anthropic", "/v1/messages", "allow"),
        ("anthropic", "/v1/messages/batches", "hold"),
        ("github", "/acme/shop.git/git-upload-pack", "allow"),
        ("github", "/acme/shop.git/git-receive-pack", "hold"),
        ("github", "/api/v3/repos/acme/shop/statuses/git-upload-pack", "hold"),
        ("git", "/a/b/c.git/git-upload-pack", "allow"),
        ("git", "/a/c.git/git-receive-pack%3F/git-upload-pack", "hold"),
    ):
        assert rules.decide(connection(preset=preset), "POST", path) == outcome, path
    assert rules.decide(connection("POST * hold", preset="openai"), "POST", "/responses") == "hold"
