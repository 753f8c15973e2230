"""httpx clients for one of the hub's connections. They show the task token to that connection's path alone.

httpx is imported where it is used, since most workers call no connection.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar
from urllib.parse import quote

from letterlock_client import refusals, tracing
from letterlock_client.calls import Address, bearer
from letterlock_client.errors import ApiError

if TYPE_CHECKING:
    import httpx

    from letterlock_client.models import UsableConnection

ANSWER_SECONDS = 600.0
"""A model may think for minutes before its first byte."""

_Either = TypeVar("_Either", "httpx.Client", "httpx.AsyncClient")


class SdkOptions(TypedDict):
    base_url: str
    api_key: str


def base_url(hub_url: str, name: str) -> str:
    if name in ("", ".", ".."):
        raise ApiError("bad_id", "Give the name of a connection.")
    return f"{hub_url}/v1/via/{quote(name, safe='')}"


def checked_headers(given: Iterable[tuple[str, str]]) -> httpx.Headers:
    """From a model or a command line."""
    import httpx

    headers = httpx.Headers()
    for name, value in given:
        if not (re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and re.fullmatch(r"[\t -~]*", value)):
            raise ApiError("invalid_request", "Nothing was sent. A header's name is one word, and its value is ASCII.")
        if name.lower() not in ("host", "content-length", "transfer-encoding"):
            headers[name] = value.strip()
    return headers


@dataclass(frozen=True)
class Via:
    hub_url: str
    name: str
    token: str | None = field(repr=False)
    service_url: str | None = None
    """The service's own. Its answers name pages and redirects by it."""

    @classmethod
    def of(cls, hub_url: str, name: str, token: str, known: Iterable[UsableConnection]) -> Via:
        return cls(hub_url, name, token, next((each.url for each in known if each.name == name), None))

    @property
    def url(self) -> str:
        return base_url(self.hub_url, self.name)

    def client(self) -> httpx.Client:
        from letterlock_client.shared_httpx import SharedClient

        def read_refusal(answer: httpx.Response) -> None:
            if refusals.is_problem(answer):
                answer.read()

        return SharedClient(**self._options(self._address, read_refusal))

    def async_client(self, transport: httpx.AsyncBaseTransport | None = None) -> httpx.AsyncClient:
        from letterlock_client.shared_httpx import SharedAsyncClient

        async def address(request: httpx.Request) -> None:
            self._address(request)

        async def read_refusal(answer: httpx.Response) -> None:
            if refusals.is_problem(answer):
                await answer.aread()

        return SharedAsyncClient(transport=transport, **self._options(address, read_refusal))

    def _options(self, before: Callable[..., Any], after: Callable[..., Any]) -> dict[str, Any]:
        import httpx

        hooks, timeout = {"request": [before], "response": [after]}, httpx.Timeout(ANSWER_SECONDS, connect=10)
        return Address(self.hub_url).http_options | {"base_url": self.url, "timeout": timeout, "event_hooks": hooks}

    def _address(self, request: httpx.Request) -> None:
        """A hook, and not a default header or `auth`, since only a hook sees each redirect too."""
        import httpx

        if _below(self.url, request.url) is None:
            if (rest := _below(self.service_url, request.url)) is None:
                raise ApiError(
                    "invalid_request", f"That URL is outside the connection {self.name}. Give a path below it."
                )
            request.url = httpx.URL(self.url + rest)
            request.headers["Host"] = request.url.netloc.decode()
        request.headers.update(tracing.headers() | bearer(self.token))


class Clients:
    """One task's, which share their sockets among calls and end with the task."""

    def __init__(self) -> None:
        self._blocking: dict[str, httpx.Client] = {}
        self._asynchronous: dict[str, httpx.AsyncClient] = {}

    def blocking(self, via: Via) -> httpx.Client:
        return _kept(self._blocking, via.name, via.client)

    def asynchronous(self, via: Via) -> httpx.AsyncClient:
        return _kept(self._asynchronous, via.name, via.async_client)

    async def close(self) -> None:
        while self._blocking:
            self._blocking.popitem()[1].close()
        while self._asynchronous:
            await self._asynchronous.popitem()[1].aclose()


def _kept(clients: dict[str, _Either], name: str, make: Callable[[], _Either]) -> _Either:
    if name not in clients or clients[name].is_closed:
        clients[name] = make()
    return clients[name]


def _below(base: str | None, url: httpx.URL) -> str | None:
    """Return the rest of its path and its query, unless it is elsewhere."""
    import httpx

    if base is None:
        return None
    top = httpx.URL(base)
    path, start = url.raw_path.decode(), top.raw_path.decode().rstrip("/")
    is_there = (url.scheme, url.netloc) == (top.scheme, top.netloc) and path.startswith(start)
    return rest if is_there and (rest := path[len(start) :])[:1] in ("", "/", "?") else None
