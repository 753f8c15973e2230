"""`letterlock run`: read its options, and work tasks until stopped."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from letterlock.agent.options import DEFAULT_CONTEXT, LEAST_CONTEXT, Options
from letterlock.cli import inputs, run_options, terminal, views
from letterlock.cli.commands import group
from letterlock.cli.failure import Failure
from letterlock.cli.options import AsJson
from letterlock_client.connection import Connection
from letterlock_client.units import DRAIN_SECONDS

if TYPE_CHECKING:
    from letterlock.runner.fleet import Fleet
    from letterlock.runner.setup import Setup
    from letterlock_client.models import Task

app = group()

# By a task's reason, where its `detail` is empty or still that of an earlier attempt.
_WHY = {
    "newer_message": "Its sender wrote again, so it starts again with all that they wrote. That costs no attempt.",
    "sender_withdrew": "One of its senders asked to stop, so it starts again without their messages.",
    "put_off": "Exit status 75 or `release --back-off` put it off, at no cost. It is offered again after a pause.",
    "over_budget": "A connection's budget refused its calls. See `letterlock attention list`.",
    "released": "It was handed back.",
}


@app.command("run", context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def run(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The prompt is on its stdin.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use the built-in agent with this model, in place of a command.")
    ] = None,
    model_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's OpenAI-compatible API. Or name its --connection.")
    ] = None,
    fallback_model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Is asked if those before it fail. Repeatable.")
    ] = None,
    mcp: Annotated[
        list[str] | None, typer.Option(metavar="URL|CONNECTION", help="More tools for the built-in agent. Repeatable.")
    ] = None,
    window: Annotated[
        int, typer.Option("--context", metavar="TOKENS", min=LEAST_CONTEXT, help="The size of the model's window.")
    ] = DEFAULT_CONTEXT,
    tokens: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Serve many agents: a file or a folder with a token for each.")
    ] = None,
    instructions: Annotated[Path | None, typer.Option(metavar="FILE", help="Yours, to open each prompt.")] = None,
    fallback: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="Takes the task if those before it fail. Repeatable.")
    ] = None,
    connection: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Lead the commands to it through the hub, and close their network. Repeatable."
        ),
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=VALUE]", help="Add a variable for the commands. Repeatable.")
    ] = None,
    mcp_config: Annotated[
        bool, typer.Option("--mcp-config", help="Write one, and name it in LETTERLOCK_MCP_CONFIG.")
    ] = False,
    reply_with: Annotated[
        list[str] | None,
        typer.Option(
            metavar="shell|mcp|both|own|auto",
            help="The way to reply that the prompt names. Give it once, or once for each command.",
            show_default="auto",
        ),
    ] = None,
    on_plain_text: Annotated[
        Literal["hold", "escalate", "send"],
        typer.Option(help="For the final text of a command that was reminded and still did not reply."),
    ] = "hold",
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
    worktree_per: Annotated[
        Literal["task", "conversation"], typer.Option(help="With `conversation`, its tasks continue on one branch.")
    ] = "task",
    base: Annotated[str | None, typer.Option(metavar="REF", help="Where a branch starts.", show_default="HEAD")] = None,
    setup: Annotated[str | None, typer.Option(metavar="COMMAND", help="Runs first in each worktree.")] = None,
    worktree_root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds the worktrees.", show_default="REPO.worktrees")
    ] = None,
    rescue_agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Takes over when a budget runs out.", show_default="this agent")
    ] = None,
    allow_read: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Let commands read this closed path. Repeatable.")
    ] = None,
    deny: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Close this path to commands too. Repeatable.")
    ] = None,
    allow_port: Annotated[
        list[str] | None,
        typer.Option(metavar="[HOST:]PORT", help="Open this too, once --connection closes the network. Repeatable."),
    ] = None,
    unconfined: Annotated[
        bool, typer.Option("--unconfined", help="Let commands reach all that this user can, the hub's home too.")
    ] = False,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Tasks at once.")] = 1,
    lease: Annotated[float, inputs.seconds("How soon a task is offered again if the runner dies.")] = 60,
    drain: Annotated[float, inputs.seconds("How long running commands may go on after SIGTERM.")] = DRAIN_SECONDS,
    title: Annotated[
        list[str] | None, typer.Option("--title", metavar="TITLE", help="Take only jobs with this title. Repeatable.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Work at most one task, and exit.")] = False,
    wait: Annotated[float, inputs.seconds("With --once: how long to wait for a task.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Work the agent's tasks with a model, or with any program that answers by `letterlock reply` or MCP."""
    logging.basicConfig(handlers=[Remarks()])
    run_options.require_one_kind(context, has_command=bool(command))
    if tokens and once:
        raise Failure("--once works one agent's task. Leave out --tokens, and put its token in LETTERLOCK_TOKEN.")
    ended = partial(_ended, as_json=as_json)
    if not command:
        options = Options(
            connection="",
            model=model or "",
            fallback_models=fallback_model or (),
            instructions=inputs.instructions(instructions) if instructions else "",
            mcp=mcp or (),
            context=window,
            concurrency=concurrency,
            lease=lease,
            drain=drain,
            titles=title or (),
        )
        return _serve(run_options.built_in(options, model_url, connection or [], tokens, ended, once=once), once, wait)
    # Only now, or `letterlock --help` would wait for the models to load.
    from letterlock.runner import sessions, ways
    from letterlock.runner.claiming import Runner
    from letterlock.runner.connections import Connections
    from letterlock.runner.fleet import Fleet
    from letterlock.runner.repository import Repository
    from letterlock.runner.setup import Command, Environment, Setup, required
    from letterlock_ops.confinement import Confinement

    if min(timeout, check_timeout) <= 0:
        raise Failure(f"{'--timeout' if timeout <= 0 else '--check-timeout'} must be more than 0 seconds.")
    in_worktree = worktree is not None
    if not in_worktree and any(each is not None for each in (base, setup, worktree_root, rescue_agent)):
        raise Failure("--base, --setup, --worktree-root and --rescue-agent need --worktree REPO.")
    if not in_worktree and worktree_per != "task":
        raise Failure("--worktree-per needs --worktree REPO.")
    environment = Environment.of(env or [])
    checks = environment.checks(check or [], in_worktree=in_worktree)
    commands = [
        environment.command(command),
        *(environment.command_line(each, "--fallback") for each in fallback or []),
    ]
    agents: dict[str, str | None] = dict(run_options.agents(tokens, once=once)) if tokens else {"the agent": None}
    for token in agents.values():
        with Connection(token=token) as hub:
            if connection:
                run_options.identity(hub, once=once, waits=True)
            connections = Connections.asked(hub, connection or [], environment.variables)
    connections.require_no_key([*commands, *checks.values(), [setup or ""]])
    if connection and not (allow_port or unconfined):
        connections.require_models(commands)
    confinement = Confinement.asked(
        environment.variables,
        deny=[*(deny or []), *(run_options.token_paths(tokens) if tokens else [])],
        allow_read=allow_read or [],
        unconfined=unconfined,
        only_hub=hub.url if connection else None,
        allow_port=allow_port or [],
    )
    connections.close_logins(confinement)
    if connections.replaces_claudes_folder and any(map(sessions.is_claudes, commands)):
        sessions.make_store()
    asked = Setup(
        commands=list(map(Command, commands, ways.of_each(commands, reply_with or [], writes_mcp_config=mcp_config))),
        environment=environment,
        connections=connections,
        confinement=confinement,
        instructions=inputs.instructions(instructions) if instructions else "",
        timeout=timeout,
        writes_mcp_config=mcp_config,
        on_plain_text=on_plain_text,
        checks=checks,
        requires=required(require or [], checks, in_worktree=in_worktree),
        rounds=rounds,
        check_timeout=check_timeout,
        preparation=None if setup is None else environment.command_line(setup, "--setup", in_worktree=True),
        repository=Repository.at(worktree, environment.variables, base, worktree_root, confinement)
        if worktree
        else None,
        rescue_agent=rescue_agent,
        worktree_per=worktree_per,
    )
    with Connection(token=token) as hub:
        _introduce(hub, asked, list(agents) if tokens else [], once=once)
    terms = {"concurrency": concurrency, "lease": lease, "drain": drain}
    runners = {name: Runner(asked, ended, title or (), token=token, **terms) for name, token in agents.items()}
    return _serve(Fleet(dict(runners), concurrency), once, wait)


