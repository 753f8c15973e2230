"""The bytes of one SMTP connection. It holds a bounded amount of what the client has sent ahead.

Replies wait until the session needs more input, so pipelined commands are answered in one write (RFC 2920).
"""

import asyncio
import ssl
from collections.abc import Callable

LONGEST_LINE = 1024
MOST_UNREAD_BYTES = 64 * 1024


class Wire(asyncio.Protocol):
    def __init__(self, transport: asyncio.Transport, on_lost: Callable[[], None]) -> None:
        self._transport, self._on_lost = transport, on_lost
        self._loop = asyncio.get_running_loop()
        self._unread, self._unsent = b"", ""
        self._woken: asyncio.Future[None] | None = None
        self._is_paused = self._is_backed_up = self._is_handshaking = False
        self.is_encrypted = False
        transport.set_protocol(self)

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def say(self, reply: str) -> None:
        self._unsent += f"{reply}\r\n"

    def flush(self) -> None:
        if self._unsent and not (self._is_handshaking or self._transport.is_closing()):
            self._transport.write(self._unsent.encode())
        self._unsent = ""

    async def line(self) -> bytes | None:
        """Return None for one that is too long, once it has ended."""
        is_too_long = False
        while (end := self._unread.find(b"\n")) < 0:
            if len(self._unread) > LONGEST_LINE + 1:
                self._unread, is_too_long = b"", True
            await self._more()
        line, self._unread = self._unread[:end].rstrip(b"\r"), self._unread[end + 1 :]
        return None if is_too_long or len(line) > LONGEST_LINE else line

    async def chunk(self) -> bytes:
        """All that has come, and at least one byte."""
        while not self._unread:
            await self._more()
        chunk, self._unread = self._unread, b""
        return chunk

    def put_back(self, rest: bytes) -> None:
        self._unread = rest + self._unread

    async def drain(self) -> None:
        """Wait while the client leaves many replies unread."""
        while self._is_backed_up:
            self.flush()
            self._woken = self._loop.create_future()
            await self._woken

    async def start_tls(self, context: ssl.SSLContext) -> None:
        self.flush()
        # What came in the clear must not pass for encrypted.
        self._unread, self._is_handshaking, self._is_paused = b"", True, False
        if (transport := await self._loop.start_tls(self._transport, self, context, server_side=True)) is None:
            raise ConnectionResetError
        self._transport, self._is_handshaking, self.is_encrypted = transport, False, True

    def close(self) -> None:
        self.flush()
        if self._is_handshaking or (self.is_open and self._transport.get_write_buffer_size()):
            self._transport.abort()  # Closing would wait for a client that does not read.
        elif self.is_open:
            self._transport.close()

    def data_received(self, data: bytes) -> None:
        # The first chunk that the session has yet to take pauses nothing, or a large mail would pause at each.
        if len(self._unread) > MOST_UNREAD_BYTES and not (self._is_paused or self._is_handshaking):
            self._is_paused = True
            self._transport.pause_reading()
        self._unread += data
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()

    def pause_writing(self) -> None:
        self._is_backed_up = True

    def resume_writing(self) -> None:
        self._is_backed_up = False
        self._wake()

    def _more(self) -> asyncio.Future[None]:
        self.flush()
        if self._is_paused and self.is_open:
            self._is_paused = False
            self._transport.resume_reading()
        self._woken = self._loop.create_future()
        return self._woken

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)
