"""A program that was written against a release keeps working: the interface only grows."""

import copy
import json
from typing import Annotated

import pytest
import typer

from tests.compatibility import accepted, commands, releases, routes, snapshots


@pytest.fixture(scope="module")
def interface(_hubs):
    return json.loads(json.dumps(snapshots.interface(_hubs("sqlite"))))


@pytest.mark.parametrize("release", releases.ALL, ids=str)
@pytest.mark.parametrize("part", snapshots.BREAKS)
def test_nothing_is_removed_or_newly_required(interface, release, part):
    found = snapshots.BREAKS[part](release.snapshot(part), interface[part])
    assert accepted.surprises(release, part, found) == []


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
    "GET /v1/outbox 200.items[].state can now be 'lost'": lambda it: fields(it, "Action")["state"]["enum"].append(
        "lost"
    ),
    "GET /v1/outbox 200.items[].state can now be any value": lambda it: fields(it, "Action")["state"].pop("enum"),
}


@pytest.mark.parametrize("found", ROUTE_CHANGES)
def test_a_break_in_a_route_is_noticed(interface, found):
    ROUTE_CHANGES[found](changed := copy.deepcopy(interface["openapi"]))
    assert found in routes.route_breaks(interface["openapi"], changed)


def test_a_new_field_in_a_closed_answer_is_noticed(interface):
    schema(closed := copy.deepcopy(interface["openapi"]), "Action")["additionalProperties"] = False
    fields(grown := copy.deepcopy(closed), "Action")["mood"] = {"type": "string"}
    assert "GET /v1/outbox 200.items[].mood is a new field in a closed object" in routes.route_breaks(closed, grown)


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
