"""The commands for schedules."""

from typing import Annotated, Any, Literal

import typer

from letterlock.cli import inputs, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Only
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection

app = group("Make tasks later or repeatedly: reminders, digests and periodic jobs.")

_Which = Annotated[str, typer.Argument(metavar="ID", help="Or its name.")]
_Input = Annotated[str | None, typer.Option("--input", metavar="JSON", help="For the agent to read.")]
_Text = Annotated[str | None, typer.Option(help="The input as plain text, or - for stdin.")]
_Agent = Annotated[str | None, typer.Option(help="Who is to do it.", show_default="the caller, or the conversation's")]
_At = Annotated[str | None, typer.Option(metavar="TIME", help="Once, as in 2026-01-05T17:00. In --tz, unless it says.")]
_Delay = Annotated[str | None, typer.Option(metavar="DURATION", help="Once, after such as 90s, 15m, 2h or 1d.")]
_Every = Annotated[str | None, typer.Option(metavar="DURATION", help="Repeatedly, such as 15m, 2h or 1d apart.")]
_Cron = Annotated[str | None, typer.Option(metavar="EXPRESSION", help="Repeatedly, as in '0 9 * * mon-fri'.")]
_Zone = Annotated[str | None, typer.Option(metavar="ZONE", help="As Europe/Berlin.", show_default="the workspace's")]
_Missed = Annotated[
    Literal["once", "skip"] | None, typer.Option(help="What becomes of firings that fell in a downtime.")
]
_Key = Annotated[str | None, typer.Option(help="Repeating the command with this key makes nothing more.")]


def _schedule(schedule: views.Item) -> None:
    views.state(schedule)
    shown = schedule | {"when": schedule["description"], "next": schedule["next_times"]}
    names = ["name", "title", "input", "when", "next", "missed", "agent", "conversation", "creator", "made_by"]
    views.details(shown, [*names, "firings", "last_task"])


def rows(schedules: list[views.Item]) -> None:
    shown = [each | {"when": each["description"], "next": each["next_times"][:1]} for each in schedules]
    views.columns("id", "name", "state", "agent", "next", "when", "title")(shown)


def _fields(input_json: str | None, text: str | None, delay: str | None, every: str | None, **more: Any) -> views.Item:
    if input_json is not None and text is not None:
        raise Failure("Give --input or --text, not both.")
    fields = given(delay=inputs.span_of(delay, "--delay"), every=inputs.span_of(every, "--every"), **more)
    if text is not None:
        fields["input"] = inputs.text_or_stdin(text)
    elif input_json is not None:
        fields["input"] = inputs.json_value(input_json, "--input")
    return fields


@command(app, "add", _schedule)
def add(
    hub: Connection,
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    at: _At = None,
    delay: _Delay = None,
    every: _Every = None,
    cron: _Cron = None,
    tz: _Zone = None,
    input_json: _Input = None,
    text: _Text = None,
    agent: _Agent = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Its tasks may reply there.", show_default="a task token's own")
    ] = None,
    name: Annotated[str | None, typer.Option(help="It can stand in place of the id.")] = None,
    missed: _Missed = None,
    paused: Annotated[bool, typer.Option("--paused", help="Do not fire until it is resumed.")] = False,
    key: _Key = None,
) -> Any:
    """Add a schedule, with one of --at, --delay, --every and --cron. Within a task it is safe to repeat."""
    fields = _fields(input_json, text, delay, every, title=title, at=at, cron=cron, tz=tz, agent=agent, missed=missed)
    return hub.call(routes.add_schedule(**fields, conversation=conversation, name=name, paused=paused or None), key=key)


@listing(app, "list", rows)
def list_(hub: Connection, state: Only = None, agent: Only = None, conversation: Only = None) -> routes.Call:
    """List those that have not ended. A task token is shown those of its own senders."""
    return routes.schedules(state=state, agent=agent, conversation=conversation)


@command(app, "show", _schedule)
def show(hub: Connection, schedule: _Which) -> Any:
    """Show one, with its next three times."""
    return hub.call(routes.schedule(schedule))


@command(app, "set", _schedule)
def set_(
    hub: Connection,
    schedule: _Which,
    title: str | None = None,
    at: _At = None,
    delay: _Delay = None,
    every: _Every = None,
    cron: _Cron = None,
    tz: _Zone = None,
    input_json: _Input = None,
    text: _Text = None,
    agent: _Agent = None,
    missed: _Missed = None,
) -> Any:
    """Change one. Any of --at, --delay, --every and --cron replaces its timing."""
    fields = _fields(input_json, text, delay, every, title=title, at=at, cron=cron, tz=tz, agent=agent, missed=missed)
    return hub.call(routes.change_schedule(schedule, **fields))


@command(app, "pause", views.state)
def pause(hub: Connection, schedule: _Which) -> Any:
    """Make no task until it is resumed."""
    return hub.call(routes.pause_schedule(schedule))


@command(app, "resume", _schedule)
def resume(hub: Connection, schedule: _Which) -> Any:
    """Go on, from its next time."""
    return hub.call(routes.resume_schedule(schedule))


@command(app, "run", views.state)
def run(hub: Connection, schedule: _Which) -> Any:
    """Fire it now, and print its task. While its latest task is unfinished, that one is printed instead."""
    return hub.call(routes.run_schedule(schedule))


@command(app, "delete", views.sentence("Deleted {deleted}."))
def delete(hub: Connection, schedule: _Which) -> Any:
    """Delete one. A task token may also name a waiting task of its senders."""
    hub.call(routes.delete_schedule(schedule))
    return {"deleted": schedule}
