"""The commands for calls through connections."""

from typing import Annotated, Any, Literal

import typer

from letterlock.cli import terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.inputs import Id, Only
from letterlock_client import routes
from letterlock_client.connection import Connection

app = group("See agents' calls through connections, and decide on those that are held.")

_SET_APART = ("id", "digest", "headers", "refs", "commits", "body", "body_encoding", "answer", "answer_encoding")


@listing(app, "list", views.columns("id", "state", "status", "connection", "responsible", "method", "url"))
def list_(hub: Connection, state: Only = None, task: Only = None, connection: Only = None) -> routes.Call:
    """List calls."""
    return routes.calls(state=state, task=task, connection=connection)


def _call(call: views.Item) -> None:
    terminal.say(call["id"], "bold")
    views.details(call, [name for name in call if name not in _SET_APART])
    parts = {
        "Headers": "\n".join(f"{name}: {text}" for name, text in call["headers"].items()),
        "Refs": "\n".join(f"{each['ref']} {each['old']} -> {each['new']}" for each in call["refs"]),
        "Commits": "\n".join(call["commits"]),
    }
    for name in ("body", "answer"):
        parts[name.capitalize() + ", in base64" * (call[f"{name}_encoding"] == "base64")] = call[name]
    for heading, text in parts.items():
        if text:
            views.heading(heading)
            terminal.quote(text)
    if call["state"] == "held":
        terminal.say(f"To allow exactly this: letterlock call approve {call['id']} {call['digest']}")


@command(app, "show", _call)
def show(hub: Connection, call: Id) -> Any:
    """Show a call. One that was held has its headers, its body and its answer."""
    return hub.call(routes.call(call))


@command(app, "approve", views.state)
def approve(hub: Connection, call: Id, digest: Annotated[str, typer.Argument(metavar="DIGEST")]) -> Any:
    """Have the hub make a held call, or let a held push pass once. `call show` prints its digest."""
    return hub.call(routes.approve_call(call, digest=digest))


@command(app, "reject", views.state)
def reject(
    hub: Connection, call: Id, reason: Annotated[str | None, typer.Option(help="The agent can read it.")] = None
) -> Any:
    """Refuse a held call, and every repeat of it in its task."""
    return hub.call(routes.reject_call(call, reason=reason))


@command(app, "cancel", views.state)
def cancel(hub: Connection, call: Id) -> Any:
    """Withdraw a call that is held, or approved and not yet made."""
    return hub.call(routes.cancel_call(call))


@command(app, "resolve", views.state)
def resolve(hub: Connection, call: Id, outcome: Annotated[Literal["sent", "resend", "drop"], typer.Argument()]) -> Any:
    """Settle an approved call whose outcome is unknown. `resend` may do it twice."""
    return hub.call(routes.resolve_call(call, outcome=outcome))
