"""The commands for actions."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from letterlock.cli import reply, terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Id, Only, Since
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError

app = group("Send as a person, decide on what is held, and settle what is in doubt.")


def _actions(actions: list[views.Item]) -> None:
    views.columns("id", "state", "reason", "to", "subject")(actions)
    for action in actions:
        if action.get("newer"):
            views.heading(f"{action['id']} is stale")
            terminal.quote(action["text"])
            views.staleness(action)


@listing(app, "list", _actions)
def list_(
    hub: Connection,
    state: Only = None,
    conversation: Only = None,
    channel: Only = None,
    task: Only = None,
    since: Since = None,
) -> routes.Call:
    """List actions."""
    return routes.actions(state=state, conversation=conversation, channel=channel, task=task, since=since)


def _action(action: views.Item) -> None:
    views.record(action)
    if action["state"] == "held":
        terminal.say(f"To send exactly this: letterlock outbox approve {action['id']} {action['digest']}")


@command(app, "show", _action)
def show(hub: Connection, action: Id) -> Any:
    """Show an action, with its text and, if it is stale, the messages before and after it."""
    return hub.call(routes.action(action))


command(app, "send", reply.submitted)(reply.send)


@command(app, "approve", views.state)
def approve(hub: Connection, action: Id, digest: Annotated[str, typer.Argument(metavar="DIGEST")]) -> Any:
    """Let a held action go, if it reads as it did and no message has come since. `outbox show` prints its digest."""
    try:
        return hub.call(routes.approve_action(action, digest=digest))
    except ApiError as error:
        if error.code == "stale_digest" and (now := show(hub, action)).get("stale"):
            with terminal.aside():
                _action(now)
        raise


def _rejected(action: views.Item) -> None:
    views.state(action)
    if action.get("sent_back"):
        terminal.say("It was sent back to its agent. The new reply will be held for you.")


@command(app, "reject", _rejected)
def reject(
    hub: Connection,
    action: Id,
    reason: Annotated[str | None, typer.Option(help="The agent can read it.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Give the task back, with the reason as guidance.")] = False,
    digest: Annotated[str | None, typer.Option(help="Do nothing unless the action still has it.")] = None,
) -> Any:
    """Cancel a held action, or send it back to its agent to be written again."""
    return hub.call(routes.reject_action(action, reason=reason, retry=retry or None, digest=digest))


@command(app, "edit", _action)
def edit(
    hub: Connection,
    action: Id,
    text: Annotated[str | None, typer.Option(help="In the action's own format, or - for stdin.")] = None,
    subject: str | None = None,
    attach: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Replaces its attachments.")] = None,
    no_attachments: Annotated[bool, typer.Option("--no-attachments", help="Remove them all.")] = False,
    choice: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Replaces its choices.")] = None,
    no_choices: Annotated[bool, typer.Option("--no-choices", help="Remove them all.")] = False,
    send_at: reply.SendAt = None,
) -> Any:
    """Change an action that is held or queued, or a sent chat message. It passes the gate again."""
    if choice and no_choices:
        raise Failure("Give --choice or --no-choices, but not both.")
    change = given(subject=subject, attachments=[] if no_attachments else None, choices=[] if no_choices else choice)
    change |= reply.content(hub, text, attach, send_at)
    if not change:
        raise Failure("Nothing to change. `letterlock outbox edit --help` lists the options.")
    return hub.call(routes.edit_action(action, **change))


@command(app, "cancel", views.state)
def cancel(hub: Connection, action: Id) -> Any:
    """Stop an action that is held or queued."""
    return hub.call(routes.cancel_action(action))


@command(app, "retract", views.sentence("{id} is being retracted, by {amendment}."))
def retract(hub: Connection, action: Id) -> Any:
    """Delete every part of a sent chat message. Mail cannot be recalled."""
    return hub.call(routes.retract_action(action))


@command(app, "resolve", views.state)
def resolve(
    hub: Connection, action: Id, outcome: Annotated[Literal["sent", "resend", "drop"], typer.Argument()]
) -> Any:
    """Settle a send whose outcome is unknown. `resend` may duplicate it."""
    return hub.call(routes.resolve_action(action, outcome=outcome))
