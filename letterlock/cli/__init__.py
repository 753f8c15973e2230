"""The `letterlock` command.

A command's module is imported only when it is asked for, so a client never loads the server, nor the server httpx.
"""

import io
import sys
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from letterlock import loading
from letterlock.cli.failure import one_line_on_failure
from letterlock.runner import stdout

# Each is a Typer app, or the function of a single command.
_BY_HEADING = {
    "Run a hub": {
        "up": "up.command:app",
        "demo": "demo.command:demo",
        "init": "cli.server:init",
        "serve": "cli.server:serve",
        "worker": "cli.server:worker",
    },
    "Set it up": {
        "agent": "cli.identity:agent_app",
        "channel": "cli.channels:app",
        "connection": "cli.connections:app",
        "apply": "cli.apply:app",
        "operator": "cli.links:operator_app",
        "workspace": "cli.identity:workspace_app",
        "webhook": "cli.webhooks:app",
        "plugin": "cli.plugins:app",
    },
    "Work as an agent": {
        "run": "cli.run:app",
        "mcp": "cli.mcp:mcp",
        "reply": "cli.reply:app",
        "progress": "cli.reply:progress_app",
        "note": "cli.work:note_app",
        "memory": "cli.people:memory_app",
        "via": "cli.via:app",
        "task": "cli.tasks:app",
        "schedule": "cli.schedules:app",
    },
    "Oversee": {
        "console": "cli.identity:console_app",
        "attention": "cli.oversight:attention_app",
        "outbox": "cli.outbox:app",
        "call": "cli.calls:app",
        "conversation": "cli.conversations:app",
        "message": "cli.messages:app",
        "person": "cli.people:app",
        "why": "cli.oversight:why_app",
        "outcomes": "cli.outcomes:app",
        "events": "cli.oversight:events_app",
    },
    "Keep it": {
        "doctor": "cli.doctor:doctor",
        "verify": "cli.verify:verify",
        "backup": "cli.backup:backup",
        "restore": "cli.backup:restore",
        "restore-hold": "cli.restore_hold:app",
        "upgrade": "cli.upgrade:upgrade",
        "move": "cli.move:move",
        "key": "cli.keys:app",
        "recover": "cli.keys:recover",
    },
    "Erase and export": {
        "erase": "cli.erase:app",
        "retention": "cli.erase:retention_app",
        "export": "cli.export:export",
    },
}
COMMANDS = {name: (heading, place) for heading, some in _BY_HEADING.items() for name, place in some.items()}


def _as_app(found: Any) -> typer.Typer:
    if isinstance(found, typer.Typer):
        return found
    single = typer.Typer(add_completion=False)
    single.command()(found)
    return single


class _Root(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # For a misspelt name, Typer needs all of them to suggest from.
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            if name not in self.commands:
                heading, place = COMMANDS[name]
                command: Any = typer.main.get_command(_as_app(resolve_name(f"letterlock.{place}")))
                command.name, command.rich_help_panel = name, heading
                self.commands[name] = command
        return self.commands.get(cmd_name)

    def invoke(self, ctx: Any) -> Any:
        with one_line_on_failure():
            return super().invoke(ctx)


app = typer.Typer(cls=_Root, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"letterlock {version('letterlock')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """An inbox and outbox for AI agents.

    Every command but those that run or keep a hub calls the one at LETTERLOCK_URL, with LETTERLOCK_TOKEN.
    """
    loading.end()


def main() -> None:
    stdout.avoid()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Mail comes in scripts that the locale may lack.
    app(prog_name="letterlock")
