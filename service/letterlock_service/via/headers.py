"""Which headers pass the hub, in each direction."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import urljoin

from letterlock_hub.connections import rules
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import BadRequest
from letterlock_hub.identity.tokens import PREFIXES

Headers = Sequence[tuple[str, str]]
"""With names in lower case."""

_HOP_BY_HOP = "connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings"
_NOT_TO_THE_SERVICE = re.compile(
    rf"{_HOP_BY_HOP}|host|content-length|expect|accept-encoding|authorization|x-api-key|cookie2?|proxy"
    # These would have a service act on another method, path, host or client than the one that was judged.
    r"|x-(http-)?method(-override)?|x-(original|rewrite|override|forwarded|envoy|middleware)-.*|x-(http-)?host(-.*)?"
    r"|forwarded|via|(x-real|x-client|true-client|cf-connecting)-ip|request-range"
)
_NOT_TO_THE_AGENT = re.compile(
    rf"{_HOP_BY_HOP}|date|set-cookie2?|letterlock-.*|cache-control|expires|x-content-type-options"
    # A browser or a reverse proxy would take these for the hub's own.
    r"|alt-svc|strict-transport-security|clear-site-data|access-control-.*|content-security-policy.*|refresh|nel"
    r"|report-to|reporting-endpoints|service-worker-allowed|x-accel-.*|x-sendfile|(cdn-cache|surrogate)-control"
)
_NAME = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_A_TOKEN = re.compile(rf"(?:(?i:bearer|token) +)?({PREFIXES['task']}[0-9a-f]+)")
_LINK = re.compile(r"<([^<>]*)>")

OF_EVERY_ANSWER = (
    ("cache-control", "no-store"),
    ("content-security-policy", "sandbox; default-src 'none'"),
    ("x-content-type-options", "nosniff"),
    ("x-accel-buffering", "no"),
)
"""An answer is an outsider's, and comes from the console's origin."""


def token_in(headers: Headers) -> str | None:
    """A task token, wherever a client puts its key. Failing that, any other key, so that it can be told why not."""
    keys = list(filter(str.isascii, _keys(headers)))
    return next((key for key in keys if key.startswith(PREFIXES["task"])), next(filter(None, keys), None))


def _keys(headers: Headers) -> Iterator[str]:
    for name, text in headers:
        if found := _A_TOKEN.fullmatch(text):
            yield found[1]
        elif name == "x-api-key":
            yield text
        elif name == "authorization":
            scheme, _, rest = text.partition(" ")
            if scheme.lower() != "basic":
                yield rest.strip()
                continue
            with suppress(ValueError):
                yield from reversed(base64.b64decode(rest).decode().split(":", 1))


def of_request(headers: Headers, connection: Connection) -> dict[str, str]:
    """Some servers read `_` in a name as `-`, so it hides no header."""
    dropped = {connection.auth.removeprefix("header:").lower().replace("_", "-"), *_named_by_connection(headers)}
    passed: dict[str, str] = {}
    for name, text in headers:
        plain = name.replace("_", "-")
        if not (plain in dropped or _NOT_TO_THE_SERVICE.fullmatch(plain) or _A_TOKEN.fullmatch(text)):
            passed[name] = f"{passed[name]}, {text}" if name in passed else text
    return passed


def of_answer(raw: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    headers = [(name.decode("latin-1").lower(), text.decode("latin-1").strip(" \t")) for name, text in raw]
    dropped = _named_by_connection(headers)
    return [
        (name, text)
        for name, text in headers
        if _NAME.fullmatch(name) and not (name in dropped or _NOT_TO_THE_AGENT.fullmatch(name) or _CONTROL.search(text))
    ]


def leading_back(headers: Headers, connection: Connection, url: str, via_url: str) -> list[tuple[str, str]]:
    """Make the addresses in an answer to `url` lead through the hub, if they are within the connection."""

    def through_the_hub(reference: str) -> str:
        with suppress(ValueError, BadRequest):
            reference = urljoin(url, reference)  # Or the client would take a relative one to be the hub's.
            for base in filter(None, (connection.url, connection.git_url)):
                rest = reference.removeprefix(base)
                path = re.split("[?#]", rest)[0]
                if rest != reference and path[:1] in ("", "/") and rules.base_url(connection, path) == base:
                    rules.check(path)
                    return via_url + rest
        return reference

    def changed(name: str, text: str) -> str:
        if name == "link":
            return _LINK.sub(lambda link: f"<{through_the_hub(link[1])}>", text)
        return through_the_hub(text) if name in ("location", "content-location", "operation-location") else text

    return [(name, changed(name, text)) for name, text in headers]


def _named_by_connection(headers: Headers) -> set[str]:
    return {each.strip().lower() for name, text in headers if name == "connection" for each in text.split(",")}