def _serve(fleet: "Fleet", once: bool, wait: float) -> None:
    fleet.run(once=once, wait=wait)
    if once and not fleet.has_claimed:
        terminal.remark("No task is ready.")


def _introduce(hub: Connection, asked: "Setup", names: list[str], *, once: bool) -> None:
    confinement = asked.confinement
    # Without confinement, no task may be claimed before the hub has said where its home is.
    me = run_options.identity(hub, once=once, waits=bool(confinement.lack))
    if me:
        run_options.require_agent(me)
    confinement.learn(me.private_paths if me else None)
    asked.require_reach()
    for warning in (warning for each in asked.connections.each for warning in each.warnings):
        terminal.remark(warning)
    if confinement.lack:
        terminal.remark(f"Commands are not confined, though the hub's home is out of their reach. {confinement.lack}")
    if confinement.network:
        terminal.remark(confinement.network.described(*["all of it to --setup"] * bool(asked.preparation)))
    elif confinement.forgoes_closing:
        terminal.remark("The commands' network stays open, since they are not confined.")
    if not asked.repository and confinement.hampers(Path.cwd()):
        terminal.remark(
            "Commands cannot list the working directory, import from it or add files to it, since it holds a closed "
            "path and this system grants no mount namespace. If they need to, start the runner in another folder."
        )
    if me and not once:
        run_options.announce(names or [me.name], hub.url)


def _ended(task: "Task", held: list[views.Item], *, as_json: bool) -> None:
    if as_json:
        terminal.as_json(task.model_dump(mode="json") | {"held": [action["id"] for action in held]})
        return
    views.state(task.model_dump(mode="json"))
    if (why := _WHY.get(task.reason or "", task.detail)) and task.state != "done":
        terminal.say(why.partition("\n")[0], "dim")
    for call in (each for each in held if "connection" in each):
        is_lost = call["refs"] and task.state in ("done", "failed", "cancelled")
        then = "No command is left to push it, unless you retry the task." if is_lost else "It waits for approval."
        terminal.say(f"Its call to {call['connection']} is held. {then} See `letterlock call show {call['id']}`.")
    for action in (each for each in held if "connection" not in each):
        if action["reason"] == "unsent_text":
            terminal.say("Its command printed an answer and did not send it, so a person must approve that text.")
        what = "reply" if not action["interim"] else "notice" if action.get("notice") else "interim reply"
        terminal.say(f"Its {what} is held, and has not been sent. See `letterlock why {action['id']}`.")


class Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f" {record.exc_info[1]}" if record.exc_info else ""
        with suppress(OSError):  # Whoever read the remarks may have gone, and the tasks must still be handed back.
            terminal.remark(f"letterlock: {record.getMessage()}{cause}")
