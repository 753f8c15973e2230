"""Carry one request of the synchronous connection. A failure on the way is an `ApiError`."""

from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, IncompleteRead
from io import BytesIO
from urllib.parse import quote, urlsplit

from letterlock_client.calls import URL_SIGNS, Address
from letterlock_client.transport import Request, Response

Sink = Callable[[bytes], object]
"""It gets the body of a successful answer piece by piece, in place of `Response.content`."""

_PIECE_BYTES = 64 * 1024


def sync_transport_to(hub: Address) -> "Plain | OverHttpx":
    return OverHttpx(hub) if hub.is_https or hub.may_use_proxy else Plain(hub)


class Plain:
    """With the standard library, since importing httpx takes longer than the rest of a command's call."""

    def __init__(self, hub: Address) -> None:
        self._hub = hub

    def send(self, request: Request, sink: Sink | None) -> Response:
        url = urlsplit(request.url)
        target = quote(request.url.removeprefix(f"http://{url.netloc}"), URL_SIGNS)
        # In pieces, since the timeout covers the whole of a write, and a large file may take longer.
        body = BytesIO(request.content) if request.content else None
        headers = request.headers | ({"Content-Length": str(len(request.content))} if request.content else {})
        with closing(HTTPConnection(url.hostname or "", url.port or 80, request.timeout)) as http:
            try:
                http.connect()
            except (OSError, UnicodeError) as error:
                raise self._hub.unreachable(error) from error
            with suppress(OSError):  # The hub may have refused a body before its end, and said why.
                http.request(request.method, target, body, headers)
            with self._hub.answering(OSError, HTTPException):
                answer = http.getresponse()
                if not (sink and 200 <= answer.status < 300):
                    return Response(answer.status, {}, answer.read())
            while True:
                with self._hub.answering(OSError, HTTPException):
                    if not (piece := answer.read1(_PIECE_BYTES)) and answer.length:
                        raise IncompleteRead(b"")
                if not piece:
                    return Response(answer.status, {}, b"")
                sink(piece)

    def close(self) -> None:
        """No socket outlasts its request."""


class OverHttpx:
    """With the same certificates and the same rules for proxies as the other clients here."""

    def __init__(self, hub: Address) -> None:
        import httpx

        self._hub, self._http = hub, httpx.Client(**hub.http_options)

    def send(self, request: Request, sink: Sink | None) -> Response:
        method, url, headers, content, timeout, _ = request
        streaming = self._http.stream(method, url, headers=headers, content=content, timeout=timeout)
        with self._hub.reaching(), streaming as answer:
            if not (sink and answer.is_success):
                return Response(answer.status_code, {}, answer.read())
            for piece in answer.iter_bytes():
                sink(piece)
            return Response(answer.status_code, {}, b"")

    def close(self) -> None:
        self._http.close()
