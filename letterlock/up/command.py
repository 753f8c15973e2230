"""The options of `letterlock up`. It imports the server only when it runs."""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

from letterlock import loading
from letterlock.agent.options import DEFAULT_CONTEXT, LEAST_CONTEXT
from letterlock.cli import channels, server
from letterlock.cli.commands import group, taking
from letterlock.cli.options import AsJson
from letterlock.cli.signals import unwind_when_ended

app = group()

_OF_SERVE = {name: each for name, each in signature(server.serve).parameters.items() if name != "trial"}
_OF_A_CHANNEL = {
    name: signature(channels.channel_fields).parameters[name]
    for name in ("settings", "secrets", "allow", "settle", "trigger", "policy")
}


def _repeatable(metavar: str, purpose: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{purpose} Repeatable.")


@app.command("up", context_settings={"allow_interspersed_args": False})
@taking([*_OF_A_CHANNEL.values(), *_OF_SERVE.values()])
def up(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="An agent of your own, in place of a model.")
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option(metavar="KIND|NAME", help="Such as telegram, or a channel that exists.", show_default="web"),
    ] = None,
    model_url: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible API. Its key is read from MODEL_API_KEY.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if the API offers several.")] = None,
    fallback_model: Annotated[list[str] | None, _repeatable("NAME", "Is asked if those before it fail.")] = None,
    instructions: Annotated[Path | None, typer.Option(metavar="FILE", help="Yours, for every task.")] = None,
    mcp: Annotated[list[str] | None, _repeatable("URL|CONNECTION", "More tools for the model.")] = None,
    context: Annotated[
        int | None,
        typer.Option(
            metavar="TOKENS", min=LEAST_CONTEXT, help="The model's window.", show_default=str(DEFAULT_CONTEXT)
        ),
    ] = None,
    env: Annotated[list[str] | None, _repeatable("NAME[=VALUE]", "Add a variable for the command.")] = None,
    connection: Annotated[list[str] | None, _repeatable("NAME", "Lead the command to it, as `run` does.")] = None,
    allow_read: Annotated[list[Path] | None, _repeatable("PATH", "Let the command read this closed path.")] = None,
    unconfined: Annotated[
        bool, typer.Option("--unconfined", help="Let the command reach all that this user can, the hub's home too.")
    ] = False,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Each start replaces its token.", show_default="assistant")
    ] = None,
    clear: Annotated[list[str] | None, _repeatable("OPTION", "Forget an option of an earlier run.")] = None,
    as_json: AsJson = False,
    **others: Any,
) -> None:
    """Set up an agent with a channel and a model, and run it and the hub. Run it again to carry on.

    A channel's secrets are read from variables such as TELEGRAM_BOT_TOKEN. On a terminal, it asks for what is missing.
    """
    given = {name: value for name, value in locals().items() if name not in ("others", "clear", "as_json")}
    unwind_when_ended()
    fields = channels.channel_fields(**{name: others.pop(name) for name in _OF_A_CHANNEL})
    with loading.of_the_server():
        from letterlock.up.starting import Options, start

    require_init = others.pop("require_init")
    start(Options(given, clear or [], fields, others, require_init=require_init, as_json=as_json))
