"""One token's connection to a hub, in plain JSON. Paths are those under /v1, and every failure is an `ApiError`.

asyncio and httpx are imported where they are used, since a command that makes one call needs neither.
"""

import logging
import time
from collections.abc import Iterator
from json import dumps
from random import random
from typing import IO, TYPE_CHECKING, Any, Self, TypeVar

from pydantic_core import ValidationError, to_json, to_jsonable_python

from letterlock_client import routes, tracing
from letterlock_client.backoff import backoff
from letterlock_client.calls import (
    LARGEST_PAGE,
    LONGEST_TEXT_PAGE,
    TIMEOUT_SECONDS,
    Address,
    bearer,
    given,
    keyed,
    with_query,
)
from letterlock_client.errors import ApiError
from letterlock_client.sync_transport import Sink, sync_transport_to
from letterlock_client.transport import OverHttpx, Request, Response, Transport

if TYPE_CHECKING:
    import httpx
    from pydantic import BaseModel

log = logging.getLogger("letterlock_client")

FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0

_JSON = {"Content-Type": "application/json"}
_Model = TypeVar("_Model", bound="BaseModel")


class Connection:
    """Synchronous. It tries each call once."""

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = TIMEOUT_SECONDS) -> None:
        self._bearer, self._hub, self._timeout = bearer(token), Address(url), timeout
        self.url = self._hub.url
        self._carrier = sync_transport_to(self._hub)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._carrier.close()

    def call(self, call: routes.Call, *, key: str | None = None, wait: float = 0) -> Any:
        """`key` is the Idempotency-Key, and `wait` how long the hub was asked to hold the call. A 204 is None."""
        headers = keyed(key) | tracing.headers()
        return self._hub.json(self._send(call.method, call.path, headers=headers, wait=wait, **call.parts))

    def get(self, path: str, **query: Any) -> Any:
        """A filter that is None is left out."""
        return self._hub.json(self._send("GET", path, params=given(**query)))

    def items(self, path: str, *, after: str | None = None, **query: Any) -> Iterator[Any]:
        """Yield every item of a list, reading page after page."""
        while True:
            page = self.get(path, **{"limit": LARGEST_PAGE, **query}, after=after)
            yield from page["items"]
            if (after := page["next"]) is None:
                return

    def post(self, path: str, body: Any = None, *, key: str | None = None, wait: float = 0) -> Any:
        return self._hub.json(self._send("POST", path, json=body, headers=keyed(key) | tracing.headers(), wait=wait))

    def put(self, path: str, body: Any) -> Any:
        return self._hub.json(self._send("PUT", path, json=body))

    def patch(self, path: str, body: Any) -> Any:
        return self._hub.json(self._send("PATCH", path, json=body))

    def delete(self, path: str) -> Any:
        return self._hub.json(self._send("DELETE", path))

    def upload(self, filename: str, content: bytes) -> Any:
        """Store an attachment. Its media type is guessed from its name."""
        return self._hub.json(self._send("POST", routes.upload.path, form=_form(filename, content)))

    def download(self, path: str, **query: Any) -> bytes:
        return self._send("GET", path, params=given(**query)).content

    def text(self, attachment: str) -> str:
        """All of an attachment's, read page after page."""
        pages = [self.get(path := routes.attachment_text(attachment).path, limit=LONGEST_TEXT_PAGE)]
        while after := pages[-1]["next"]:
            pages.append(self.get(path, after=after, limit=LONGEST_TEXT_PAGE))
        return "".join(page["text"] for page in pages)

    def stream_to(self, file: IO[bytes], path: str, body: Any, *, wait: float = 0) -> int:
        """POST, and write the answer as it comes. Return its size."""
        size = 0

        def write(piece: bytes) -> None:
            nonlocal size
            size += file.write(piece)

        self._send("POST", path, json=body, wait=wait, sink=write)
        return size

    def _send(
        self,
        method: str,
        path: str,
        *,
        wait: float = 0,
        headers: dict[str, str] | None = None,
        params: dict[str, Any] | None = None,
        json: Any = None,
        form: tuple[dict[str, str], bytes] | None = None,
        sink: Sink | None = None,
    ) -> Response:
        if json is not None:
            form = _JSON, dumps(json, ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode()
        kind, content = form or ({}, None)
        url = f"{self.url}/v1/{with_query(path.lstrip('/'), params or {})}"
        request = Request(method, url, self._bearer | (headers or {}) | kind, content, self._timeout + wait)
        return self._hub.successful(self._carrier.send(request, sink))


class AsyncConnection:
    """For `patience` seconds it repeats a call that the hub could not take, so give a key to what must happen once."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = TIMEOUT_SECONDS,
        patience: float = 0,
        transport: "httpx.AsyncBaseTransport | None" = None,
    ) -> None:
        self._bearer, self._hub, self._timeout, self._patience = bearer(token), Address(url), timeout, patience
        self.url, self.transport = self._hub.url, transport
        self._carrier = _transport_to(self._hub, transport)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._carrier.close()

    def using(self, token: str) -> Self:
        """The same sockets under another token. Closing either closes both."""
        return self._with(_bearer=bearer(token))

    @property
    def token(self) -> str:
        return self._bearer["Authorization"].removeprefix("Bearer ")

    @property
    def patience(self) -> float:
        return self._patience

    def with_patience(self, seconds: float) -> Self:
        """The same sockets, with another patience."""
        return self._with(_patience=seconds)

    async def call(self, call: routes.Call, *, key: str | None = None, wait: float = 0) -> Any:
        return self._hub.json(await self._make(call, key, wait))

    async def ask(self, model: type[_Model], call: routes.Call, *, key: str | None = None, wait: float = 0) -> _Model:
        return self._parsed(model, await self._make(call, key, wait))

    async def poll(self, model: type[_Model], call: routes.Call, *, wait: float) -> _Model | None:
        """As `ask`, for a route that answers 204 if nothing came in time."""
        answer = await self._make(call, None, wait)
        return None if answer.status_code == 204 else self._parsed(model, answer)

    async def post_encoded(self, model: type[_Model], path: str, body: bytes) -> _Model:
        return self._parsed(model, await self._send(self._request("POST", path, body)))

    async def get(self, path: str, **query: Any) -> Any:
        return await self.call(routes.Call("GET", path, given(**query)))

    async def post(self, path: str, body: Any = None, *, key: str | None = None, wait: float = 0) -> Any:
        return await self.request("POST", path, body, key=key, wait=wait)

    async def request(
        self, method: str, path: str, body: Any = None, *, key: str | None = None, wait: float = 0
    ) -> Any:
        content = None if body is None else encoded(body)
        return self._hub.json(await self._send(self._request(method, path, content, key, wait)))

    async def exchange(self, url: str, body: Any, *, timeout: float) -> "httpx.Response":
        """POST once to a whole URL of the hub's, such as a connection's, and return its answer, whatever its status."""
        import httpx

        answer = await self._carrier.send(self._request("POST", "", encoded(body))._replace(url=url, timeout=timeout))
        kind = {"content-type": answer.headers.get("content-type", "")}
        return httpx.Response(answer.status_code, headers=kind, content=answer.content)

    async def upload(self, filename: str, content: bytes) -> Any:
        kind, form = _form(filename, content)
        request = self._request("POST", routes.upload.path, form)
        request.headers.update(kind)
        return self._hub.json(await self._send(request))

    async def download(self, path: str, **query: Any) -> bytes:
        return (await self._make(routes.Call("GET", path, given(**query)), None, 0)).content

    async def stream_to(self, file: IO[bytes], path: str, body: Any, *, wait: float = 0) -> int:
        """POST, once, and write the answer as it comes. Return its size."""
        import asyncio

        size = 0

        async def write(chunk: bytes) -> None:
            nonlocal size
            size += await asyncio.to_thread(file.write, chunk)

        request = self._request("POST", path, encoded(body), wait=wait)
        self._hub.successful(await self._carrier.send(request._replace(sink=write)))
        return size

    def _with(self, **changes: Any) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    def _parsed(self, model: type[_Model], answer: Response) -> _Model:
        try:
            return model.model_validate_json(answer.content)
        except ValidationError:  # What is not even JSON is an `ApiError`.
            return model.model_validate(self._hub.json(answer))

    async def _make(self, call: routes.Call, key: str | None, wait: float) -> Response:
        if "json" in call.parts:
            return await self._send(self._request(call.method, call.path, encoded(call.fields), key, wait))
        path = with_query(call.path, to_jsonable_python(call.fields))
        return await self._send(self._request(call.method, path, None, key, wait))

    def _request(
        self, method: str, path: str, content: bytes | None, key: str | None = None, wait: float = 0
    ) -> Request:
        headers = self._bearer | keyed(key) | tracing.headers() | ({} if content is None else _JSON)
        return Request(method, f"{self.url}/v1/{path.lstrip('/')}", headers, content, self._timeout + wait)

    async def _send(self, request: Request) -> Response:
        failures, gives_up_at = 0, None
        while True:
            try:
                answer = self._hub.successful(await self._carrier.send(request))
                if gives_up_at is not None:
                    log.warning("The hub answers again.")
                return answer
            except ApiError as error:
                failures, gives_up_at = failures + 1, gives_up_at or time.monotonic() + self._patience
                pause = backoff(failures, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, random())
                if not error.is_transient or time.monotonic() + pause > gives_up_at:
                    raise
                if failures == 1:
                    log.warning("%s Trying again.", error.detail)
            import asyncio

            await asyncio.sleep(pause)


def _transport_to(hub: Address, in_process: "httpx.AsyncBaseTransport | None") -> Transport:
    if in_process or hub.may_use_proxy:
        return OverHttpx(hub, in_process)
    from letterlock_client.direct import Direct  # Here, since a command that makes one call needs no aiohttp.

    return Direct(hub)


def _form(filename: str, content: bytes) -> tuple[dict[str, str], bytes]:
    import httpx

    form = httpx.Request("POST", "/", files={"file": (filename, content)})
    return {"Content-Type": form.headers["Content-Type"]}, form.read()


def encoded(body: Any) -> bytes:
    """Raises `ValueError` for what JSON cannot hold."""
    content = to_json(body)
    if b"NaN" in content or b"Infinity" in content:  # Perhaps only within a string.
        dumps(to_jsonable_python(body), allow_nan=False)
    return content
