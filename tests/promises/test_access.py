"""Every route, tried with every kind of token, in and across workspaces.

A route is one line of `ROUTES`. A `{thing}` in its path or body comes from `scene.py`, which says who may see it.
Where several refusals apply, the design does not rank them, and any of them will do.
"""

import json
import re
from dataclasses import dataclass

import sqlalchemy as sa
from fastapi.routing import iter_route_contexts

from letterlock.api.app import create_app
from letterlock.api.routing import complete
from letterlock_hub.identity.tokens import fingerprint, mint
from letterlock_hub.store import Statement, param
from letterlock_ops.schema import metadata
from tests.promises.scene import OPERATORS, OWNER, REVIEWERS, ROLES, Scene

AGENT, TASK = frozenset({"agent"}), frozenset({"task"})
ANYONE = OPERATORS | AGENT | TASK
WRITERS = REVIEWERS | AGENT
HOST = frozenset({"host"})  # An owner of the default workspace.
FILES = ("attachment", "upload", "quarantined_attachment")
THING = re.compile(r"\{(\w+)\}")
EMAIL = {"name": "new", "kind": "email", "agent": "helper", "settings": {"address": "new@new.test"}}


@dataclass
class Route:
    line: str
    roles: frozenset
    body: dict | None = None
    shows: str | None = None
    """A thing that the answer holds, for all who may see it."""
    file: bool = False
    changes: bool = True
    ends_in: str | None = None
    """The code that even an allowed caller gets, since the scene lacks what the route works on."""
    incomplete_for: frozenset = frozenset()
    """Roles that may use the route, but not with this body."""


