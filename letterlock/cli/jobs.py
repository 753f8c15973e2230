"""Make jobs, and the dependencies between them."""

from collections.abc import Iterator
from inspect import Parameter
from typing import Annotated, Any, get_origin

import typer

from letterlock.cli import inputs, views
from letterlock.cli.commands import command, group, taking
from letterlock.cli.inputs import Id
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection
from letterlock_client.models import NewTask

app = group()

Agent = Annotated[str | None, typer.Option(help="Who is to do it.", show_default="the calling agent")]
Input = Annotated[str | None, typer.Option("--input", metavar="JSON", help="For the agent to read.")]
TimeLimit = Annotated[float | None, inputs.seconds("For each attempt; an hour by default.")]
DependsOn = Annotated[list[str] | None, typer.Option(metavar="ID", help="A task that must be done first.")]
Require = Annotated[list[str] | None, typer.Option(metavar="CHECK", help="A check that must pass before it is done.")]
Key = Annotated[str | None, typer.Option(help="Repeating the command with this key makes nothing more.")]
Other = Annotated[str, typer.Argument(metavar="OTHER")]


def _seconds(option: typer.CallbackParam, text: str | None) -> float | None:
    return inputs.span_of(text, option.opts[0])


_OPTIONS: dict[str, Any] = {
    "run_at": Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 2030-01-05T09:00. Without an offset, in the workspace's zone."),
    ],
    "delay": Annotated[
        str | None, typer.Option(metavar="SPAN", callback=_seconds, help="Start no sooner than this, as in 30 or 2h.")
    ],
    "priority": Annotated[int | None, typer.Option(help="Higher goes first; 0 by default.")],
    "expires_in": Annotated[
        str | None,
        typer.Option(metavar="SPAN", callback=_seconds, help="Fail it unless it starts this soon after it is due."),
    ],
    "retry": inputs.Retry,
}


def _other_fields() -> Iterator[Parameter]:
    """An option for each field of `NewTask` that has none above. The hub reads its value from the text."""
    for name, field in NewTask.model_fields.items():
        if name in _OPTIONS:
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_OPTIONS[name])
        elif name not in ("title", "agent", "input", "time_limit", "depends_on", "requires", "parent"):
            kind = bool if field.annotation is bool else list[str] if get_origin(field.annotation) is list else str
            option = Annotated[kind | None, typer.Option(help=field.description)]  # type: ignore[valid-type]
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option)


@command(app, "create", views.state)
@taking(_other_fields())
def create(
    hub: Connection,
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    agent: Agent = None,
    input_json: Input = None,
    time_limit: TimeLimit = None,
    depends_on: DependsOn = None,
    require: Require = None,
    key: Key = None,
    **more: Any,
) -> Any:
    """Queue a job that belongs to no conversation."""
    more |= {"agent": agent, "input": inputs.json_value(input_json, "--input"), "time_limit": time_limit}
    more |= inputs.retry(more["retry"])
    return hub.call(routes.create_task(title=title, depends_on=depends_on, requires=require, **more), key=key)


@command(app, "chain", lambda page: views.columns("id", "state", "agent", "title")(page["items"]))
@taking(_other_fields())
def chain(
    hub: Connection,
    titles: Annotated[list[str], typer.Argument(metavar="TITLE...")],
    agent: Agent = None,
    input_json: Input = None,
    time_limit: TimeLimit = None,
    depends_on: DependsOn = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="[TITLE=]CHECK", help="A check for every job, or for the one with that title."),
    ] = None,
    key: Key = None,
    **more: Any,
) -> Any:
    """Queue jobs that each depend on the one before. All get the same input."""
    wanted = [each.rpartition("=") for each in require or ()]
    if any(title and title not in titles for title, _, _ in wanted):
        raise typer.BadParameter("names a title that is not in the chain", param_hint="--require")
    more |= {"agent": agent, "input": inputs.json_value(input_json, "--input"), "time_limit": time_limit}
    more |= inputs.retry(more["retry"])
    jobs = [
        routes.create_task(title=title, requires=[check for of, _, check in wanted if of in ("", title)], **more).fields
        for title in titles
    ]
    jobs[0] |= given(depends_on=depends_on)
    return hub.call(routes.create_chain(tasks=jobs), key=key)


@command(app, "link", views.state)
def link(hub: Connection, task: Id, other: Other) -> Any:
    """Hold a job back until another task is done."""
    return hub.call(routes.link(task, other))


@command(app, "unlink", views.state)
def unlink(hub: Connection, task: Id, other: Other) -> Any:
    """Let a job go on without another task."""
    return hub.call(routes.unlink(task, other))
