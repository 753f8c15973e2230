"""Who gets in, for how long, and which forms count."""

import re

import pytest

from letterlock.console.app import PAGES
from letterlock_hub.errors import Forbidden
from letterlock_hub.identity.sign_ins import SECONDS
from letterlock_service import setup
from tests.promises.scene import Scene
from tests.support.console import problem_of

PUBLIC = {"/sign-in", "/shared/{secret}", "/shared/{secret}/files/{id}"}
FOR_OWNERS = (
    "/channels",
    "/new-channel",
    "/agents",
    "/operators",
    "/webhooks",
    "/people",
    "/workspace",
    "/restore-hold/",
    "/new-connection",
)
THINGS = {
    "actions": "held_action",
    "calls": "held_call",
    "messages": "quarantined_message",
    "attention": "attention",
    "webhooks": "webhook",
    "conversations": "conversation",
    "files": "attachment",
    "shares": "share",
    "facts": "fact",
    "people": "person",
    "tasks": "task",
    "schedules": "schedule",
    "channels": "channel",
    "chat": "chat",
    "connections": "connection",
    "agents": "agent",
    "operators": "operator",
}
# One body that every form accepts.
FIELDS = {"text": "Words.", "agent": "billing", "name": "new", "role": "viewer", "outcome": "drop", "key": "1"}
FIELDS |= {"value": "Ada", "own": "ada@customer.test", "address": "ada@work.test"}
FIELDS |= {"expires_in": "60", "outreach_per_day": "1", "tries": "0", "every": "1", "unit": "days"}


def private_routes(scene=None):
    for route in PAGES:
        if route.path not in PUBLIC and route.path not in ("/live", "/sign-out"):
            thing = scene.things.get(THINGS.get(route.path.split("/")[1]), "email") if scene else "x"
            yield (
                "POST" if "POST" in route.methods else "GET",
                re.sub(r"\{\w+\}", thing, route.path.replace("{preset}", "github")),
            )


def events(api):
    return api.items("/events", order="desc", limit=1)


def test_nothing_opens_without_signing_in(sqlite_hub, console_of):
    stranger = console_of(sqlite_hub)
    for method, path in [*private_routes(), ("GET", "/live"), ("POST", "/sign-out")]:
        response = stranger.get(path) if method == "GET" else stranger.submit(path)
        assert response.status_code == (303 if method == "GET" else 401), path
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_every_form_needs_its_token_and_our_own_origin(sqlite_hub, console_of):
    console, other = (console_of(sqlite_hub, sqlite_hub.owner.token) for _ in range(2))
    own, foreign = console.field("/", "csrf"), other.field("/", "csrf")
    for path in ["/sign-in", "/sign-out", *(path for method, path in private_routes() if method == "POST")]:
        for data, headers in [({}, {}), ({"csrf": foreign}, {}), ({"csrf": own}, {"Sec-Fetch-Site": "same-site"})]:
            assert "not from this console" in problem_of(console.post(path, data=data, headers=headers)), path


def test_roles_and_workspaces_hold_on_every_route(hub, console_of):
    scene = Scene(hub, "acme", hub.add_workspace("acme"))
    scene.things["chat"] = "desk"
    scene.owner.post("/channels", {"name": "desk", "kind": "web", "agent": scene.things["agent"]})
    consoles = {role: console_of(hub, scene.tokens[role].token) for role in ("owner", "reviewer", "viewer")}
    outsider, before = console_of(hub, hub.owner.token), events(scene.owner)
    for method, path in private_routes(scene):
        is_for_owners = path.startswith(FOR_OWNERS)
        if method == "POST":
            is_ones_own = path.endswith(("/notifications/code", "/credential"))
            is_for_owners |= path.startswith("/connections") and not is_ones_own
            for role in ["viewer"] * (not is_ones_own) + ["reviewer"] * is_for_owners:
                assert consoles[role].submit(path, **FIELDS).status_code == 403, (role, path)
            if any(thing in path for thing in scene.things.values()):
                assert outsider.submit(path, **FIELDS).status_code == 404, path
            continue
        for role, console in consoles.items():
            response = console.get(path)
            shown = 303 if path.endswith("/place") else 200
            assert response.status_code == (403 if is_for_owners and role != "owner" else shown), (role, path)
            assert not [secret for secret in scene.secrets if secret in response.text], path
        assert "acme" not in outsider.get(path).text.replace(path, ""), path

    assert events(scene.owner) == before
    assert "<form method" not in consoles["viewer"].page("/").partition("<main")[2]


