"""A real SMTP server on loopback that records what it takes, and fails on cue.

It runs in a thread of its own, so both plain and async code can use it. It relays nothing and makes no DNS query.
"""

import asyncio
import base64
import logging
import re
import socket
import ssl
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import EmailMessage
from functools import cached_property
from typing import Any, AnyStr, Literal, Self, cast, get_args

from aiosmtpd.smtp import MISSING, SMTP, AuthResult, Envelope, LoginPassword, Session

from letterlock_connectors.testing import Stall

log = logging.getLogger(__name__)

Stage = Literal["connect", "auth", "mail", "rcpt", "data", "body", "stored", "quit"]
"""`data` is before the 354, `body` after the final dot but before storing, and `stored` before the 250."""

_AUTH_LINE_BYTES = 12_288  # RFC 4954. Access tokens run to kilobytes.


@dataclass(frozen=True)
class Received:
    sender: str
    recipients: list[str]
    raw: bytes = field(repr=False)
    encrypted: bool

    @cached_property
    def message(self) -> EmailMessage:
        return message_from_bytes(self.raw, policy=policy.default)

    @property
    def text(self) -> str:
        """The plain body, with \\n line ends."""
        body = self.message.get_body(("plain",))
        return "" if body is None else str(body.get_content()).replace("\r\n", "\n")


@dataclass(frozen=True, slots=True)
class _Cue:
    stage: Stage
    recipient: str | None
    action: str | Stall | None
    """A reply to give, a stall, or None to hang up."""


@dataclass(kw_only=True, eq=False, repr=False)
class LocalSmtpServer:
    """With `tls` it offers STARTTLS, or speaks TLS throughout if `implicit_tls`. With `login` it demands that login.

    With `tokens`, which judges a user name and an access token, it demands XOAUTH2.
    With `most_connections`, it refuses mail as Exchange Online does while more than that many are open.
    With `most_greeted`, it turns a connection away as Postfix does while that many others are open.
    `on_mail` runs in the server's thread, before the mail appears in `received`. Each cue fires once, in order.
    """

    port: int = 0
    tls: ssl.SSLContext | None = None
    implicit_tls: bool = False
    login: tuple[str, str] | None = None
    tokens: Callable[[str, str], bool] | None = None
    smtputf8: bool = True
    size_limit: int = 32 * 2**20
    on_mail: Callable[[Received], object] | None = None
    most_connections: int | None = None
    most_greeted: int | None = None

    def __post_init__(self) -> None:
        if self.implicit_tls and self.tls is None:
            raise ValueError("implicit_tls needs a tls context")
        self.received: list[Received] = []
        self.logins: list[str] = []
        """The user name of each attempt to log in, right or wrong."""
        self.connections = 0
        """How many it has had in all."""
        self._open: set[_Connection] = set()
        self._cues: list[_Cue] = []
        self._changed = threading.Condition()
        self._running: tuple[threading.Thread, Future[None]] | None = None

    @property
    def url(self) -> str:
        return f"{'smtps' if self.implicit_tls else 'smtp'}://127.0.0.1:{self.port}"

    @property
    def open_connections(self) -> int:
        return len(self._open)

    @property
    def is_cued(self) -> bool:
        """Whether a cue has yet to fire."""
        return bool(self._cues)

    def start(self) -> Self:
        """Listen, on the same port as before if there was one. Records and cues outlast a restart."""
        if self._running is None:
            listener = socket.create_server(("127.0.0.1", self.port))
            self.port = listener.getsockname()[1]
            stopping: Future[None] = Future()
            thread = threading.Thread(target=self._run, args=(listener, stopping), name="local-smtp", daemon=True)
            self._running = thread, stopping
            thread.start()
        return self

    def stop(self) -> None:
        """Close the port and drop every connection."""
        if self._running is not None:
            (thread, stopping), self._running = self._running, None
            stopping.set_result(None)
            thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait_for(self, count: int, timeout: float = 10) -> list[Received]:
        """Block until at least `count` mails are stored and return all of them, or raise TimeoutError."""
        with self._changed:
            if not self._changed.wait_for(lambda: len(self.received) >= count, timeout):
                raise TimeoutError(f"{len(self.received)} of {count} mails arrived in {timeout} s")
            return list(self.received)

    def refuse(self, stage: Stage, reply: str, recipient: str | None = None) -> None:
        """Give this reply in place of the usual one."""
        self._add(_Cue(stage, recipient, reply))

    def hang_up(self, stage: Stage, recipient: str | None = None) -> None:
        self._add(_Cue(stage, recipient, None))

    def stall(self, stage: Stage, recipient: str | None = None) -> Stall:
        stall = Stall()
        self._add(_Cue(stage, recipient, stall))
        return stall

    def _add(self, cue: _Cue) -> None:
        if cue.stage not in get_args(Stage) or (cue.recipient and cue.stage != "rcpt"):
            raise ValueError(f"the stages are {', '.join(get_args(Stage))}, and only rcpt takes a recipient")
        with self._changed:
            self._cues.append(cue)

    def _take(self, stage: Stage, recipient: str | None) -> _Cue | None:
        with self._changed:
            for index, cue in enumerate(self._cues):
                if cue.stage == stage and cue.recipient in (None, recipient):
                    return self._cues.pop(index)
        return None

    def _store(self, mail: Received) -> None:
        if self.on_mail is not None:
            try:
                self.on_mail(mail)
            except Exception:
                log.exception("on_mail raised; the mail is stored all the same")
        with self._changed:
            self.received.append(mail)
            self._changed.notify_all()

    def _run(self, listener: socket.socket, stopping: Future[None]) -> None:
        # aiosmtpd's STARTTLS is built on asyncio's own loop, whichever loop the program prefers.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(self._serve(listener, stopping))

    async def _serve(self, listener: socket.socket, stopping: Future[None]) -> None:
        connections: set[_Connection] = set()
        self._open = connections
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self, connections), sock=listener, ssl=self.tls if self.implicit_tls else None
        )
        await asyncio.wrap_future(stopping)
        server.close()
        for connection in list(connections):
            connection.drop()


