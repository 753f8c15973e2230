"""`letterlock run`: read its options, and work tasks until stopped."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from letterlock.cli import inputs, terminal, views
from letterlock.cli.commands import group
from letterlock.cli.failure import Failure
from letterlock.cli.options import AsJson
from letterlock_client.connection import Connection, route
from letterlock_client.errors import ApiError

if TYPE_CHECKING:
    from letterlock_client.models import Task

app = group()


@app.command("run", context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The prompt is on its stdin.")],
    instructions: Annotated[Path | None, typer.Option(metavar="FILE", help="Yours, to open each prompt.")] = None,
    fallback: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="Takes the task if those before it fail. Repeatable.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=VALUE]", help="Add a variable for the commands. Repeatable.")
    ] = None,
    mcp_config: Annotated[
        bool, typer.Option("--mcp-config", help="Write one, and name it in LETTERLOCK_MCP_CONFIG.")
    ] = False,
    timeout: Annotated[float, inputs.seconds("For each run of a command.")] = 900,
    check: Annotated[
        list[str] | None, typer.Option(metavar="NAME=COMMAND", help="How a required check is run. Repeatable.")
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Add this check to every task. Repeatable.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, max=40, help="How often a command's work may be checked.")] = 3,
    check_timeout: Annotated[float, inputs.seconds("For each check, and for --setup.")] = 600,
    worktree: Annotated[
        Path | None, typer.Option(metavar="REPO", help="Give each task its own git worktree and branch.")
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Where a branch starts.", show_default="HEAD")] = None,
    setup: Annotated[str | None, typer.Option(metavar="COMMAND", help="Runs first in each worktree.")] = None,
    worktree_root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds the worktrees.", show_default="REPO.worktrees")
    ] = None,
    rescue_agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Takes over when a budget runs out.", show_default="this agent")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Tasks at once.")] = 1,
    lease: Annotated[float, inputs.seconds("How soon a task is offered again if the runner dies.")] = 60,
    once: Annotated[bool, typer.Option("--once", help="Work at most one task, and exit.")] = False,
    wait: Annotated[float, inputs.seconds("With --once: how long to wait for a task.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Work the agent's tasks with any program. It answers with `letterlock reply`; its output is never sent."""
    # Only now, or `letterlock --help` would wait for the models to load.
    from letterlock.runner.claiming import Runner
    from letterlock.runner.repository import Repository
    from letterlock.runner.setup import Environment, Setup, required

    if min(timeout, check_timeout) <= 0:
        raise Failure(f"{'--timeout' if timeout <= 0 else '--check-timeout'} must be more than 0 seconds.")
    in_worktree = worktree is not None
    if not in_worktree and any(each is not None for each in (base, setup, worktree_root, rescue_agent)):
        raise Failure("--base, --setup, --worktree-root and --rescue-agent need --worktree REPO.")
    environment = Environment.of(env or [])
    checks = environment.checks(check or [], in_worktree=in_worktree)
    asked = Setup(
        commands=[
            environment.command(command),
            *(environment.command_line(each, "--fallback") for each in fallback or []),
        ],
        environment=environment,
        instructions=_instructions(instructions) if instructions else "",
        timeout=timeout,
        writes_mcp_config=mcp_config,
        checks=checks,
        requires=required(require or [], checks, in_worktree=in_worktree),
        rounds=rounds,
        check_timeout=check_timeout,
        preparation=None if setup is None else environment.command_line(setup, "--setup", in_worktree=True),
        repository=Repository.at(worktree, environment.variables, base, worktree_root) if worktree else None,
        rescue_agent=rescue_agent,
    )
    logging.basicConfig(handlers=[_Remarks()])
    with Connection() as hub:
        _introduce(hub, once=once)

    runner = Runner(asked, partial(_ended, as_json=as_json), concurrency=concurrency, lease=lease)
    runner.run(once=once, wait=wait)
    if once and not runner.has_claimed:
        terminal.remark("No task is ready.")


def _instructions(path: Path) -> str:
    if not (text := inputs.file_text(path)).strip():
        raise Failure(f"{path} is empty. Write the instructions in it, or leave out --instructions.")
    return text


def _introduce(hub: Connection, *, once: bool) -> None:
    try:
        me = hub.get(route("me"))
    except ApiError as error:
        if once or not error.is_transient:
            raise
        return  # The worker says so, and waits for the hub.
    if me["role"] != "agent":
        raise Failure(f"This token's role is {me['role']}. Put an agent's in LETTERLOCK_TOKEN: `letterlock agent add`.")
    if not once:
        terminal.remark(f"Working as {me['name']} at {hub.url}. Ctrl-C hands the tasks back.")


def _ended(task: "Task", held: list[str], *, as_json: bool) -> None:
    if as_json:
        terminal.as_json(task.model_dump(mode="json"))
        return
    views.state(task.model_dump(mode="json"))
    if task.detail and task.state != "done":
        terminal.say(task.detail.partition("\n")[0], "dim")
    for action in held:
        terminal.say(f"Its reply is held, and has not been sent. See `letterlock why {action}`.")


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f" {record.exc_info[1]}" if record.exc_info else ""
        terminal.remark(f"letterlock: {record.getMessage()}{cause}")
