"""The `letterlock` command.

A command's module is imported only when it is asked for, so a client never loads the server, nor the server httpx.
"""

import io
import sys
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from letterlock.cli.failure import one_line_on_failure
from letterlock.runner import stdout

# Each is a Typer app in this package: a group, or a single command.
_BY_HEADING = {
    "Run a hub": {
        "demo": "demo:app",
        "init": "server:init_app",
        "serve": "server:serve_app",
        "worker": "server:worker_app",
    },
    "Set it up": {
        "agent": "identity:agent_app",
        "channel": "channels:app",
        "apply": "apply:app",
        "operator": "identity:operator_app",
        "workspace": "identity:workspace_app",
        "webhook": "webhooks:app",
        "plugin": "plugins:app",
    },
    "Work as an agent": {
        "run": "run:app",
        "mcp": "mcp:app",
        "reply": "reply:app",
        "progress": "reply:progress_app",
        "note": "work:note_app",
        "task": "tasks:app",
    },
    "Oversee": {
        "console": "console:app",
        "attention": "oversight:attention_app",
        "outbox": "outbox:app",
        "conversation": "conversations:app",
        "message": "messages:app",
        "why": "oversight:why_app",
        "outcomes": "outcomes:app",
        "events": "oversight:events_app",
    },
    "Keep it": {
        "doctor": "doctor:app",
        "verify": "verify:app",
        "backup": "backup:backup_app",
        "restore": "backup:restore_app",
        "restore-hold": "restore_hold:app",
        "upgrade": "upgrade:app",
        "move": "move:app",
        "key": "keys:app",
        "recover": "recover:app",
    },
    "Erase and export": {
        "erase": "erase:app",
        "retention": "retention:app",
        "export": "export:app",
    },
}
COMMANDS = {name: (heading, place) for heading, some in _BY_HEADING.items() for name, place in some.items()}


class _Root(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # For a misspelt name, Typer needs all of them to suggest from.
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            if name not in self.commands:
                heading, place = COMMANDS[name]
                command: Any = typer.main.get_command(resolve_name(f"{__name__}.{place}"))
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


def main() -> None:
    stdout.avoid()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Mail comes in scripts that the locale may lack.
    app(prog_name="letterlock")
