"""All that client commands print goes through here, where it is escaped and never read as Rich markup."""

import base64
import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Any

import typer

from letterlock.cli.escaping import lines, one_line
from letterlock.cli.failure import Failure
from letterlock_client.units import size

WIDEST_CELL = 100
NARROWEST_LAST_COLUMN = 24
_GAP = 2


def say(text: str = "", style: str = "") -> None:
    _print(_styled(one_line(text), style))


def remark(text: str) -> None:
    """Say something that is no part of the result."""
    typer.echo(one_line(text), err=True)


def aside() -> AbstractContextManager[object]:
    """Within it, whatever is printed is a remark."""
    return redirect_stdout(sys.stderr)


def fields(values: Mapping[str, str]) -> None:
    width = max(map(len, values), default=0)
    for name, value in values.items():
        _print(_styled(f"  {one_line(name):<{width}}  ", "dim") + one_line(value))


def quote(text: str) -> None:
    """Print a body behind a bar, so that it cannot pass for a line of ours."""
    _print("\n".join(_styled("  │ ", "dim") + line for line in lines(text)))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """One line for each row. Only the last column gives way to a narrow terminal, so ids stay whole."""
    from rich.cells import cell_len  # Here, since Rich would add a fifth to the time of any other command.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(WIDEST_CELL, max(map(cell_len, column))) for column in zip(headings, *cells, strict=True)]
    if (console := Console()).is_terminal:
        room = console.width - sum(width + _GAP for width in widths[:-1])
        widths[-1] = min(widths[-1], max(room, NARROWEST_LAST_COLUMN))
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading, width in zip(headings, widths, strict=True):
        grid.add_column(Text(heading), width=width, no_wrap=True, overflow="ellipsis")
    for row in cells:
        grid.add_row(*map(Text, row))
    Console(width=sum(width + _GAP for width in widths)).print(grid)


def as_json(value: Any) -> None:
    typer.echo(json.dumps(value))  # Printable ASCII, and so as safe as the rest.


def deliver(content: bytes, output: Path | None, wants_json: bool) -> None:
    """Write a file's bytes unchanged, unless they would reach a terminal."""
    if output:
        try:
            output.write_bytes(content)
        except OSError as error:
            raise Failure(f"Cannot write {output}: {error.strerror}. Choose another --output.") from None
    if wants_json:
        where = {"path": str(output)} if output else {"base64": base64.b64encode(content).decode()}
        as_json({"size": len(content), **where})
    elif output:
        say(f"Wrote {size(len(content))} to {output}.")
    elif sys.stdout.isatty():
        quote(content.decode(errors="backslashreplace"))
    else:
        typer.echo(content, nl=False)


def _styled(text: str, style: str) -> str:
    """`style` has any of bold, dim and one colour."""
    if not (words := set(style.split())) or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return text
    colour = None if os.environ.get("NO_COLOR") else min(words - {"bold", "dim"}, default=None)
    return typer.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def _print(text: str) -> None:
    print(text, flush=True)
