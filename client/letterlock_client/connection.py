"""One token's connection to a hub, in plain JSON. Paths are those under /v1, and every failure is an `ApiError`."""

import asyncio
import copy
import logging
import time
from collections.abc import Iterator
from random import random
from typing import IO, Any, Self

import httpx
from pydantic_core import to_jsonable_python

from letterlock_client import routes, tracing
from letterlock_client.backoff import backoff
from letterlock_client.calls import LARGEST_PAGE, LONGEST_TEXT_PAGE, TIMEOUT_SECONDS, Address, bearer, given, keyed
from letterlock_client.errors import ApiError

log = logging.getLogger("letterlock_client")

FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0


class Connection:
    """Synchronous. It tries each call once."""

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = TIMEOUT_SECONDS) -> None:
        headers, self._hub, self._timeout = bearer(token), Address(url), timeout
        self.url = self._hub.url
        self._http = httpx.Client(headers=headers, **self._hub.http_options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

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
        return self._hub.json(self._send("POST", routes.upload.path, files={"file": (filename, content)}))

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
        with self._hub.reaching(), self._http.stream("POST", path, json=body, timeout=self._timeout + wait) as answer:
            if not answer.is_success:
                answer.read()
            return sum(map(file.write, self._hub.successful(answer).iter_bytes()))

    def _send(self, method: str, path: str, *, wait: float = 0, **parts: Any) -> httpx.Response:
        with self._hub.reaching():
            return self._hub.successful(self._http.request(method, path, timeout=self._timeout + wait, **parts))


class AsyncConnection:
    """For `patience` seconds it repeats a call that the hub could not take, so give a key to what must happen once."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = TIMEOUT_SECONDS,
        patience: float = 0,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._bearer, self._hub, self._timeout, self._patience = bearer(token), Address(url), timeout, patience
        self.url, self.transport = self._hub.url, transport
        # Without a bound, so that long polls cannot keep a heartbeat waiting for a connection.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=4)
        self._http = httpx.AsyncClient(transport=transport, limits=limits, **self._hub.http_options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    def using(self, token: str) -> Self:
        """The same sockets under another token. Closing either closes both."""
        other = copy.copy(self)
        other._bearer = bearer(token)
        return other

    @property
    def token(self) -> str:
        return self._bearer["Authorization"].removeprefix("Bearer ")

    def with_patience(self, seconds: float) -> Self:
        """The same sockets, with another patience."""
        other = copy.copy(self)
        other._patience = seconds
        return other

    async def call(self, call: routes.Call, *, key: str | None = None, wait: float = 0) -> Any:
        parts = to_jsonable_python(call.parts)
        return self._hub.json(await self._send(call.method, call.path, key=key, wait=wait, **parts))

    async def get(self, path: str, **query: Any) -> Any:
        return self._hub.json(await self._send("GET", path, params=to_jsonable_python(given(**query))))

    async def post(self, path: str, body: Any = None, *, key: str | None = None, wait: float = 0) -> Any:
        return await self.request("POST", path, body, key=key, wait=wait)

    async def request(
        self, method: str, path: str, body: Any = None, *, key: str | None = None, wait: float = 0
    ) -> Any:
        return self._hub.json(await self._send(method, path, json=to_jsonable_python(body), key=key, wait=wait))

    async def exchange(self, url: str, body: Any, *, timeout: httpx.Timeout) -> httpx.Response:
        """POST once to a whole URL of the hub's, such as a connection's, and return its answer. httpx's errors pass."""
        headers = self._bearer | tracing.headers()
        return await self._http.post(url, json=body, headers=headers, timeout=timeout)

    async def upload(self, filename: str, content: bytes) -> Any:
        return self._hub.json(await self._send("POST", routes.upload.path, files={"file": (filename, content)}))

    async def download(self, path: str, **query: Any) -> bytes:
        return (await self._send("GET", path, params=given(**query))).content

    async def stream_to(self, file: IO[bytes], path: str, body: Any, *, wait: float = 0) -> int:
        """POST, once, and write the answer as it comes. Return its size."""
        request = self._http.stream("POST", path, json=body, headers=self._bearer, timeout=self._timeout + wait)
        with self._hub.reaching():
            async with request as answer:
                if not answer.is_success:
                    await answer.aread()
                size = 0
                async for chunk in self._hub.successful(answer).aiter_bytes():
                    size += await asyncio.to_thread(file.write, chunk)
                return size

    async def _send(
        self, method: str, path: str, *, key: str | None = None, wait: float = 0, **parts: Any
    ) -> httpx.Response:
        parts |= {"headers": self._bearer | keyed(key) | tracing.headers(), "timeout": self._timeout + wait}
        failures, gives_up_at = 0, None
        while True:
            try:
                with self._hub.reaching():
                    answer = self._hub.successful(await self._http.request(method, path, **parts))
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
            await asyncio.sleep(pause)
