"""The `apply` command: agents, channels, connections and schedules from TOML, all or none.

A mistake is named by its place in the file. No value is repeated, since any of them may be a misplaced secret.
"""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from letterlock.cli import inputs, terminal, views
from letterlock.cli.commands import command, group
from letterlock.cli.failure import Failure
from letterlock_client import routes
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError

app = group()

Document = dict[str, Any]

_TABLES = ("agents", "channels", "connections", "schedules")
_ENTRY = re.compile(r"(agents|channels|connections|schedules)\[(\d+)\]\.?")


def _applied(applied: views.Item) -> None:
    views.columns("kind", "name", "outcome")(applied["changes"])
    for issued in applied["tokens"]:
        terminal.say()
        views.issued(issued)


@command(app, "apply", _applied)
def apply(hub: Connection, file: Annotated[Path, typer.Argument(metavar="FILE")]) -> Any:
    """Create or update agents, channels, connections, schedules and the time zone from a TOML file: all or none."""
    content = inputs.file_bytes(file)
    try:
        return _submit(hub, _parse(content))
    except Failure as error:
        raise Failure(f"{file}: {error} Nothing was changed.") from None


def _parse(content: bytes) -> Document:
    try:
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Failure(f"line {line}: is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise Failure("is nested too deeply.") from None
    except ValueError as error:
        last_line = text.rstrip().count("\n") + 1
        found = re.fullmatch(r"(.*) \(at (line .*|end of document)\)", str(error), re.DOTALL)
        problem, place = found.groups() if found else (str(error), "a value")
        raise Failure(f"{place.replace('end of document', f'line {last_line}')}: is not TOML: {problem}.") from None
    for table in _TABLES:
        entries = document.get(table, [])
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise Failure(f"{table}: start each one with [[{table}]], in double brackets.")
    if not any(document.values()):
        raise Failure("holds no [[agents]], [[channels]], [[connections]] or [[schedules]].")
    return document


def _submit(hub: Connection, document: Document) -> Any:
    for index, channel in enumerate(document.get("channels", [])):
        place = _place(document, f"channels[{index}]")
        if "since" in channel:
            channel["since"] = inputs.moment(channel["since"], f"{place}, since")
        if "secrets" in channel:
            channel["secrets"] = _secrets(channel["secrets"], f"{place}, secrets")
    for index, connection in enumerate(document.get("connections", [])):
        for key in connection.keys() & {"secret", "client_secret"}:
            connection[key] = inputs.secret_from(connection[key], _place(document, f"connections[{index}].{key}"))
    # What TOML has and JSON lacks, such as a date or `inf`, goes as text, for the hub to judge.
    fields = json.loads(json.dumps(document, default=lambda moment: moment.isoformat()), parse_constant=str)
    try:
        # The keys are the user's, so the hub must be the one to name a wrong one.
        return hub.call(routes.apply()._replace(fields=fields))
    except ApiError as error:
        if not error.fields:
            raise
        mistakes = (f"{_place(document, field)}: {_numbered(problem)}" for field, problem in error.fields)
        raise Failure(f"{'; '.join(mistakes).rstrip('.')}.") from None


def _secrets(named: object, place: str) -> dict[str, str]:
    if not isinstance(named, dict):
        raise Failure(f'{place}: must name environment variables, as in {{ password = "SMTP_PASSWORD" }}.')
    return {
        key: inputs.secret_from(variable, f"{place}.{key}" if re.fullmatch(r"[a-z_]{1,24}", key) else place)
        for key, variable in named.items()
    }


def _place(document: Document, field: str) -> str:
    """Turn `channels[1].settings.smtp` into `[[channels]] "sales", settings.smtp`."""
    if not (found := _ENTRY.match(field)):
        return field
    table, index, key = found[1], int(found[2]), field[found.end() :]
    name = document[table][index].get("name")
    is_telling = isinstance(name, str) and re.fullmatch(r"[a-z0-9._-]{1,64}", name) and key != "name"
    entry = f'[[{table}]] "{name}"' if is_telling else f"[[{table}]] number {index + 1}"
    return f"{entry}, {key}" if key else entry


def _numbered(problem: str) -> str:
    return _ENTRY.sub(lambda found: f"[[{found[1]}]] number {int(found[2]) + 1}, ", problem)
