"""The verbs of long work: steps, waits, signals and checks."""

from typing import Annotated, Any

import typer

from letterlock.cli import inputs, terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.inputs import Id, Name
from letterlock.cli.work import OwnId, task_id
from letterlock_client import routes
from letterlock_client.connection import Connection

app = group()

Timeout = Annotated[float | None, inputs.seconds("When it is woken in any case; 7 days by default.")]


@listing(app, "steps", views.columns("name", "begun_at", "finished_at", "undo", "undone", "result"))
def steps(hub: Connection, task: OwnId = None) -> routes.Call:
    """List a task's steps."""
    return routes.steps(task_id(hub, task))


@command(app, "begin-step", lambda step: terminal.say(step["key"]))
def begin_step(
    hub: Connection,
    name: Name,
    undo: Annotated[str | None, typer.Option(metavar="NAME", help="What takes it back if the task fails.")] = None,
    input_json: Annotated[str | None, typer.Option("--input", metavar="JSON", help="For that undo to read.")] = None,
) -> Any:
    """Record a step of the token's task as begun, and print its idempotency key, which every attempt shares."""
    value = inputs.json_value(input_json, "--input")
    return hub.call(routes.begin_step(task_id(hub, None), name, undo=undo, input=value))


@command(app, "step", lambda step: terminal.as_json(step["result"]))
def step(
    hub: Connection,
    name: Name,
    result: Annotated[str | None, typer.Option(metavar="JSON", help="For later attempts to read.")] = None,
) -> Any:
    """Record a step of the token's task as finished, and print the first result that it ever had."""
    return hub.call(routes.finish_step(task_id(hub, None), name, result=inputs.json_value(result, "--result")))


@command(app, "wait", views.state)
def wait(
    hub: Connection,
    task: OwnId = None,
    timeout: Timeout = None,
    signal: Annotated[str | None, typer.Option(metavar="NAME", help="Wake on this signal.")] = None,
    message: Annotated[bool, typer.Option("--message", help="Wake on the conversation's next message.")] = False,
    tasks: Annotated[list[str] | None, typer.Option("--task", metavar="ID", help="Wake once these have ended.")] = None,
    call: Annotated[str | None, typer.Option(metavar="ID", help="Wake once this held call has its outcome.")] = None,
) -> Any:
    """Set the task aside, and end its lease. Whichever comes first wakes it."""
    how = {"timeout": timeout, "signal": signal, "message": message, "tasks": tasks, "call": call}
    return hub.call(routes.wait(task_id(hub, task), **how))


@command(app, "expect", views.state)
def expect(
    hub: Connection,
    sender: Annotated[str, typer.Option("--from", metavar="ADDRESS", help="Or *@domain, or *@*.domain.")],
    task: OwnId = None,
    timeout: Timeout = None,
) -> Any:
    """Set a task aside until one verified mail from a sender comes to its agent."""
    return hub.call(routes.expect(task_id(hub, task), from_=sender, timeout=timeout))


@command(app, "ask", views.state)
def ask(
    hub: Connection,
    contact: Annotated[str, typer.Argument(metavar="CONTACT", help="One of the agent's contacts.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The question, or - for stdin.")],
    timeout: Timeout = None,
    attachments: Annotated[
        list[str] | None, typer.Option("--attachment", metavar="ID", help="A stored file to send with it.")
    ] = None,
) -> Any:
    """Ask a contact, once, and set the token's task aside until the answer comes."""
    how = {"contact": contact, "text": inputs.text_or_stdin(text), "timeout": timeout, "attachments": attachments}
    return hub.call(routes.ask(task_id(hub, None), **how))


@command(app, "signal", views.state)
def signal(
    hub: Connection,
    task: Id,
    name: Name,
    payload: Annotated[str | None, typer.Option(metavar="JSON", help="For the task to read.")] = None,
    key: Annotated[str | None, typer.Option(help="Repeating the command with this key sends no second one.")] = None,
) -> Any:
    """Wake a task that waits for this signal, now or later."""
    return hub.call(routes.signal(task, name, payload=inputs.json_value(payload, "--payload")), key=key)


@command(app, "check", views.sentence("Recorded as {id}."))
def check(
    hub: Connection,
    task: Id,
    name: Name,
    passed: Annotated[bool, typer.Option("--passed/--failed", help="How it came out.")],
    evidence: Annotated[str | None, typer.Option(metavar="TEXT", help="Or - for stdin.")] = None,
    lease: Annotated[str | None, typer.Option(metavar="ID", help="Of the claim that was checked.")] = None,
) -> Any:
    """Record a check of a running task. A task token cannot."""
    evidence = evidence and inputs.text_or_stdin(evidence)
    return hub.call(routes.add_check(task, name, passed=passed, evidence=evidence, lease=lease))


def _checks(found: list[views.Item]) -> None:
    for each in found:
        outcome = "passed" if each["passed"] else "failed"
        terminal.say(f"{each['name']} {outcome} at {views.value(each, 'created_at')} ({each['author']})", "bold")
        parts = each["evidence"] if isinstance(each["evidence"], dict) else {"output": each["evidence"]}
        terminal.fields({name: str(value) for name, value in parts.items() if name != "output"})
        if parts.get("output") is not None:
            terminal.quote(str(parts["output"]))


@listing(app, "checks", _checks)
def checks(hub: Connection, task: OwnId = None) -> routes.Call:
    """List a task's checks, with their evidence."""
    return routes.checks(task_id(hub, task))
