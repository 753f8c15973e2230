"""Read what an agent asks for, as far as is needed to decide it."""

import asyncio
import json
import re
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from urllib.parse import quote, unquote_plus

from letterlock_client.units import size
from letterlock_hub.connections import rules
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import BadRequest, TooLarge
from letterlock_outbox.calls.request import Request
from letterlock_service.runtime.call_traffic import Traffic
from letterlock_service.via import headers
from letterlock_service.via.client import Client

LONGEST_TARGET = 8192
WHOLE_BYTES = 2**20
"""A body up to this size is read whole before anything leaves."""
MOST_PROMPT_BYTES = 32 * 2**20
MOST_BODY_BYTES = 2 * 2**30
IDLE_SECONDS = 60.0
READING_SECONDS = 600.0
"""For what is read before the call is decided."""
PAUSE_SECONDS = 0.05
"""A chunked body that pauses this long is not waited for, since its sender may be waiting for the service."""

_KEPT_IN_A_URL = "%/:@!$&'()*+,;=?[]"
_OVERRIDE = re.compile(r" *(?:[_.]method|\$httpmethod|x-http-method(?:-override)?)(?:[\[\0].*)?", re.IGNORECASE)
_FIELD = re.compile(r"(?:^|[&;])([^&;=]{1,100}+)=")
_PART = re.compile(r'form-data; *name="?([^"\r;]{1,100}+)', re.IGNORECASE)
_COST_OF_A_PIECE = 1024


def request_of(client: Client, connection: Connection) -> Request:
    """Without its body."""
    path, query = (quote(each, _KEPT_IN_A_URL, "latin-1") for each in (client.path, client.query))
    passed = headers.of_request(client.headers, connection)
    if rules.is_fetch(connection, client.method, path):  # So that no API takes it for a write of its own.
        passed["content-type"] = "application/x-git-upload-pack-request"
    url = rules.base_url(connection, path) + path + (f"?{query}" if query else "")
    return Request(client.method, path, url, passed)


def check(client: Client, request: Request) -> None:
    """Refuse what no rule could judge."""
    if len(client.path) + len(client.query) > LONGEST_TARGET:
        raise TooLarge(f"The path and the query may have {LONGEST_TARGET} characters. Send the rest in a body.")
    rules.check(request.path)
    if request.method in ("TRACE", "CONNECT") or any(
        name == "upgrade" and text.lower() != "h2c" for name, text in client.headers
    ):
        raise BadRequest("TRACE, CONNECT and WebSockets do not pass through a connection. Use plain HTTP requests.")
    if not all(text.isascii() or _is_utf8(text) for text in request.headers.values()):
        raise BadRequest("A header is neither ASCII nor UTF-8. Encode it.")
    _refuse_override(map(unquote_plus, _FIELD.findall(client.query)))


def check_body(request: Request, content: bytes) -> None:
    """`content` is the body, or its beginning, uncompressed."""
    kind = request.headers.get("content-type", "").lower()
    if "multipart" in kind:
        _refuse_override(_PART.findall(content.decode("latin-1")))
    if "urlencoded" in kind or (request.method == "POST" and not kind):
        _refuse_override(map(unquote_plus, _FIELD.findall(content.decode("latin-1"))))
    if "json" in kind and (b"_method" in content or b"\\u00" in content):
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(content), dict):
                _refuse_override(fields)


def declared_length(client: Client) -> int | None:
    return next((int(float(text)) for name, text in client.headers if name == "content-length"), None)


async def with_body(
    client: Client, connection: Connection, request: Request, traffic: Traffic, stack: ExitStack
) -> Request:
    """A model call is read whole. So is a call that will be held, if it is small enough to be kept."""
    is_prompt = rules.is_model_call(connection, request.method, request.path)
    most, length = MOST_PROMPT_BYTES if is_prompt else MOST_BODY_BYTES, declared_length(client)
    require_within(length or 0, most)
    may_pause = length is None and not is_prompt and rules.decide(connection, request.method, request.path) == "allow"
    pieces: list[bytes] = []
    read, began = 0, time.monotonic()
    while not client.has_sent_all and (is_prompt or read <= WHOLE_BYTES):
        if time.monotonic() - began > READING_SECONDS:
            raise BadRequest(f"The body took more than {READING_SECONDS:.0f} seconds to arrive. Send it again.")
        try:
            piece = await next_piece(client, PAUSE_SECONDS if may_pause and read else None)
        except TimeoutError:
            break
        stack.enter_context(traffic.memory(len(piece) + _COST_OF_A_PIECE))
        pieces.append(piece)
        require_within(read := read + len(piece), most)
    is_chunked = any(name == "transfer-encoding" for name, _ in client.headers)
    if client.has_sent_all and (read < (length or 0) or (is_chunked and "upgrade" in dict(client.headers))):
        raise BadRequest("A request with `Upgrade` cannot have a body. Send it as HTTP/1.1.")
    return replace(request, body=b"".join(pieces), is_whole=client.has_sent_all)


async def next_piece(client: Client, patience: float | None = None) -> bytes:
    try:
        async with asyncio.timeout(patience or IDLE_SECONDS):
            return await client.receive()
    except TimeoutError:
        if patience:
            raise
        raise BadRequest(f"No more of the body came for {IDLE_SECONDS:.0f} seconds. Send it again.") from None


def require_within(length: int, most: int) -> None:
    if length > most:
        raise TooLarge(f"The body of this call may have {size(most)}. Send less.")


def _refuse_override(names: Iterable[str]) -> None:
    if any(map(_OVERRIDE.fullmatch, names)):
        raise BadRequest("A field such as `_method` would hide the method from the rules. Use the method itself.")


def _is_utf8(text: str) -> bool:
    return not any("\udc80" <= character <= "\udcff" for character in text)
