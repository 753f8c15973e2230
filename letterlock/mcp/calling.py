"""The tool that calls an outside service through a connection."""

import asyncio
from contextlib import aclosing
from typing import Literal

import httpx
from pydantic import Field
from pydantic_core import to_json

from letterlock.mcp import wording
from letterlock.mcp.pages import Page, Piece
from letterlock.mcp.tasks import TypedJson
from letterlock.mcp.tool import Session, Tool
from letterlock_client.errors import ApiError
from letterlock_client.models.base import Name
from letterlock_client.refusals import Refusal
from letterlock_client.via import Via, checked_headers

MOST_BYTES = 2**20
"""Of an answer. The rest is never read."""
LONGEST_SECONDS = 55
"""Hosts commonly give up on a tool after a minute."""
HEADERS_SHOWN = ("content-type", "location", "link", "etag", "retry-after")
LONGEST_HEADER = 1000

_NO_ANSWER = (
    "No whole answer came in time. The call may have taken effect, so check that before you repeat one that changes "
    "anything."
)
_NOT_TEXT = "Its body is not text, and is not shown."
_TOO_LARGE = "The answer is over 1 MiB, and only that much was read. Ask the service for less."
_CUT = "{count} more characters are not shown. Do not repeat the call to read them."


class CallService(Tool):
    """Make one HTTP request to an outside service, through one of the connections that your task names. The hub adds
    the credential, so send none. Reading is usually allowed, and a change is usually held until a person approves it.
    You get the status and up to 20,000 characters of the answer."""

    connection: Name
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET"
    path: str = Field(max_length=8000, description="Below the connection's URL, such as /repos/shop/site/issues.")
    query: dict[str, str | int | float | bool | list[str]] = Field({}, description="Parameters for the URL.")
    headers: dict[str, str] = Field({}, description="Only those that the service needs, such as Accept.")
    body: TypedJson = Field(None, description="It is sent as JSON. A string is sent as it is.")
    offset: int = Field(0, ge=0, description="Only for GET: where to read on, as an earlier result said.")

    async def run(self, session: Session) -> Page:
        if self.offset and self.method != "GET":
            raise ApiError(
                "invalid_request", "Nothing was done. `offset` makes the call again, so it is for GET alone."
            )
        lease = await session.lease(self.task_token)
        task = await lease.renew()
        # A whole URL is a next page or a redirect, which the service has named by its own address.
        known = (await lease.claim()).connections if "://" in self.path else []
        client = Via.of(lease.hub.url, self.connection, lease.hub.token, known).async_client(lease.hub.transport)
        try:
            async with asyncio.timeout(LONGEST_SECONDS), aclosing(client):
                answer, body = await self._exchange(client)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise ApiError("unreachable", "Cannot reach the hub.") from None
        except httpx.InvalidURL:
            raise ApiError("invalid_request", "Nothing was done. `path` holds what no URL may.") from None
        except (TimeoutError, httpx.HTTPError):
            raise ApiError("call_unanswered", _NO_ANSWER) from None
        return self._page(answer, body).ending(wording.reminder(task))

    async def _exchange(self, client: httpx.AsyncClient) -> tuple[httpx.Response, bytes]:
        headers = checked_headers([("Accept-Encoding", "identity"), *self.headers.items()])
        content = None
        if self.body is not None:
            content = self.body.encode() if isinstance(self.body, str) else to_json(self.body)
            headers.setdefault("Content-Type", "application/json")
        request = client.build_request(self.method, self.path, headers=headers, content=content)
        if self.query:
            request.url = request.url.copy_merge_params(self.query)
        answer, body = await client.send(request, stream=True), bytearray()
        if refusal := Refusal.of(answer):
            raise wording.of_call(refusal)
        async for chunk in answer.aiter_bytes():
            body += chunk
            if len(body) > MOST_BYTES:
                break
        return answer, bytes(body)

    def _page(self, answer: httpx.Response, body: bytes) -> Page:
        page = Page(f"{self.connection} answered with HTTP {answer.status_code}.")
        shown = [f"{name}: {answer.headers[name][:LONGEST_HEADER]}" for name in HEADERS_SHOWN if name in answer.headers]
        if shown:
            page.show(Piece("the answer's headers, from outside", "\n".join(shown)))
        label, text = "the answer's body, from outside", body[:MOST_BYTES].decode(answer.encoding or "", "replace")
        if "\0" in text:
            page.say(_NOT_TEXT)
        elif self.method == "GET":
            page.stretch([Piece(label, text)], self.offset, self.tool_name())
        elif text:
            unread = len(text) - page.room
            page.show(Piece(label, text[: page.room]))
            page.say(_CUT.format(count=unread) if unread > 0 else "")
        page.say(_TOO_LARGE if len(body) > MOST_BYTES else "")
        return page
