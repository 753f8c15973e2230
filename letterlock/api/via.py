"""`/v1/via/NAME/PATH`, in plain ASGI, since any method, any body and any answer pass through it."""

import asyncio
import json
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from fastapi import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from letterlock.api import problems
from letterlock.api.protocol import HANG_UP
from letterlock_client import tracing
from letterlock_hub.errors import (
    CallFailed,
    CallUnknown,
    HubError,
    NotFound,
    OverBudget,
    TooManyCalls,
    Unauthenticated,
    Unavailable,
)
from letterlock_outbox.calls.budgets import Reserved
from letterlock_service.via import relaying
from letterlock_service.via.client import HungUp
from letterlock_service.via.headers import OF_EVERY_ANSWER, Headers

PREFIX = "/v1/via/"

_GIT_SERVICE = re.compile(r"/(git-(?:upload|receive)-pack)$")
_FINAL_FAILURES = ("address_refused", "tls_failed", "bad_credential", "bad_answer")


class _Via:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        client = _Client(request, receive, send)
        try:
            if not (scope["raw_path"].startswith(PREFIX.encode()) and client.name.isprintable()):
                raise NotFound("connection")
            with suppress(HungUp):
                await relaying.relay(
                    request.app.state.hub, client, tracing.validated(request.headers.get("traceparent"))
                )
        except HubError as error:
            await (client.break_off() if client.has_begun else _refuse(request, client, error))


ROUTES = [Route(PREFIX + "{target:path}", _Via(), name="via", include_in_schema=False)]


class _Client:
    def __init__(self, request: Request, receive: Receive, send: Send) -> None:
        self._request, self._receive, self._send = request, receive, send
        scope = request.scope
        name, slash, path = scope["raw_path"].decode("latin-1").removeprefix(PREFIX).partition("/")
        self.method: str = scope["method"]
        self.name, self.path = unquote(name), slash + path
        self.query: str = scope["query_string"].decode("latin-1")
        self.headers: Headers = [
            (name.decode("latin-1"), text.decode(errors="surrogateescape")) for name, text in scope["headers"]
        ]
        self.hub_url = _hub_url(request)
        self.has_sent_all = self.has_begun = False
        self._all_sent = asyncio.Event()

    async def receive(self) -> bytes:
        if (message := await self._receive())["type"] == "http.disconnect":
            raise HungUp
        if not message.get("more_body"):
            self.has_sent_all = True
            self._all_sent.set()
        return bytes(message.get("body", b""))

    async def gone(self) -> None:
        await self._all_sent.wait()
        await self._until_closed()

    async def begin(self, status: int, headers: Headers) -> None:
        self.has_begun = True
        raw = [(name.encode(), text.encode("latin-1", "replace")) for name, text in (*headers, *OF_EVERY_ANSWER)]
        await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def send(self, chunk: bytes, *, is_last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not is_last})

    async def break_off(self) -> None:
        """So that the client cannot take a part of the answer for the whole."""
        with suppress(RuntimeError):  # It has closed already.
            self._request.scope["extensions"][HANG_UP]["call"]()
        await self._until_closed()

    async def _until_closed(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


def _hub_url(request: Request) -> str:
    """A confined command may reach the hub at another address than the public one."""
    public, host = request.app.state.hub.public_url, request.headers.get("host", "")
    return public if public and host in ("", urlsplit(public).netloc) else f"{request.scope['scheme']}://{host}"


async def _refuse(request: Request, client: _Client, error: HubError) -> None:
    """In a form that the client shows to its user."""
    is_git = request.headers.get("user-agent", "").startswith("git/")
    is_passing = _may_be_repeated(error)
    headers = [("x-should-retry", "true" if is_passing or isinstance(error, Reserved) else "false")]
    if seconds := error.retry_after if isinstance(error, OverBudget) else int(is_passing):
        headers.append(("retry-after", str(seconds)))
    if isinstance(error, Unauthenticated):
        headers.append(("www-authenticate", 'Basic realm="Letterlock"'))
    if not (is_git and isinstance(error, Unauthenticated) and "authorization" not in request.headers):
        problems.note(request, error)  # Git always asks without its password first.
    if error.call_id:
        headers.append((relaying.CALL_HEADER, error.call_id))
    status = error.status
    if is_git and status != 401 and client.method == "POST" and (service := _GIT_SERVICE.search(client.path)):
        status, kind, body = 200, f"application/x-{service[1]}-result", _as_a_packet(service[1], error)
    elif is_git:
        kind, body = "text/plain; charset=utf-8", f"{error.detail} ({error.code})\n".encode()
    else:
        # The models' SDKs, and the programs that are built on them, look for `error`.
        theirs = {"error": {"type": error.code, "code": error.code, "message": error.detail}}
        kind, body = (
            problems.MEDIA_TYPE,
            json.dumps(problems.problem_of(error).model_dump(mode="json") | theirs).encode(),
        )
    await client.begin(status, [*headers, ("content-type", kind), ("content-length", str(len(body)))])
    await client.send(body, is_last=True)


def _may_be_repeated(error: HubError) -> bool:
    """The SDKs would otherwise repeat any call that got a 409, a 429 or a 5xx."""
    if isinstance(error, CallFailed | CallUnknown):
        return error.reason not in _FINAL_FAILURES and (isinstance(error, CallFailed) or error.is_harmless)
    return isinstance(error, Unavailable | TooManyCalls)


def _as_a_packet(service: str, error: HubError) -> bytes:
    """Git shows nothing of a POST's refusal but the status. It does show an error in its own protocol."""
    line = (b"ERR " if service == "git-upload-pack" else b"\3") + f"{error.detail} ({error.code})\n".encode()
    return b"%04x%s0000" % (len(line) + 4, line)
