"""The `task` group: reading and steering tasks. The other verbs are in `work`, `jobs`, `steps` and `retrying`."""

import shlex
from typing import Annotated, Any

import typer

from letterlock.cli import jobs, retrying, steps, terminal, views, work
from letterlock.cli.commands import Listing, command, group, listing
from letterlock.cli.inputs import Id, Only, Since
from letterlock.cli.work import OwnId
from letterlock_client.connection import Connection, route

app = group("List, claim, work and steer tasks.")
app.add_typer(work.app)
app.add_typer(jobs.app)
app.add_typer(steps.app)
app.add_typer(retrying.app)


@listing(app, "list", views.columns("id", "state", "reason", "agent", "title"))
def list_(
    hub: Connection,
    state: Only = None,
    agent: Only = None,
    conversation: Only = None,
    channel: Only = None,
    parent: Only = None,
    since: Since = None,
) -> Listing:
    """List tasks."""
    only = {"state": state, "agent": agent, "conversation": conversation, "channel": channel, "parent": parent}
    return Listing("/tasks", {**only, "since": since})


@command(app, "show", views.record)
def show(hub: Connection, task: OwnId = None) -> Any:
    """Show a task."""
    return hub.get(work.task_route(hub, task))


@listing(app, "notes", views.records)
def notes(hub: Connection, task: OwnId = None) -> Listing:
    """List a task's private notes. Only an operator is shown those for the team."""
    return Listing(work.task_route(hub, task, "notes"))


def _runs(manifests: list[views.Item]) -> None:
    for manifest in manifests:
        terminal.say(manifest["id"], "bold")
        shown = {**manifest, "command": shlex.join(manifest["command"])}
        views.details(shown, [name for name in manifest if name not in ("id", "pieces", "stdout", "stderr")])
        views.columns("source", "authority", "characters", "sha256")(manifest["pieces"])
        for stream in ("stdout", "stderr"):
            if manifest[stream]:
                terminal.say(f"{stream}:", "bold cyan")
                terminal.quote(manifest[stream])
        terminal.say()


@command(app, "manifests", lambda page: _runs(page["items"]) if page["items"] else terminal.remark("Nothing to show."))
def manifests(hub: Connection, subject: Id) -> Any:
    """Show what went into each run of a task and what it printed. Give the task's id, or one manifest's."""
    if subject.startswith("man_"):
        return {"items": [hub.get(route("manifests", subject))], "next": None}
    return {"items": list(hub.items(route("tasks", subject, "manifests"))), "next": None}


@command(app, "cancel", views.state)
def cancel(hub: Connection, task: Id) -> Any:
    """End a task without doing it."""
    return hub.post(route("tasks", task, "cancel"))


@command(app, "assign", views.sentence("{id} is assigned to {agent}."))
def assign(hub: Connection, task: Id, agent: Annotated[str, typer.Argument(metavar="AGENT")]) -> Any:
    """Give a task to another agent. Whoever is working on it loses the lease."""
    return hub.post(route("tasks", task, "assign"), {"agent": agent})
