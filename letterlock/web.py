"""What the API and the console share: bounds on a request's body, downloads, and the hub's public address."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from pydantic_core import from_json

from letterlock_client.units import size
from letterlock_hub.errors import BadRequest, TooLarge
from letterlock_service.files.transfer import ANY_BYTES, media_type

MOST_JSON_BYTES = 4 * 2**20
LARGE_BYTES = 64 * 1024


class BoundedRequest(Request):
    limit = MOST_JSON_BYTES
    room: asyncio.Semaphore | None = None
    """A large body is read only once it has a place here, which `leave` gives back."""
    _has_a_place = False

    def leave(self) -> None:
        if self.room and self._has_a_place:
            self._has_a_place = False
            self.room.release()

    async def stream(self) -> AsyncGenerator[bytes, None]:
        refusal = TooLarge(f"That is more than the {size(self.limit)} that can be sent here at once. Send less.")
        if float(self.headers.get("content-length", 0)) > self.limit:  # `int` refuses thousands of leading zeros.
            raise refusal
        received = 0
        async for chunk in super().stream():
            if (received := received + len(chunk)) > self.limit:
                raise refusal
            if received > LARGE_BYTES and self.room and not self._has_a_place:
                self._has_a_place = await self.room.acquire()
            yield chunk

    async def json(self) -> Any:
        return parsed(await self.body())


def parsed(body: bytes) -> Any:
    # Unlike the standard parser, this one refuses lone surrogates and nesting past 200 levels.
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise BadRequest(f"The body is not valid JSON: {error}.") from None


def as_download(content: bytes, filename: str, content_type: str = ANY_BYTES) -> Response:
    """The content is an outsider's, so a browser only ever saves it."""
    headers = {
        "Content-Type": media_type(content_type),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='')}",
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(content, headers=headers)


def public_url(request: Request) -> str:
    return request.app.state.hub.public_url or str(request.base_url).rstrip("/")