class _Connection(SMTP):
    def __init__(self, owner: LocalSmtpServer, connections: set["_Connection"]) -> None:
        starttls = None if owner.implicit_tls else owner.tls
        hooks = _Hooks(owner)
        if owner.tokens:
            self.line_length_limit = _AUTH_LINE_BYTES
            self.command_size_limits = defaultdict(lambda: _AUTH_LINE_BYTES)
        super().__init__(
            hooks,
            hostname="localhost",
            loop=asyncio.get_running_loop(),
            data_size_limit=owner.size_limit,
            enable_SMTPUTF8=owner.smtputf8,
            tls_context=starttls,
            auth_require_tls=starttls is not None,
            authenticator=hooks.authenticate,
            auth_exclude_mechanism=[] if owner.tokens else ["XOAUTH2"],
        )
        self._owner = owner
        self._connections = connections
        self._greeted = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._owner.connections += self not in self._connections  # STARTTLS makes it a second time.
        self._connections.add(self)
        super().connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.discard(self)
        super().connection_lost(error)

    @property
    def is_crowded(self) -> bool:
        return len(self._connections) > (self._owner.most_connections or len(self._connections))

    def drop(self) -> None:
        if self.transport is not None:
            cast(asyncio.WriteTransport, self.transport).abort()

    async def cue(self, stage: Stage, recipient: str | None = None) -> str | None:
        """Act on this stage's next cue, and return the reply that it asks for, if any."""
        cue = self._owner._take(stage, recipient)
        if cue is None:
            return None
        if cue.action is None:
            self.drop()
            raise asyncio.CancelledError  # How aiosmtpd itself ends a session.
        if isinstance(cue.action, Stall):
            await cue.action.hold()
            return None
        return cue.action

    async def push(self, status: AnyStr) -> None:
        greeting, self._greeted = not self._greeted, True  # aiosmtpd has no hook for the greeting.
        reply = await self.cue("connect") if greeting else None
        if greeting and len(self._connections) > (self._owner.most_greeted or len(self._connections)):
            self._connections.discard(self)
            reply = "421 4.7.0 localhost Error: too many connections from 127.0.0.1"
        await (super().push(reply) if reply else super().push(status))

    async def smtp_DATA(self, arg: str) -> None:
        reply = await self.cue("data")
        await (self.push(reply) if reply else super().smtp_DATA(arg))


class _Hooks:
    """aiosmtpd finds these by name. MISSING asks it for its usual behaviour."""

    def __init__(self, owner: LocalSmtpServer) -> None:
        self._owner = owner
        self._wants_login = bool(owner.login or owner.tokens)

    def authenticate(self, smtp: SMTP, session: Session, envelope: Envelope, mechanism: str, given: Any) -> AuthResult:
        username, password = (each.decode(errors="replace") for each in cast(LoginPassword, given))
        self._owner.logins.append(username)
        return AuthResult(success=(username, password) == self._owner.login, handled=False)

    async def auth_XOAUTH2(self, smtp: SMTP, words: list[str]) -> AuthResult:
        given = re.fullmatch("user=(.*)\x01auth=Bearer (.*)\x01\x01", base64.b64decode(words[-1]).decode())
        username, token = given.groups() if given else ("", "")
        self._owner.logins.append(username)
        if self._owner.tokens and self._owner.tokens(username, token):
            return AuthResult(success=True)
        await smtp.challenge_auth('{"status":"401","schemes":"bearer"}')  # As Gmail does, before it refuses.
        return AuthResult(success=False, handled=False)

    async def handle_EHLO(
        self, smtp: _Connection, session: Session, envelope: Envelope, name: str, lines: list[str]
    ) -> list[str]:
        session.host_name = name
        return [line for line in lines if self._wants_login or not line.startswith("250-AUTH")]

    async def handle_AUTH(self, smtp: _Connection, *_: object) -> object:
        return await smtp.cue("auth") or MISSING

    async def handle_MAIL(self, smtp: _Connection, session: Session, *_: object) -> object:
        if self._wants_login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        return await smtp.cue("mail") or MISSING

    async def handle_RCPT(self, smtp: _Connection, session: Session, envelope: Envelope, to: str, *_: object) -> object:
        return await smtp.cue("rcpt", to) or MISSING

    async def handle_DATA(self, smtp: _Connection, session: Session, envelope: Envelope) -> object:
        if reply := await smtp.cue("body"):
            return reply
        if smtp.is_crowded:
            return "432 4.3.2 Concurrent connections limit exceeded."
        encrypted = self._owner.implicit_tls or session.ssl is not None
        raw = envelope.original_content or b""
        self._owner._store(Received(envelope.mail_from or "", list(envelope.rcpt_tos), raw, encrypted))
        return await smtp.cue("stored") or MISSING

    async def handle_QUIT(self, smtp: _Connection, *_: object) -> object:
        return await smtp.cue("quit") or MISSING
