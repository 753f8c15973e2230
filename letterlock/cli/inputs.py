"""Read what a user gives: text, times, JSON and secrets. No refusal repeats a value."""

import json
import math
import os
import re
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from letterlock.cli.failure import Failure
from letterlock_client.units import DAY

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": DAY}


def text_or_stdin(argument: str) -> str:
    if argument != "-":
        return argument
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure("Standard input is not UTF-8 text. Convert it, or send a file with --attach.") from None


def file_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def file_text(path: Path) -> str:
    try:
        text = file_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Failure(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n")


def instructions(path: Path) -> str:
    if not (text := file_text(path)).strip():
        raise Failure(f"{path} is empty. Write the instructions in it, or leave out --instructions.")
    return text


def moment(given: object, place: str) -> str:
    """Return RFC 3339. With no offset a time is UTC, so that a file means the same on every machine."""
    try:
        parsed = datetime.fromisoformat(given.isoformat() if isinstance(given, date) else given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise Failure(f"{place}: must be a date or a time, such as 2026-01-05 or 2026-01-05T09:00:00+01:00.") from None
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat()


def json_value(text: str | None, place: str) -> Any:
    try:
        found = None if text is None else json.loads(text)
        json.dumps(found, allow_nan=False)
    except (ValueError, RecursionError):
        raise Failure(f"{place}: is not valid JSON. Write it as in '{{\"order\": 1042}}' or '\"some text\"'.") from None
    return found


def secret_from(variable: object, place: str) -> str:
    """What should be a variable's name may be the secret itself, however much it looks like a name."""
    if isinstance(variable, str) and re.fullmatch(r"\w+", variable) and (secret := os.environ.get(variable)):
        return secret
    raise Failure(
        f"{place}: names no environment variable that is set. Export the secret, and give only the variable's name."
    )


def asked_secret(key: str, flag: str, otherwise: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(key, hide_input=True, err=True))
    if not (piped := sys.stdin.readline().rstrip("\r\n")):
        raise Failure(f"{flag} found nothing on standard input. Pipe the secret in, or {otherwise}.")
    return piped


def seconds(purpose: str) -> Any:
    return typer.Option(metavar="SECONDS", min=0, callback=_finite, help=purpose)


def _finite(number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise typer.BadParameter("must be a finite number")
    return number


def duration(text: str) -> float | None:
    """The seconds in text such as 90s, 15m, 1.5h or 2d, or None if it is no such text."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd])", text.strip())
    return float(found[1]) * _SECONDS_IN[found[2]] if found else None


def span(text: str) -> float | None:
    """As `duration`, and a bare number is seconds."""
    return duration(f"{text}s" if text[-1:].isdigit() else text)


def span_of(text: str | None, flag: str) -> float | None:
    if text is None:
        return None
    if (found := span(text)) is None:
        raise Failure(f"{flag}: must be a duration, such as 90s, 15m, 2h or 1d.")
    return found


Retry = Annotated[
    str | None,
    typer.Option(metavar="WAITS", help="Between a task's attempts, as in 10,30,5m,1h; or never, or default."),
]


def retry(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    if text in ("never", "default"):
        return {"retry": [] if text == "never" else None}
    if None in (waits := [span(each.strip()) for each in text.split(",")]):
        raise Failure("--retry takes the waits between attempts, as in 10,30,5m,1h, or `never`, or `default`.")
    return {"retry": waits}


def since(purpose: str = "") -> Any:
    forms = "An age such as 30m, 1h or 2d, or an ISO date or time; UTC unless it says otherwise."
    return typer.Option(metavar="TIME", callback=_since, help=f"{purpose} {forms}".strip())


def _since(text: str | None) -> str | None:
    if text is None:
        return None
    try:
        if (age := duration(text)) is None:
            return moment(text, "--since")
        return (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
    except Failure as error:
        raise Failure(f"{error} An age such as 30m, 1h or 2d will do too.") from None
    except OverflowError:
        raise Failure("--since: is too long ago.") from None


Id = Annotated[str, typer.Argument(metavar="ID")]
Name = Annotated[str, typer.Argument(metavar="NAME")]
Only = Annotated[str | None, typer.Option(help="Show only these.")]
Search = Annotated[
    str | None, typer.Option(help="Words that must all occur in the addresses, subject, text or file names.")
]
Since = Annotated[str | None, since()]


def pair(option: str, flag: str, example: str) -> tuple[str, Any]:
    key, equals, value = option.partition("=")
    if not equals:
        raise Failure(f"{flag} takes KEY=VALUE, such as {example}.")
    # The hub reads numbers and booleans from text, and only it knows that a username of digits is neither.
    return key, json_value(value, flag) if value.startswith(("[", "{")) else value