ROUTES = [
    Route("GET /me", ANYONE),
    Route("POST /workspaces", HOST, {"name": "new"}),
    Route("GET /workspaces", OWNER),
    Route("POST /workspaces/acme/rotate", HOST),
    Route("PATCH /workspaces/acme", OWNER | HOST, {"timezone": "Asia/Tokyo"}),
    Route("DELETE /workspaces/acme", HOST),
    Route("POST /operators", OWNER, {"name": "new", "role": "owner"}),
    Route("GET /operators", OWNER, shows="operator"),
    Route("POST /operators/{operator}/rotate", OWNER),
    Route("DELETE /operators/{operator}", OWNER),
    # Each operator may also call these for themselves: see tests/notifications.
    Route("POST /operators/{operator}/link", OWNER),
    Route("POST /operators/{operator}/links", OWNER, {"address": "ann@staff.test", "channel": "{channel}"}),
    Route("GET /operators/{operator}/links", OWNER),
    Route("PATCH /operators/{operator}/links/{channel}", OWNER, {"kinds": []}, ends_in="not_found"),
    Route("DELETE /operators/{operator}/links/{channel}", OWNER, ends_in="not_found"),
    Route("DELETE /operators/{operator}/link", OWNER, changes=False),
    Route("POST /agents", OWNER, {"name": "new"}),
    Route("GET /agents", OWNER, shows="agent"),
    Route("PATCH /agents/{agent}", OWNER, {"outreach_per_day": 5}),
    Route("POST /agents/{agent}/rotate", OWNER),
    Route("GET /agents/{agent}/dependents", OWNER),
    Route("POST /agents/{agent}/hand-over", OWNER, {"to": "helper"}, changes=False),
    Route("DELETE /agents/{agent}", OWNER),
    Route("POST /channels", OWNER, EMAIL | {"secrets": {"password": "acme-password"}}),
    Route("GET /channels", OWNER, shows="channel"),
    Route("GET /channels/{channel}", OWNER, shows="channel"),
    Route("PATCH /channels/{channel}", OWNER, {"settle": 5}),
    Route("POST /channels/{channel}/authorize", OWNER, {"port": 8080}, ends_in="consent_failed"),
    Route("POST /channels/{channel}/consent", OWNER, {"redirected_to": "/?code=1"}, ends_in="consent_failed"),
    Route("POST /channels/{channel}/test", OWNER, changes=False),
    Route("POST /channels/{channel}/round-trips", OWNER, {"to": "ada@customer.test"}),
    Route("GET /channels/{channel}/round-trips/act_0", OWNER, ends_in="not_found"),
    Route("POST /channels/{channel}/round-trips/act_0/end", OWNER, ends_in="not_found"),
    Route("GET /channels/{channel}/dependents", OWNER),
    Route("DELETE /channels/{channel}", OWNER),
    Route("POST /connections", OWNER, {"name": "new", "url": "https://api.new.test", "secret": "acme-password"}),
    Route("GET /connections", ANYONE, shows="connection"),
    Route("GET /connections/{connection}", ANYONE, shows="connection"),
    Route("PATCH /connections/{connection}", OWNER, {"for_anyone": True}),
    Route("DELETE /connections/{connection}", OWNER),
    # Each operator may also call these for themselves: see tests/connections.
    Route("PUT /connections/{connection}/credentials/{operator}", OWNER, {"secret": "acme-password"}),
    Route("DELETE /connections/{connection}/credentials/{operator}", OWNER),
    Route("POST /connections/{connection}/authorize", OWNER, {"port": 8080}),
    Route("POST /connections/{connection}/consent", OWNER, {"redirected_to": "/?code=1"}, ends_in="consent_failed"),
    Route("POST /apply", OWNER, {"channels": [EMAIL]}),
    Route("POST /tasks/claim", AGENT),
    Route("DELETE /tasks/polls/mine", AGENT, changes=False),
    Route("POST /tasks", REVIEWERS | AGENT | TASK, {"agent": "helper"}),
    Route("POST /tasks", REVIEWERS | AGENT, {"agent": "billing"}),
    Route("POST /tasks/batch", REVIEWERS | AGENT | TASK, {"tasks": [{"agent": "helper", "parent": "{task}"}]}),
    Route("POST /tasks/each", REVIEWERS | AGENT | TASK, {"items": [{"task": {"agent": "helper"}}]}),
    Route("POST /tasks/claim-batch", AGENT),
    Route("POST /tasks/complete-batch", AGENT, {"items": [{"token": "llt_0"}]}, changes=False),
    Route("GET /tasks/{task}?wait=0.001", ANYONE, shows="task"),
    Route("GET /tasks", ANYONE, shows="task"),
    Route("GET /tasks?conversation={conversation}", ANYONE, shows="task"),
    Route("GET /tasks/{task}", ANYONE, shows="task"),
    Route("GET /tasks/{task}/notes", ANYONE, shows="note"),
    Route("POST /tasks/{task}/notes", TASK | REVIEWERS, {"text": "Checked."}),
    Route("POST /tasks/{task}/heartbeat", TASK),
    Route("GET /tasks/{task}/newer", TASK),
    Route("POST /tasks/{task}/complete", TASK),
    Route("POST /tasks/{task}/release", TASK),
    Route("POST /tasks/{task}/fail", TASK, {"error": "It broke."}),
    Route("POST /tasks/{task}/escalate", TASK, {"reason": "A refund."}),
    Route("POST /tasks/chain", REVIEWERS | AGENT | TASK, {"tasks": [{"agent": "helper", "depends_on": ["{task}"]}]}),
    Route("POST /tasks", REVIEWERS | AGENT | TASK, {"agent": "helper", "parent": "{task}"}),
    Route("GET /tasks/{task}/claim", TASK, shows="note"),
    Route("POST /tasks/{task}/steps/new/begin", TASK),
    Route("PUT /tasks/{task}/steps/new", TASK),
    Route("GET /tasks/{task}/steps", ANYONE, shows="step"),
    Route("POST /tasks/{task}/wait", TASK),
    Route("POST /tasks/{task}/expect", TASK, {"from": "codes@service.test"}, ends_in="forbidden"),
    Route("POST /tasks/{task}/ask", TASK, {"contact": "nobody", "text": "Hello?"}, ends_in="invalid_request"),
    Route("POST /tasks/{task}/signals/go", REVIEWERS | AGENT),
    Route("POST /tasks/{task}/checks/tests", REVIEWERS | AGENT, {"passed": True}),
    Route("GET /tasks/{task}/checks", ANYONE, shows="check"),
    Route("PUT /tasks/{job}/dependencies/{sibling_task}", REVIEWERS | AGENT),
    Route("DELETE /tasks/{job}/dependencies/{task}", REVIEWERS | AGENT),
    Route("POST /tasks/{task}/manifests", AGENT, {"lease": "{lease}"}),
    Route("POST /manifests/{manifest}/finish", AGENT, {"outcome": "failed"}),
    Route("GET /tasks/{task}/manifests", OPERATORS, shows="manifest"),
    Route("GET /manifests/{manifest}", OPERATORS, shows="manifest"),
    Route("POST /tasks/{failed_task}/retry", REVIEWERS | AGENT),
    Route("POST /tasks/{task}/cancel", REVIEWERS | AGENT),
    Route("POST /tasks/{task}/assign", REVIEWERS | AGENT, {"agent": "billing"}),
    Route("POST /tasks/{escalated_task}/retry", REVIEWERS),
    Route("POST /tasks/{escalated_task}/cancel", REVIEWERS),
    Route("POST /tasks/{escalated_task}/assign", REVIEWERS, {"agent": "billing"}),
    # Nobody in the scene is proven: see tests/conversation/test_memory.py.
    Route("GET /memory", TASK, ends_in="no_memory"),
    Route("GET /memory/name", TASK, ends_in="no_memory"),
    Route("PUT /memory/name", TASK, {"value": "Ada"}, ends_in="no_memory"),
    Route("DELETE /memory/name", TASK, ends_in="no_memory"),
    Route("GET /facts", OPERATORS, shows="fact"),
    Route("PATCH /facts/{fact}", REVIEWERS, {"value": "Ada"}),
    Route("DELETE /facts/{fact}", REVIEWERS),
    Route("POST /people", OWNER, {"addresses": ["ada@customer.test", "ada@work.test"]}),
    Route("GET /people", OPERATORS, shows="person"),
    Route("GET /people/{person}", OPERATORS, shows="person"),
    Route("DELETE /people/{person}", OWNER),
    Route("DELETE /people/{person}/addresses/{linked_address}", OWNER),
    Route("POST /schedules", WRITERS | TASK, {"agent": "helper", "delay": 60}),
    Route("GET /schedules", ANYONE, shows="schedule"),
    Route("GET /schedules/{schedule}", ANYONE, shows="schedule"),
    Route("PATCH /schedules/{schedule}", WRITERS | TASK, {"title": "Other words"}),
    Route("POST /schedules/{schedule}/pause", WRITERS | TASK),
    Route("POST /schedules/{paused_schedule}/resume", WRITERS | TASK),
    Route("POST /schedules/{schedule}/run", WRITERS | TASK),
    Route("DELETE /schedules/{schedule}", WRITERS | TASK),
    Route("GET /why/{schedule}", OPERATORS, shows="schedule"),
    Route("POST /outbox", TASK, {"text": "Also.", "follow_up": True}, incomplete_for=WRITERS),
    Route("POST /outbox", TASK, {"attachments": ["{upload}"], "follow_up": True}, incomplete_for=WRITERS),
    Route(
        "POST /outbox", TASK, {"attachments": ["{quarantined_attachment}"], "follow_up": True}, incomplete_for=WRITERS
    ),
    Route("POST /outbox", WRITERS, {"text": "Hello.", "conversation": "{conversation}"}),
    Route("POST /outbox", WRITERS, {"conversation": "{conversation}", "attachments": ["{quarantined_attachment}"]}),
    Route("POST /outbox", WRITERS, {"text": "Hello.", "channel": "front", "to": ["new@customer.test"]}),
    Route("POST /outbox/{held_action}/approve", REVIEWERS, {"digest": "{digest}"}),
    Route("POST /outbox/{held_action}/reject", REVIEWERS),
    Route("POST /outbox/{held_action}/cancel", WRITERS | TASK),
    Route("POST /outbox/{held_action}/retract", WRITERS | TASK, ends_in="cannot_amend"),
    Route("POST /outbox/{held_action}/edit", WRITERS | TASK, {"text": "Other words."}),
    Route("GET /outbox", ANYONE, shows="unknown_action"),
    Route("GET /outbox?task={task}", ANYONE, shows="unknown_action"),
    Route("GET /outbox/{unknown_action}", ANYONE, shows="unknown_action"),
    Route("POST /outbox/{unknown_action}/resolve", REVIEWERS, {"outcome": "resend"}),
    Route("GET /calls", ANYONE, shows="held_call"),
    Route("GET /calls/{held_call}", ANYONE, shows="held_call"),
    Route("POST /calls/{held_call}/approve", REVIEWERS, {"digest": "{call_digest}"}),
    Route("POST /calls/{held_call}/reject", REVIEWERS),
    Route("POST /calls/{held_call}/cancel", WRITERS | TASK),
    Route("POST /calls/{unknown_call}/resolve", REVIEWERS, {"outcome": "resend"}),
    Route("GET /why/{held_call}", OPERATORS, shows="held_call"),
    Route("POST /attachments", REVIEWERS | AGENT | TASK, file=True),
    Route("GET /attachments/{attachment}", ANYONE),
    Route("GET /attachments/{upload}", ANYONE),
    *(Route(f"GET /attachments/{{{file}}}/text", ANYONE) for file in FILES),
    *(Route(f"GET /attachments/{{{file}}}/image?page=1", ANYONE, ends_in="unreadable_file") for file in FILES),
    Route("GET /attachments/{quarantined_attachment}", ANYONE),
    Route("GET /conversations", ANYONE, shows="conversation"),
    Route("GET /conversations/{conversation}", ANYONE, shows="conversation"),
    Route("PATCH /conversations/{conversation}", REVIEWERS, {"paused": True}),
    Route("GET /conversations/{conversation}/messages", ANYONE, shows="message"),
    Route("GET /messages", ANYONE, shows="message"),
    Route("GET /messages?status=quarantined&q=words", ANYONE, shows="quarantined_message"),
    Route("GET /messages/{message}", ANYONE, shows="message"),
    Route("GET /messages/{quarantined_message}", ANYONE, shows="quarantined_message"),
    Route("GET /messages/{ignored_message}", ANYONE, shows="ignored_message"),
    Route("GET /messages/{message}/raw", OPERATORS),
    Route("POST /messages/{quarantined_message}/admit", REVIEWERS),
    Route("POST /messages/{quarantined_message}/assign", REVIEWERS, {"ask": "act_0"}, ends_in="not_found"),
    Route("POST /conversations/{conversation}/shares", REVIEWERS),
    Route("GET /conversations/{conversation}/shares", OPERATORS, shows="share"),
    Route("DELETE /shares/{share}", REVIEWERS),
    Route("POST /me/sign-in-link", OPERATORS),
    Route("GET /outcomes", OPERATORS),
    Route("GET /messages?q=words", ANYONE, shows="message"),
    Route("GET /conversations?q=words", ANYONE, shows="conversation"),
    Route("GET /restore-hold", OPERATORS),
    Route("POST /restore-hold/lift", OWNER, changes=False),
    Route("GET /attention", OPERATORS, shows="attention"),
    Route("POST /attention/dismiss", REVIEWERS, {"kind": "sender_quarantined"}),
    Route("POST /attention/{attention}/dismiss", REVIEWERS),
    Route("GET /conversations/{conversation}/timeline", OPERATORS, shows="note"),
    Route("GET /why/{message}", OPERATORS, shows="unknown_action"),
    Route("GET /why/{task}", OPERATORS, shows="unknown_action"),
    Route("GET /why/{held_action}", OPERATORS, shows="held_action"),
    Route("GET /events?limit=1000", OPERATORS | AGENT, shows="task"),
    Route("GET /events/stream?after=evt_0&wait=0", OPERATORS | AGENT, shows="task"),
    Route("POST /webhooks", OWNER, {"url": "https://hooks.new.test/"}),
    Route("GET /webhooks", OWNER, shows="webhook"),
    Route("GET /webhooks/{webhook}", OWNER, shows="webhook"),
    Route("PATCH /webhooks/{webhook}", OWNER, {"url": "https://hooks.new.test/"}),
    Route("POST /webhooks/{webhook}/rotate", OWNER),
    Route("POST /webhooks/{webhook}/replay", OWNER),
    Route("GET /webhooks/{webhook}/deliveries", OWNER),
    Route("DELETE /webhooks/{webhook}", OWNER),
    Route("GET /plugins", HOST),
    Route("POST /plugins/reload", HOST),
    Route("GET /retention", OWNER),
    Route("PUT /retention", OWNER, {"max_age": 86_400}),
    Route("POST /erasures", OWNER, {"correspondent": "ada@customer.test"}),
    Route("POST /erasures", OWNER, {"conversation": "{conversation}"}),
    Route("POST /erasures", OWNER, {"job": "{job}", "dry_run": True}, changes=False),
    Route("GET /copies", HOST),
    Route("POST /copies/remove", HOST),
    Route("GET /erasures", OWNER, shows="erasure"),
    Route("GET /erasures/{erasure}", OWNER, shows="erasure"),
    Route("POST /exports", OWNER, {"format": "jsonl"}),
    Route("POST /exports", OWNER, {"format": "mbox", "correspondent": "ada@customer.test"}),
    Route("POST /exports", OWNER, {"format": "jsonl", "conversation": "{conversation}"}, shows="note"),
]
# Outside /v1, and open to anyone.
PUBLIC = ["/healthz", "/readyz", "/metrics", "/openapi.json", "/docs", "/docs/oauth2-redirect"]
HOOK = "/v1/hooks/{channel}"
"""No token opens it; each connector's tests try its signature."""
MOUNTS = ["/static-offline-docs", "/v1/via/{target:path}"]
"""They take any method. tests/connections tries each kind of token on the second."""


