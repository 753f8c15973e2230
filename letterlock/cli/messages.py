"""The commands for messages and their files. A sender's file name is never used as a path."""

from pathlib import Path
from typing import Annotated, Any

import typer

from letterlock.cli import terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.inputs import Id, Only, Search, Since
from letterlock.cli.options import AsJson
from letterlock_client import routes
from letterlock_client.connection import Connection

app = group("Read messages, fetch their files, and admit those that made no task.")

Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")]


def _table(messages: list[views.Item]) -> None:
    rows = [{**message, "from": message["sender"]["address"], "subject": _topic(message)} for message in messages]
    views.columns("id", "direction", "status", "reason", "from", "subject")(rows)


def _topic(message: views.Item) -> str:
    """A chat message has no subject, so its first words stand in."""
    return str(message["subject"]) or " ".join(message["text"][:200].split())


@listing(app, "list", _table)
def list_(
    hub: Connection,
    conversation: Only = None,
    channel: Only = None,
    direction: Only = None,
    status: Only = None,
    sender: Only = None,
    search: Search = None,
    since: Since = None,
) -> routes.Call:
    """List messages."""
    filters = {"conversation": conversation, "channel": channel, "direction": direction, "status": status}
    return routes.messages(**filters, sender=sender, q=search, since=since)


@command(app, "show", views.record)
def show(hub: Connection, message: Id) -> Any:
    """Show a message, with its whole text."""
    return hub.call(routes.message(message))


@command(app, "admit", views.sentence("{id} is {status}."))
def admit(
    hub: Connection,
    message: Id,
    remember: Annotated[bool, typer.Option("--remember", help="Take its sender's messages from now on.")] = False,
    its_group: Annotated[bool, typer.Option("--group", help="Take all who write to its group from now on.")] = False,
) -> Any:
    """Release a message that is quarantined or set aside, as though it arrived now."""
    return hub.call(routes.admit_message(message, remember=remember, group=its_group))


@command(app, "assign", views.sentence("{id} answers {ask}."))
def assign(
    hub: Connection,
    message: Id,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="Its id, which `attention list` gives.")],
) -> Any:
    """Make a message that is quarantined or ignored the answer to a task's question."""
    return hub.call(routes.assign_message(message, ask=question))


@app.command()
def raw(message: Id, output: Output = None, as_json: AsJson = False) -> None:
    """Fetch an inbound message exactly as it came."""
    with Connection() as hub:
        terminal.deliver(hub.download(routes.raw_message(message).path), output, as_json)


@app.command()
def attachment(
    attachment: Id,
    text: Annotated[bool, typer.Option("--text", help="Its text or its transcript, instead of its bytes.")] = False,
    page: Annotated[int | None, typer.Option(metavar="N", help="That page of a PDF, as an image.")] = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Fetch an attachment by its own id, which `message show` gives."""
    if text and page is not None:
        raise typer.BadParameter("Give either --text or --page.")
    with Connection() as hub:
        if not text:
            form = routes.attachment if page is None else routes.attachment_image
            terminal.deliver(hub.download(form(attachment).path, page=page), output, as_json)
        elif as_json and not output:
            terminal.as_json({"text": hub.text(attachment)})
        else:
            terminal.deliver(hub.text(attachment).encode(), output, as_json)
