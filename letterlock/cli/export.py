"""The `export` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from letterlock.cli import terminal
from letterlock.cli.failure import Failure
from letterlock.cli.options import AsJson
from letterlock_client import retention, routes, units
from letterlock_client.connection import Connection


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, or - for standard output.")],
    as_format: Annotated[
        Literal["mbox", "jsonl"] | None, typer.Option("--format", help="Default: by the file's ending.")
    ] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only this one.")] = None,
    correspondent: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Only what they wrote or were sent. May be repeated."),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="With --correspondent: their conversations whole, with notes. Not for them.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the workspace's messages as mbox, or all that it holds as JSON lines."""
    if (chosen := as_format or retention.format_of(file)) is None:
        raise Failure("Name a file that ends in .mbox or .jsonl, or add --format.")
    if (is_piped := str(file) == "-") and (as_json or sys.stdout.isatty()):
        raise Failure("Name a file, or pipe the export without --json: it is outsiders' text, unescaped.")
    if full and not correspondent:
        raise Failure("--full goes with --correspondent. Every other export is full already.")
    call = routes.export(
        format=chosen, conversation=conversation, correspondent=correspondent or None, full=full or None
    )
    with Connection() as hub:
        if is_piped:
            hub.stream_to(sys.stdout.buffer, call.path, call.fields, wait=retention.SEARCH_SECONDS)
            return
        try:
            with retention.whole_or_not_at_all(file) as output:
                size = hub.stream_to(output, call.path, call.fields, wait=retention.SEARCH_SECONDS)
        except OSError as error:
            raise Failure(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    if as_json:
        terminal.as_json({"path": str(file), "format": chosen, "size": size})
    else:
        terminal.say(f"Wrote {units.size(size)} to {file}. No erasure reaches this copy.")