def test_every_route_has_a_line():
    served = [(route.path, route.methods) for route in iter_route_contexts(complete(create_app(None)).routes)]
    assert [path for path, methods in served if not methods] == MOUNTS
    unknown = {(method, path) for path, methods in served for method in methods or () if method != "HEAD"}
    tried = [("GET", path) for path in PUBLIC] + [("POST", HOOK), ("POST", "/mcp")]  # See tests/letterlock/mcp.
    tried += [(method, f"/v1{path}") for method, path, *_ in (re.split("[ ?]", route.line) for route in ROUTES)]

    for method, path in tried:
        # As in the router, the first that matches takes the request.
        matching = (each for each, methods in served if method in (methods or ()) and _matches(each, path))
        unknown.discard((method, next(matching)))

    assert unknown == set()


def test_each_token_can_do_and_see_only_what_the_design_gives_it(hub):
    trial = Trial(hub)

    faults = [f"{route.line}: {fault}" for route in ROUTES for fault in trial.faults_of(route)]
    faults += [f"{path}: {fault}" for path in PUBLIC for fault in trial.faults_of_public(path)]

    assert not faults, "\n".join(faults)


def _matches(template, path):
    return re.fullmatch(THING.sub("[^/]+", template), path)


@dataclass
class Caller:
    kind: str
    token: str | None
    scene: Scene | None = None

    def __str__(self):
        return f"{self.kind} of {self.scene.name}" if self.scene else self.kind


