"""uvicorn's HTTP, with bounds on what a client may send before anyone knows who it is."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEADER_BYTES = 64 * 1024
HEADER_SECONDS = 30.0
HANG_UP = "letterlock.hang_up"
"""ASGI has no way to break off an answer, other than to fail."""

_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class BoundedProtocol(HttpToolsProtocol):
    _header_bytes = 0
    _awaits_headers = True
    _header_timer: asyncio.TimerHandle | None = None
    """Set only once there is something to wait for. Most requests bring all their headers at once."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_awaiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # In slices, so that one large read cannot carry oversized headers past the count.
        for start in range(0, len(data), MOST_HEADER_BYTES):
            if self.transport.is_closing():
                return
            super().data_received(piece := data[start : start + MOST_HEADER_BYTES])
            if self._awaits_headers:
                self._await_headers()
                self._header_bytes += len(piece)
                if self._header_bytes >= MOST_HEADER_BYTES:
                    self.transport.write(_TOO_LARGE)
                    self.transport.close()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["extensions"] = {HANG_UP: {"call": self.transport.abort}}
        self._awaits_headers = True

    def on_headers_complete(self) -> None:
        self._stop_awaiting()
        super().on_headers_complete()

    def _await_headers(self) -> None:
        self._header_timer = self._header_timer or self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def _stop_awaiting(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
        self._awaits_headers, self._header_timer, self._header_bytes = False, None, 0
