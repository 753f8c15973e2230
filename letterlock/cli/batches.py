"""Make jobs from a file of JSON lines."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from letterlock.cli import inputs, views
from letterlock.cli.commands import command, group
from letterlock.cli.failure import Failure
from letterlock.cli.jobs import Key
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError
from letterlock_client.models import LARGEST_BATCH

app = group()

_FORM = 'Write one job on each line, as in {"title": "charge", "input": {"order": 1042}}.'


@command(app, "batch", lambda batch: views.columns("id", "state", "agent", "title")(batch["items"]))
def batch(
    hub: Connection,
    file: Annotated[str, typer.Argument(metavar="FILE", help="One job on each line, as JSON. - reads stdin.")],
    agent: Annotated[str | None, typer.Option(help="For jobs that name none.", show_default="the caller")] = None,
    key: Key = None,
) -> Any:
    """Queue up to 1,000 jobs from a file of JSON lines: all of them, or none."""
    text, source = (
        (inputs.text_or_stdin(file), "Standard input") if file == "-" else (inputs.file_text(Path(file)), file)
    )
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    lines = {number: line for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()}
    jobs = [given(agent=agent) | _job(line, f"{source}, line {number}") for number, line in lines.items()]
    if not jobs:
        raise Failure(f"{source} has no jobs. {_FORM}")
    if len(jobs) > LARGEST_BATCH:
        cure = f"Divide it with `split -l {LARGEST_BATCH}`."
        raise Failure(f"{source} has {len(jobs):,} jobs, and a batch takes at most {LARGEST_BATCH:,}. {cure}")
    try:
        return hub.call(routes.create_tasks(tasks=jobs), key=key)
    except ApiError as error:
        error.detail = _by_line(error.detail, list(lines))
        raise


def _job(line: str, place: str) -> dict[str, Any]:
    if line.lstrip().startswith("["):
        raise Failure(f"{place}: begins an array. {_FORM} `jq -c '.[]'` converts an array to that.")
    try:
        job = json.loads(line)
        json.dumps(job, allow_nan=False, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise Failure(f"{place}, column {error.colno}: is not valid JSON. {_FORM}") from None
    except (UnicodeError, RecursionError):
        raise Failure(f"{place}: holds half of a surrogate pair, or is nested too deeply.") from None
    except ValueError:
        raise Failure(f"{place}: holds NaN, Infinity or too large a number. Write it as text, or as null.") from None
    if not isinstance(job, dict):
        raise Failure(f"{place}: is not a JSON object. {_FORM}")
    return given(**job)


def _by_line(detail: str, numbers: list[int]) -> str:
    """The hub names a job by its position, which counts from 0 and leaves out blank lines."""

    def line(found: re.Match[str]) -> str:
        position = int(found[1])
        return f"line {numbers[position]}{', ' if found[2] else ''}" if position < len(numbers) else found[0]

    return re.sub(r"\btasks[.\[](\d{1,4})\b\]?(\.(?=\w))?", line, detail)
