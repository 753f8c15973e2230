"""schemathesis, seeded, against a real hub: no 5xx, and no answer that /openapi.json does not describe.

Generated data cannot make the hub connect anywhere. No worker runs; whatever a call stores is only read back, and is
gone before the next call; every URL is replaced by one of this test's; and the audit hook watches the hub's loop.
"""

import asyncio
import functools
import json
import random
import socket

import pytest
import requests
import schemathesis
import uvloop
from hypothesis import Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from letterlock import serve
from tests.promises.scene import ROLES, Scene
from tests.promises.test_access import Snapshot
from tests.support.hub import RunningHub, hub_settings

pytestmark = pytest.mark.slow

SEED = 1
CASES = {GenerationMode.POSITIVE: 16, GenerationMode.NEGATIVE: 8}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
SHARE_OF_REAL_VALUES = 0.8
SHARE_OF_OPERATIONS_THAT_SUCCEED = 0.9


@pytest.fixture
def hub(database_url, tmp_path, clock, provider, monkeypatch):
    """On asyncio's own loop, since uvloop's sockets pass the audit hook unseen."""
    listen = serve.listen

    def listen_without_delay(*place):
        # uvloop does this for each connection. Without it, every answer waits 40 ms for an acknowledgement.
        sock = listen(*place)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    monkeypatch.setattr(serve, "listen", listen_without_delay)
    monkeypatch.setattr(uvloop, "new_event_loop", asyncio.new_event_loop)
    with RunningHub(hub_settings(tmp_path, database_url)) as running:
        running.reset(clock, provider)
        yield running


