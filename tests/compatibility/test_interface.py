"""A program that was written against a release keeps working: the interface only grows."""

import copy
import json
from typing import Annotated

import pytest
import typer

from connectors.contract import Kind
from tests.compatibility import commands, releases, routes, signatures


@pytest.fixture(scope="module")
def interface(_hubs):
    return json.loads(json.dumps(releases.interface(_hubs("sqlite"))))


@pytest.mark.parametrize("release", releases.ALL, ids=str)
@pytest.mark.parametrize("part", releases.BREAKS)
def test_nothing_is_removed_or_newly_required(interface, release, part):
    assert list(releases.BREAKS[part](release.snapshot(part), interface[part])) == []


@pytest.mark.parametrize("release", releases.ALL, ids=str)
def test_a_kind_that_was_whole_for_a_release_is_whole_still(release):
    """The hub refuses a kind that lacks a member, so anything new must be an optional ability."""
    members = (name for name in (*Kind.__annotations__, *vars(Kind)) if not name.startswith("_"))
    assert {f"connectors.contract.Kind.{name}" for name in members} <= release.snapshot("python").keys()


def schema(document, name):
    return document["components"]["schemas"][name]


def fields(document, name):
    return schema(document, name)["properties"]


def outbox(document, method):
    return document["paths"]["/v1/outbox"][method]


ROUTE_CHANGES = {
    "GET /v1/outbox is gone": lambda it: it["paths"]["/v1/outbox"].pop("get"),
    "POST /v1/outbox 200 is gone": lambda it: outbox(it, "post")["responses"].pop("200"),
    "POST /v1/outbox is closed to task": lambda it: outbox(it, "post")["x-roles"].remove("task"),
    "GET /v1/outbox parameters.query:after is gone": lambda it: outbox(it, "get")["parameters"].pop(0),
    "GET /v1/outbox parameters.query:after is now required": (
        lambda it: outbox(it, "get")["parameters"][0].update(required=True)
    ),
    "GET /v1/outbox parameters.query:limit has a tighter maximum": (
        lambda it: outbox(it, "get")["parameters"][1]["schema"].update(maximum=10)
    ),
    "POST /v1/outbox body.interim is gone": lambda it: fields(it, "NewAction").pop("interim"),
    "POST /v1/outbox body.interim has another default": lambda it: fields(it, "NewAction")["interim"].update(
        default=True
    ),
    "POST /v1/outbox body.mood is now required": lambda it: schema(it, "NewAction").update(required=["mood"]),
    "POST /v1/tasks body.title is gone": lambda it: fields(it, "NewTask").pop("title"),
    "GET /v1/outbox 200.items[].digest is gone": lambda it: fields(it, "Action").pop("digest"),
    "GET /v1/outbox 200.items[].digest may now be absent": lambda it: schema(it, "Action")["required"].remove("digest"),
    "GET /v1/outbox 200.items[].id can now be null": (
        lambda it: fields(it, "Action").update(id={"anyOf": [{"type": "string"}, {"type": "null"}]})
    ),
    "GET /v1/outbox 200.items[].state can no longer be 'held'": lambda it: fields(it, "Action")["state"]["enum"].remove(
        "held"
    ),
    "GET /v1/outbox 200.items[].state has a new value": lambda it: fields(it, "Action")["state"]["enum"].append("lost"),
}


@pytest.mark.parametrize("found", ROUTE_CHANGES)
def test_a_break_in_a_route_is_noticed(interface, found):
    ROUTE_CHANGES[found](changed := copy.deepcopy(interface["openapi"]))
    assert found in routes.route_breaks(interface["openapi"], changed)


def test_routes_may_grow(interface):
    grown = copy.deepcopy(interface["openapi"])
    grown["paths"]["/v1/more"] = grown["paths"]["/v1/outbox"]
    fields(grown, "NewAction")["mood"] = fields(grown, "Action")["mood"] = {"type": "string"}
    schema(grown, "Action")["required"].append("mood")
    fields(grown, "Resolution")["outcome"]["enum"].append("later")
    outbox(grown, "get")["parameters"][1]["schema"]["maximum"] += 1
    assert list(routes.route_breaks(interface["openapi"], grown)) == []


def test_a_break_in_a_tool_or_a_setting_is_noticed(interface):
    changed = copy.deepcopy(interface["mcp"])
    del changed["wait (task)"], changed["send_reply (task)"]["properties"]["text"]
    assert set(routes.tool_breaks(interface["mcp"], changed)) == {
        "wait (task) is gone",
        "send_reply (task).text is gone",
    }
    assert list(commands.setting_breaks({"A": False}, {"B": True, "C": False})) == ["A is gone", "B is now required"]


def test_a_break_in_a_command_is_noticed():
    def command(function):
        (app := typer.Typer()).command()(function)
        return commands.commands(app)

    def was(file: str, wait: int = 5, json: bool = False): ...
    def grown(
        path: str, more: Annotated[str, typer.Argument()] = "", wait: float = 5, json: bool = False, to: str = ""
    ): ...
    def broken(file: str, to: Annotated[str, typer.Option()], wait: int = 6): ...

    assert list(commands.command_breaks(command(was), command(grown))) == []
    assert list(commands.command_breaks(command(was), {})) == ["letterlock is gone"]
    assert list(commands.command_breaks(command(was), command(broken))) == [
        "letterlock now requires --to",
        "letterlock --wait has another default",
        "letterlock --json is gone",
        "letterlock --no-json is gone",
    ]


async def awaited(text, wait=5, *, key=None): ...


@pytest.mark.parametrize(
    ("now", "found"),
    [
        (lambda text="", wait=5, key=None, more=1, **rest: 0, []),
        (lambda words, wait=5, *, key=None: 0, ["no longer takes text as it did", "now requires words"]),
        (lambda text, more=1, wait=5, *, key=None: 0, ["no longer takes wait as it did"]),
        (lambda text, *, wait=5, key=None: 0, ["no longer takes wait as it did"]),
        (lambda text, wait=6, *, key: 0, ["has another default for wait", "now requires key"]),
        (awaited, ["is no longer of the kind function"]),
    ],
)
def test_a_break_in_a_signature_is_noticed(now, found):
    was = signatures.described("reply", lambda text, wait=5, *, key=None: 0)
    assert list(signatures.signature_breaks(was, signatures.described("reply", now))) == [f"reply {it}" for it in found]


def test_a_member_that_is_removed_is_noticed(interface):
    names = ["letterlock_client.Work.reply", "letterlock_client.ApiError.code", "letterlock_client.models.Task.state"]
    rest = {name: each for name, each in interface["python"].items() if name not in names}
    assert set(signatures.signature_breaks(interface["python"], rest)) == {f"{name} is gone" for name in names}
