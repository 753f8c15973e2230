"""`letterlock via`: call a service through a connection, with the task token on no command line."""

import re
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from letterlock.cli import inputs
from letterlock.cli.commands import group
from letterlock.cli.failure import Failure
from letterlock_client import routes
from letterlock_client.calls import Address
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError
from letterlock_client.refusals import Refusal
from letterlock_client.via import Via, checked_headers

app = group()


@app.command("via", no_args_is_help=True)
def via(
    name: Annotated[str, typer.Argument(metavar="CONNECTION")],
    path: Annotated[str, typer.Argument(metavar="PATH", help="Below the connection's URL, with any query.")],
    method: Annotated[
        str | None, typer.Option("--method", "-X", metavar="METHOD", show_default="GET, or POST with --data")
    ] = None,
    data: Annotated[
        str | None, typer.Option("--data", "-d", metavar="BODY", help="JSON by default. @FILE or - reads it.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="NAME:VALUE", help="Repeatable.")
    ] = None,
) -> None:
    """Call a service with a task's token, and print the body of its answer. Exit with 1 unless its status is 2xx."""
    if any(":" not in each for each in header or ()):
        raise Failure('--header takes NAME:VALUE, as in "Accept: application/json".')
    headers = checked_headers(each.partition(":")[::2] for each in header or ())
    if (body := _body(data)) is not None:
        headers.setdefault("Content-Type", "application/json")
    if not path.isprintable() or not re.fullmatch("[A-Za-z]*", method or ""):
        raise Failure("No URL may hold a control character, and a method is one word.")
    hub, service_url = Address(None), None
    if "://" in path:  # A next page, which the service has named by its own address.
        with Connection() as asked:
            service_url = asked.call(routes.connection(name))["url"]
    method = method or ("GET" if body is None else "POST")
    with (
        closing(Via(hub.url, name, None, service_url).client()) as client,
        hub.reaching(),
        client.stream(method, path, content=body, headers=headers) as answer,
    ):
        if refusal := Refusal.of(answer):
            raise ApiError(refusal.code, refusal.detail, answer.status_code)
        for chunk in answer.iter_bytes():
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    if not answer.is_success:
        raise Failure(f"{name} answered with HTTP {answer.status_code}.")


def _body(data: str | None) -> bytes | None:
    if data is None:
        return None
    if data in ("-", "@-"):
        return sys.stdin.buffer.read()
    return inputs.file_bytes(Path(data[1:])) if data.startswith("@") else data.encode()