class Trial:
    """The routes aim at `acme`. The outsiders are of `default`, whose owner has the most power of any."""

    def __init__(self, hub):
        self.hub = hub
        self.target, self.host = Scene(hub, "acme", hub.add_workspace("acme")), Scene(hub, "default", hub.owner)
        self.scenes = (self.target, self.host)
        strangers = {"no token": None, "garbage": "garbage", "made-up task token": mint("task")}
        strangers |= {kind: api.token for kind, api in self.target.revoked.items()}
        self.callers = [Caller(kind, token) for kind, token in strangers.items()]
        self.callers += [Caller(kind, scene.tokens[kind].token, scene) for scene in self.scenes for kind in ROLES]
        secrets = [secret for scene in self.scenes for secret in scene.secrets]
        self.secrets = [*secrets, *map(fingerprint, secrets)]
        hub.after(1)  # So that a heartbeat has something to renew.
        self.database = Snapshot(hub.store)
        self.ids = {scene.name: self.database.ids_of(scene.name) for scene in self.scenes}

    def faults_of(self, route):
        refusals = [(caller, self._refusals(route, caller)) for caller in self.callers]
        for caller, codes in refusals:
            if codes:
                response = self._call(route, caller)
                if not response.is_error or (response.status_code, response.json()["code"]) not in codes:
                    yield f"{caller} got {response.status_code} {response.text[:150]}, not {codes}"
                yield from self._leaks(caller, response)
        if self.database.restore():
            yield "a refused call changed something"
        for caller, codes in refusals:
            if not codes:
                yield from self._faults_when_allowed(route, caller)
        if route.line.startswith("GET /attachments/"):  # A reading is cached.
            self.database.restore()

    def faults_of_public(self, path):
        response = self.hub.http.get(path)
        if response.status_code != 200:
            yield f"got {response.status_code}"
        yield from self._leaks(self.callers[0], response)

    def _faults_when_allowed(self, route, caller):
        response = self._call(route, caller)
        if route.ends_in:
            if response.json().get("code") != route.ends_in:
                yield f"{caller} got {response.text[:150]}, not {route.ends_in}"
        elif not response.is_success:
            yield f"{caller} was refused: {response.text[:150]}"
        elif route.changes and not route.line.startswith("GET") and not self.database.restore():
            yield f"{caller} got {response.status_code}, but nothing changed"
        if route.shows and self._sees(caller, route.shows) and self.target.things[route.shows] not in response.text:
            yield f"{caller} was not shown the {route.shows}"
        yield from self._leaks(caller, response)

    def _refusals(self, route, caller):
        if caller.scene is None:
            return {(401, "unauthenticated")}
        roles = {ROLES[caller.kind]} | (HOST if (caller.kind, caller.scene) == ("owner", self.host) else set())
        named = THING.findall(route.line.partition("?")[0] + json.dumps(route.body))
        applies = {
            (403, "forbidden"): not roles & (route.roles | route.incomplete_for),
            (422, "invalid_request"): bool(roles & route.incomplete_for),
            (404, "not_found"): not all(self._sees(caller, thing) for thing in named),
            (409, "lease_lost"): caller.kind == "dead task" and route.line != "GET /me",
        }
        return {refusal for refusal, holds in applies.items() if holds}

    def _sees(self, caller, thing):
        kind = "task" if caller.kind == "dead task" else caller.kind  # So that only `lease_lost` will do for it.
        return caller.scene is self.target and kind in self.target.audience[self.target.things[thing]]

    def _call(self, route, caller):
        def filled(text):
            return THING.sub(lambda match: self.target.things[match[1]], text)

        method, path = filled(route.line).split()
        headers = {"Idempotency-Key": "a-key"} | ({"Authorization": f"Bearer {caller.token}"} if caller.token else {})
        body = route.body and json.loads(filled(json.dumps(route.body)))
        files = {"file": ("label.txt", b"A label.")} if route.file else None
        return self.hub.http.request(method, f"/v1{path}", json=body, files=files, headers=headers)

    def _leaks(self, caller, response):
        hidden = list(self.secrets)
        for scene in self.scenes:
            if scene is caller.scene:
                kind = caller.kind
                hidden += [mark for mark, audience in scene.audience.items() if kind not in audience]
                if kind == "dead task":  # It may learn whose token it was, to repeat the call that ended it.
                    hidden.remove(scene.things["task"])
            else:
                hidden += [*scene.audience, *self.ids[scene.name]]
        answer = f"{response.headers.multi_items()} {response.text}"
        if shown := [mark for mark in hidden if mark in answer]:
            yield f"{caller} was shown {shown}"