def test_a_use_case_checks_the_role_without_any_entry_point(sqlite_hub):
    hub = sqlite_hub
    viewer = hub.run(hub.services.call_as(hub.add_operator("second", "viewer").token))

    with pytest.raises(Forbidden, match="Only owners may"):
        hub.run(viewer.write(setup.delete_channel, "support"))


def test_only_an_operators_token_signs_in(sqlite_hub, console_of):
    hub, console = sqlite_hub, console_of(sqlite_hub)
    for token in (hub.agent.token, hub.take().token, "", hub.owner.token[:-1], "é"):
        refusal = console.sign_in(token=token)
        assert (refusal.status_code, len(token) > 1 and token in refusal.text) == (401, False)

    cookie = console.sign_in(token=f" {hub.owner.token}\n", next="/board").headers["set-cookie"]

    assert re.search(r"HttpOnly; Max-Age=\d+; Path=/; SameSite=lax$", cookie)
    assert hub.owner.token not in cookie
    assert hub.api(next(iter(console.cookies.values()))).refused("GET", "/me")["code"] == "unauthenticated"


@pytest.mark.parametrize("elsewhere", ["//evil.test", "/\\evil.test", "https://evil.test", "/\t/evil.test"])
def test_a_form_leads_nowhere_else(sqlite_hub, console_of, elsewhere):
    assert console_of(sqlite_hub).sign_in(token=sqlite_hub.owner.token, next=elsewhere).headers["location"] == "/"


@pytest.mark.parametrize("ending", ["rotate", "delete", "expire", "sign out"])
def test_a_cookie_ends(sqlite_hub, console_of, ending):
    hub = sqlite_hub
    console = console_of(hub, hub.add_operator("second", "reviewer").token)
    kept = dict(console.cookies)
    console.page("/")

    {
        "rotate": lambda: hub.owner.post("/operators/second/rotate"),
        "delete": lambda: hub.owner.delete("/operators/second"),
        "expire": lambda: hub.after(SECONDS["cookie"]),
        "sign out": lambda: console.submit("/sign-out"),
    }[ending]()

    console.cookies = kept
    assert console.get("/").headers["location"] == "/sign-in"


def test_a_link_signs_in_once_and_not_by_being_opened(hub, console_of):
    first, late = (hub.owner.post("/me/sign-in-link")["url"] for _ in range(2))
    console = console_of(hub)
    secret = console.field(first, "link")
    assert console.get("/").status_code == 303

    assert [console_of(hub).sign_in(link=secret).status_code for _ in range(2)] == [303, 401]
    hub.after(SECONDS["link"])
    assert console.sign_in(link=console.field(late, "link")).status_code == 401


def test_junk_in_an_address_or_a_form_is_named_and_what_was_typed_is_kept(hub, console):
    conversation = hub.take().conversation
    for path in (
        "/",
        "/conversations",
        f"/conversations/{conversation}",
        "/board",
        "/outcomes",
        "/search",
        "/channels",
    ):
        for name in ("after", "before", "group", "only", "state", "days", "agent", "channel", "direction"):
            statuses = {
                console.get(path, params={name: junk, "q": "a"}).status_code for junk in ("\0", "nan", "9" * 999)
            }
            assert statuses <= {200, 404, 422}, (path, name)
    assert console.get("/tasks/%00").status_code == 404

    path = f"/conversations/{conversation}"
    refusal = console.submit(f"{path}/reply", text=f"Use {hub.agent.token[:9]} <think>so", key="1", seen="old")

    assert (refusal.status_code, "&lt;think&gt;so" in refusal.text) == (409, True)
    assert console.submit(f"{path}/assign", agent="x" * 5_000_000).status_code == 413