@pytest.fixture
def own_url():
    """A port that is this test's, and refuses every connection."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{sock.getsockname()[1]}/"


@pytest.mark.timeout(600)
def test_no_call_gets_a_server_error_or_an_answer_outside_the_schema(hub, own_url):
    operations = generated(hub.http.get("/openapi.json").text)
    with requests.Session() as http:
        trial = Trial(hub, http, own_url, operations)
        for operation, cases in operations.values():
            for number, case in enumerate(cases):
                trial.attempt(operation, case, number)
        # Hypothesis draws on the constants of whatever is imported, so the cases differ with the tests that ran before.
        for label in 3 * sorted(set(trial.needed) - trial.successes):
            operation, cases = operations[label]
            for case in cases[: CASES[GenerationMode.POSITIVE]]:
                trial.attempt(operation, case, len(cases))

    assert not trial.faults, "\n\n".join(trial.faults.values())
    # Or the calls are being turned away at the door, and prove little.
    never = sorted(set(operations) - trial.successes)
    assert len(trial.successes) >= SHARE_OF_OPERATIONS_THAT_SUCCEED * len(operations), "\n".join(never)
    assert sorted(set(trial.needed) - trial.successes) == []


@functools.cache
def generated(document):
    """Each operation with its cases, which both databases share: making one costs more than running it."""
    schema = schemathesis.openapi.from_dict(json.loads(document))
    operations = [result.ok() for result in schema.get_all_operations()]
    return {each.label: (each, [case for mode in CASES for case in _cases(each, mode)]) for each in operations}


def _cases(operation, mode):
    found = []

    @seed(SEED)
    @settings(max_examples=CASES[mode], phases=[Phase.generate])
    @given(operation.as_strategy(generation_mode=mode))
    def collect(case):
        found.append(case)

    # Where there is nothing but a path, there is no rule to break.
    if mode is GenerationMode.POSITIVE or operation.body or operation.query:
        collect()
    return found


class Trial:
    def __init__(self, hub, http, own_url, operations):
        self.hub, self.http, self.own_url, self.operations = hub, http, own_url, operations
        self.faults, self.successes = {}, set()
        self.scene = Scene(hub, "default", hub.owner)
        hub.add_workspace("spare")
        self.things = self.scene.things | {"workspace": "spare"}
        linked = {"address": "leaver@staff.test", "channel": self.things["channel"]}
        hub.owner.post(f"/operators/{self.things['operator']}/links", linked)
        contacts = {"contacts": {"warehouse": {"channel": self.things["channel"], "to": "wh@shop.test"}}}
        for agent in hub.owner.items("/agents"):
            hub.owner.patch(f"/agents/{agent['name']}", contacts)
        self.database = Snapshot(hub.store)
        self.chance = random.Random(SEED)
        self.real = {
            **{field: self._things(field) for field in ("conversation", "task", "digest", "channel", "lease")},
            "after": list(self.things.values()),
            "call": [self.things["held_call"]],
            "agent": ["helper", "billing"],
            "name": ["new", "front"],
            "kind": ["email"],
            "settings": [{"address": "new@new.test"}],
            "secrets": [{}, {"password": "a-long-password"}],
            "to": [["new@customer.test"]],
            "attachments": [[], self._things("attachment")[:1]],
        }
        no_secrets = dict.fromkeys(("secret", "oauth", "client_secret"))
        self.needed = {
            "POST /v1/outbox": {
                **dict.fromkeys(("channel", "subject", "agent", "send_at")),
                "to": [],
                **dict.fromkeys(("interim", "follow_up", "reply_all"), False),
                "conversation": self.things["conversation"],
                "attachments": self._things("attachment")[:1],
            },
            **{
                f"POST /v1/outbox/{{id}}/{verb}": {"digest": self.things["digest"]}
                for verb in ("approve", "reject", "edit")
            },
            **{
                f"POST /v1/calls/{{id}}/{verb}": {"digest": self.things["call_digest"]}
                for verb in ("approve", "reject")
            },
            "POST /v1/erasures": {
                **dict.fromkeys(("conversation", "job", "older_than")),
                "correspondent": ["ada@customer.test"],
            },
            "POST /v1/operators/{name}/links": linked,
            "POST /v1/tasks/{id}/ask": {"contact": "warehouse", "attachments": []},
            **dict.fromkeys(("POST /v1/agents", "PATCH /v1/agents/{name}"), contacts),
            "POST /v1/agents/{name}/hand-over": {"to": "helper", "channel": None},
            "POST /v1/channels/{name}/round-trips": {"to": "ada@customer.test", "agent": None},
            "PATCH /v1/workspaces/{name}": {"timezone": "Asia/Tokyo"},
            "POST /v1/attention/dismiss": {"kind": "sender_quarantined", "through": None},
            "POST /v1/tasks/batch": {"tasks": [{"agent": "helper"}] * 2},
            **{
                route: {**dict.fromkeys(("at", "delay", "cron", "tz", "agent")), "every": 7200, **more}
                for route, more in {
                    "POST /v1/schedules": {"name": None, "conversation": self.things["conversation"]},
                    "PATCH /v1/schedules/{id}": {},
                }.items()
            },
            "POST /v1/connections": {"url": own_url, "auth": "bearer", "agents": ["helper"], **no_secrets},
            "PATCH /v1/connections/{name}": {**dict.fromkeys(("url", "auth", "agents", "revision")), **no_secrets},
            "PUT /v1/connections/{name}/credentials/{operator}": {"secret": "a-long-password"},
            "POST /v1/people": {"addresses": ["ada@customer.test", "ada@work.test"]},
            "POST /v1/webhooks": {"allow_networks": ["127.0.0.1"]},
            "POST /v1/channels": {"name": "new", "agent": "helper", "settings": self.real["settings"][0]},
        }
        """Fields that must go together in ways that the schema cannot say."""

    def attempt(self, operation, case, number):
        """As a token that may call it. The first few cases also go as each other kind in turn."""
        allowed = operation.definition.raw.get("x-roles") or list(ROLES.values())
        for kind in (self.chance.choice(allowed), *[*ROLES, None][number : number + 1]):
            body = self._mended(case.body)
            if isinstance(body, dict) and operation.label in self.needed:
                body |= self._often([self.needed[operation.label]], {})
            parts = {"query": self._mended(case.query), "body": body, "media_type": case.media_type}
            keyed = {"Idempotency-Key": "a-key"} | dict(case.headers or {})
            path = self._path(operation, case)
            status = self._call(operation.Case(path_parameters=path, headers=keyed, **parts), kind)
            if status < 300:
                self.successes.add(operation.label)
            if operation.method != "get" and status not in (400, 401, 403, 404, 422):
                self._read_back(operation)
                self.database.restore()

    def _call(self, case, kind):
        case.headers.pop("Authorization", None)
        bearer = {"Authorization": f"Bearer {self.scene.tokens[kind].token}"} if kind else {}
        if case.path.endswith("/stream"):
            case.query["wait"] = 0  # Or it would never end.
        response = case.call(self.hub.url, self.http, bearer, timeout=30, allow_redirects=False)
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            call = f"{case.operation.label} as {kind}: {case.path_parameters} {case.query} {case.body!r:.500}"
            self.faults.setdefault((case.operation.label, response.status_code), f"{call}\n{group.message:.1000}")
        return response.status_code

    def _read_back(self, operation):
        if listing := self.operations.get(f"GET /v1/{operation.path.split('/')[2]}"):
            self._call(listing[0].Case(), "owner")

    def _path(self, operation, case):
        collection = operation.path.removeprefix("/v1").split("/")[1]
        fitting = self._things({"outbox": "action", "people": "person"}.get(collection, collection.removesuffix("s")))
        # The running task comes first, since most routes take its token only.
        ids = [self.things["task"]] * 8 + fitting if collection == "tasks" else fitting or list(self.things.values())
        named = (case.path_parameters or {}).items()
        return {
            name: self._often(self._things(name) if name in ("channel", "operator", "address") else ids, value)
            for name, value in named
        }

    def _things(self, kind):
        return [value for what, value in self.things.items() if what.endswith(kind)]

    def _often(self, real, generated):
        return self.chance.choice(real) if self.chance.random() < SHARE_OF_REAL_VALUES else generated

    def _mended(self, value, field=""):
        """Put in real ids and names, this test's URL, and no long wait."""
        if field in self.real and (real := self._often(self.real[field], None)) is not None:
            return real
        if isinstance(value, dict):
            return {key: self._mended(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self._mended(each, field if field == "wait" or field.endswith("url") else "") for each in value]
        if isinstance(value, str) and ("://" in value or field.endswith("url")):
            return self.own_url
        return 0 if field == "wait" and value is not None else value