class Snapshot:
    """Every row of the database, the ledger's included. Putting them back is quicker than making a new scene."""

    def __init__(self, store):
        self._store = store
        self._selects = {table: Statement(sa.select(table).order_by(*table.primary_key)) for table in _tables()}
        self._rows = store.submit_read(self._dump).result()

    def ids_of(self, workspace):
        rows = [dict(zip(table.c.keys(), row, strict=True)) for table, rows in self._rows.items() for row in rows]
        (workspace_id,) = (row["id"] for row in rows if "deleted_at" in row and row.get("name") == workspace)
        return [row["id"] for row in rows if "id" in row and row.get("workspace_id") == workspace_id]

    def restore(self):
        """Return whether anything had changed."""
        return self._store.submit_write(self._restore).result()

    def _dump(self, tx):
        return {table: tx.tuples(select) for table, select in self._selects.items()}

    def _restore(self, tx):
        now = self._dump(tx)
        if now == self._rows:
            return False
        for table in reversed(_tables()):
            tx.run(Statement(table.delete()))
        for table, rows in self._rows.items():
            names = table.c.keys()
            insert = Statement(table.insert().values({name: param(name) for name in names}).inline())
            tx.run_many(insert, [dict(zip(names, row, strict=True)) for row in rows])
        return True


def _tables():
    return metadata.sorted_tables
