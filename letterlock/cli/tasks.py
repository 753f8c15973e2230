"""The `task` group: an operator's verbs. The others are in `work` and in the modules that `_Tasks` loads."""

import shlex
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from letterlock.cli import terminal, views, work
from letterlock.cli.commands import command, group, listing
from letterlock.cli.inputs import Id, Only, Since
from letterlock.cli.work import OwnId
from letterlock_client import routes
from letterlock_client.connection import Connection


class _Tasks(TyperGroup):
    """Adds the later commands on first use. `jobs` loads the models, which `letterlock --help` must not wait for."""

    def list_commands(self, ctx: Any) -> list[str]:
        if "create" not in self.commands:
            from letterlock.cli import batches, jobs, results, retrying, steps

            for each in (jobs, batches, results, steps, retrying):
                self.commands.update(typer.main.get_group(each.app).commands)
        return super().list_commands(ctx)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            self.list_commands(ctx)
        return super().get_command(ctx, cmd_name)


app = group("List, claim, work on, retry and cancel tasks.", _Tasks)
app.add_typer(work.app)


def _tasks(tasks: list[views.Item]) -> None:
    views.columns("id", "state", "reason", "agent", "title")([views.titled(task) for task in tasks])


@listing(app, "list", _tasks)
def list_(
    hub: Connection,
    state: Only = None,
    agent: Only = None,
    conversation: Only = None,
    channel: Only = None,
    parent: Only = None,
    since: Since = None,
) -> routes.Call:
    """List tasks."""
    return routes.tasks(
        state=state, agent=agent, conversation=conversation, channel=channel, parent=parent, since=since
    )


@command(app, "show", lambda task: views.record(views.titled(task)))
def show(hub: Connection, task: OwnId = None) -> Any:
    """Show a task."""
    return hub.call(routes.task(work.task_id(hub, task)))


@listing(app, "notes", views.records)
def notes(hub: Connection, task: OwnId = None) -> routes.Call:
    """List a task's private notes. Only an operator is shown those for the team."""
    return routes.notes(work.task_id(hub, task))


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
        return {"items": [hub.call(routes.manifest(subject))], "next": None}
    return {"items": list(hub.items(routes.manifests(subject).path)), "next": None}


@command(app, "cancel", views.state)
def cancel(hub: Connection, task: Id) -> Any:
    """End a task without doing it."""
    return hub.call(routes.cancel_task(task))


@command(app, "assign", views.sentence("{id} is assigned to {agent}."))
def assign(hub: Connection, task: Id, agent: Annotated[str, typer.Argument(metavar="AGENT")]) -> Any:
    """Give a task to another agent. Whoever is working on it loses the lease."""
    return hub.call(routes.assign_task(task, agent=agent))
