"""Accept mail over SMTP for the mailboxes that its handler knows, and for nobody else.

It relays nothing and looks nothing up in DNS. A connection keeps its place in the count until its commit has ended,
so a client that hangs up and returns cannot pile up work.
"""

import asyncio
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from typing import cast

import structlog

from letterlock_connectors.email.smtp_in.handler import Envelope, ListenerLimits, SmtpHandler
from letterlock_connectors.email.smtp_in.session import STOPPING, Session
from letterlock_connectors.email.smtp_in.transfer import Budget

__all__ = ["Envelope", "Listener", "ListenerLimits", "SmtpHandler"]

log = structlog.get_logger(__name__)

_DEFAULT_LIMITS = ListenerLimits()


class Listener:
    def __init__(
        self,
        smtp_handler: SmtpHandler,
        *,
        hostname: str,
        tls: ssl.SSLContext | None = None,
        limits: ListenerLimits = _DEFAULT_LIMITS,
    ) -> None:
        if not hostname:
            raise ValueError("The SMTP listener needs a host name.")
        if limits.held_bytes < limits.message_bytes:
            raise ValueError("held_bytes must be at least message_bytes, or the largest mails could never arrive.")
        self._smtp_handler, self._hostname, self._tls, self._limits = smtp_handler, hostname, tls, limits
        self._budget = Budget(limits.held_bytes, allowance=limits.allowance_bytes)
        self._server: asyncio.Server | None = None
        self._stopping = False
        self._sessions: set[Session] = set()
        self._per_peer: Counter[str] = Counter()

    async def start(self, sock: socket.socket) -> None:
        """Listen on a bound socket, which `stop` will close."""
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(
            lambda: _PendingConnection(self._admit), sock=sock, backlog=self._limits.connections
        )

    async def stop(self) -> None:
        """Stop accepting, let commits in flight answer, and close every connection with 421."""
        self._stopping = True
        if self._server is not None:
            self._server.close()
        for session in self._sessions:
            session.stop()
        if dialogues := [session.dialogue for session in self._sessions]:
            await asyncio.wait(dialogues, timeout=self._limits.stop_seconds)
            for session in self._sessions:
                session.abandon()
            await asyncio.wait(dialogues)

    def _admit(self, transport: asyncio.Transport) -> None:
        address = transport.get_extra_info("peername")  # None when the client has already left.
        peer = address[0].removeprefix("::ffff:") if address else ""
        limits = self._limits
        if self._stopping:
            _turn_away(transport, STOPPING)
        elif len(self._sessions) >= limits.connections or self._per_peer[peer] >= limits.connections_per_peer:
            log.info("smtp.connection_refused", peer=peer)
            _turn_away(transport, "421 4.7.0 Too many connections, try again later")
        else:
            session = Session(
                transport,
                self._smtp_handler,
                peer=peer,
                hostname=self._hostname,
                tls=self._tls,
                limits=limits,
                budget=self._budget,
            )
            self._per_peer[peer] += 1
            self._sessions.add(session)
            session.dialogue.add_done_callback(lambda _: self._release(session))

    def _release(self, session: Session) -> None:
        self._sessions.remove(session)
        self._per_peer[session.peer] -= 1
        if not self._per_peer[session.peer]:
            del self._per_peer[session.peer]


class _PendingConnection(asyncio.Protocol):
    """Stands in until the peer is known, so that a refused connection costs no session."""

    def __init__(self, admit: Callable[[asyncio.Transport], None]) -> None:
        self._admit = admit

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._admit(cast(asyncio.Transport, transport))


def _turn_away(transport: asyncio.Transport, reply: str) -> None:
    transport.write(f"{reply}\r\n".encode())
    transport.close()
