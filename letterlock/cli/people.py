"""The commands for people, and for what agents remember of them."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from letterlock.cli import terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.inputs import Id, Only
from letterlock_client import routes
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError

memory_app = group("Keep facts about a task's sender, with the task's token.")
app = group("Link the addresses of one person, and look after what agents remember of people.")

_ADDRESS = "A mail address, or CHANNEL:ID for a chat account."
Key = Annotated[str, typer.Argument(metavar="KEY")]
Value = Annotated[str, typer.Argument(metavar="VALUE")]
Whose = Annotated[str | None, typer.Option(metavar="ADDRESS", help=_ADDRESS)]


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _memory(found: views.Item) -> None:
    if not found["memory"]:
        terminal.remark("Nothing is remembered.")
    terminal.fields({key: _text(value) for key, value in found["memory"].items()})
    if earlier := found["earlier_conversations"]:
        views.heading("Earlier conversations")
        views.columns("id", "channel", "subject")(earlier)


@command(memory_app, "show", _memory)
def show(hub: Connection) -> Any:
    """Show what is remembered of the sender, and their earlier conversations."""
    return hub.call(routes.memory())


@command(memory_app, "remember", views.sentence("It is remembered."))
def remember(hub: Connection, key: Key, value: Value) -> Any:
    """Keep a short fact. It replaces one with the same key."""
    return hub.call(routes.remember(key, value=value))


@command(memory_app, "forget", lambda _: terminal.say("It is forgotten."))
def forget(hub: Connection, key: Key) -> Any:
    """Remove a fact."""
    return hub.call(routes.forget(key))


def _named(address: views.Item) -> str:
    return f"{address['address']} ({address['channel'] or address['kind'] or 'a deleted channel'})"


def _people(people: Sequence[views.Item]) -> None:
    rows = [{"id": each["id"], "addresses": ", ".join(map(_named, each["addresses"]))} for each in people]
    views.columns("id", "addresses")(rows)


def _facts(facts: Sequence[views.Item]) -> None:
    views.columns("id", "agent", "about", "key", "value")(
        [{**each, "about": _named(each["about"]), "value": _text(each["value"])} for each in facts]
    )


@command(app, "link", lambda person: _people([person]))
def link(hub: Connection, addresses: Annotated[list[str], typer.Argument(metavar="ADDRESS...", help=_ADDRESS)]) -> Any:
    """Say that these addresses are one person's, so that they share their facts and earlier conversations."""
    return hub.call(routes.link_person(addresses=addresses))


@command(app, "unlink", lambda _: terminal.say("Unlinked. Each fact stays with the address that it was learnt from."))
def unlink(
    hub: Connection,
    person: Id,
    address: Annotated[str | None, typer.Argument(metavar="[ADDRESS]", help="As `list` shows it, or its id.")] = None,
) -> Any:
    """Unlink one of a person's addresses or, with none named, all of them."""
    if address is None:
        return hub.call(routes.unlink_person(person))
    linked = hub.call(routes.person(person))["addresses"]
    if len(meant := [each["id"] for each in linked if address in (each["id"], each["address"])]) != 1:
        choices = ", ".join(f"{each['id']} for {_named(each)}" for each in linked)
        raise ApiError("not_found", f"That names no single address of this person. Give one of: {choices}.")
    return hub.call(routes.unlink_address(person, meant[0]))


@listing(app, "list", _people)
def list_(hub: Connection, address: Whose = None) -> routes.Call:
    """List the people whose addresses are linked."""
    return routes.people(address=address)


@listing(app, "facts", _facts)
def facts(hub: Connection, address: Whose = None, agent: Only = None) -> routes.Call:
    """List what agents remember."""
    return routes.facts(address=address, agent=agent)


@command(app, "edit-fact", views.sentence("{id} is changed."))
def edit_fact(hub: Connection, fact: Id, value: Value) -> Any:
    """Give a fact another value."""
    return hub.call(routes.edit_fact(fact, value=value))


@command(app, "delete-fact", lambda _: terminal.say("It is forgotten."))
def delete_fact(hub: Connection, fact: Id) -> Any:
    """Remove a fact."""
    return hub.call(routes.delete_fact(fact))
