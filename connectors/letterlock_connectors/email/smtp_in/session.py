"""The dialogue of one SMTP connection.

250 follows the commit and nothing else. Every failure of ours is temporary, so the client keeps the mail.
"""

import asyncio
import ssl

import structlog

from letterlock_connectors.email.smtp_in import paths
from letterlock_connectors.email.smtp_in.handler import (
    Envelope,
    ListenerLimits,
    SenderUnchecked,
    SmtpHandler,
    TooManyCopies,
)
from letterlock_connectors.email.smtp_in.transfer import Budget, Transfer
from letterlock_connectors.email.smtp_in.wire import Wire
from letterlock_connectors.support.text import one_line

log = structlog.get_logger(__name__)

MOST_UNKNOWN_COMMANDS = 5
STOPPING = "421 4.3.2 Shutting down, try again later"

_OK = "250 2.0.0 OK"
_TRY_LATER = "451 4.3.0 Temporary failure, try again later"
_REFUSALS = {"too_large": "552 5.3.4 Message too large", "no_room": "452 4.3.1 Too busy, try again later"}


class _Goodbye(Exception):
    """Its text is the last reply."""


class Session:
    def __init__(
        self,
        transport: asyncio.Transport,
        smtp_handler: SmtpHandler,
        *,
        peer: str,
        hostname: str,
        tls: ssl.SSLContext | None,
        limits: ListenerLimits,
        budget: Budget,
    ) -> None:
        self._smtp_handler, self._tls, self._limits, self._budget = smtp_handler, tls, limits, budget
        self.peer, self._hostname = peer, hostname
        self._loop = asyncio.get_running_loop()
        self._wire = Wire(transport, self._leave)
        self._helo: str | None = None
        self._sender: str | None = None
        self._recipients: list[str] = []
        self._is_committing = self._is_leaving = False
        self._commands = self._unknown_commands = 0
        self._active_at = self._loop.time()
        self._timer = self._loop.call_later(limits.idle_seconds, self._check_idle)
        self.dialogue = self._loop.create_task(self._converse())
        """It lasts until the connection has closed, and its last commit has ended."""
        self.dialogue.add_done_callback(self._clean_up)

    def stop(self) -> None:
        """Say 421: now, or after the answer to a commit in flight."""
        self._is_leaving = True
        if not self._is_committing:
            self.abandon()

    def abandon(self, reply: str = STOPPING) -> None:
        """Also give up on a commit. The client has no 250, so it will send the mail again."""
        if not self.dialogue.cancelling() and self.dialogue.cancel():
            self._wire.say(reply)

    def _leave(self) -> None:
        self._is_leaving = True
        if not self._is_committing:
            self.dialogue.cancel()

    def _clean_up(self, dialogue: asyncio.Task[None]) -> None:
        if not dialogue.cancelled() and (error := dialogue.exception()):
            log.debug("smtp.connection_broke", peer=self.peer, error=type(error).__name__)
        self._timer.cancel()
        self._wire.close()

    def _check_idle(self) -> None:
        # Noting the time is much cheaper than a new timer for each command.
        left = self._limits.idle_seconds - (0 if self._is_committing else self._loop.time() - self._active_at)
        if left > 0:
            self._timer = self._loop.call_later(left, self._check_idle)
        else:
            self.abandon("421 4.4.2 Idle for too long")

    async def _converse(self) -> None:
        wire = self._wire
        wire.say(f"220 {self._hostname} ESMTP")
        while not self._is_leaving:
            line = await wire.line()
            try:
                if reply := await self._answer(line):
                    wire.say(reply)
            except paths.Refused as refusal:
                wire.say(str(refusal))
            except _Goodbye as goodbye:
                wire.say(str(goodbye))
                return
            except Exception as error:  # Its text may name a person.
                log.error("smtp.command_failed", peer=self.peer, error=type(error).__name__)
                wire.say(_TRY_LATER)
        wire.say(STOPPING)

    async def _answer(self, line: bytes | None) -> str | None:
        self._commands += 1  # It also bounds the replies that a client can leave unread for each mail.
        if self._commands > self._limits.commands:
            raise _Goodbye("421 4.7.0 Too many commands without a mail")
        if not line:
            return "500 5.5.2 The line is empty or too long"
        self._active_at = self._loop.time()
        command, _, rest = line.partition(b" ")
        argument = rest.strip().decode(errors="surrogateescape")
        match command.upper():
            case b"MAIL":
                return self._mail(argument)
            case b"RCPT":
                return await self._rcpt(argument)
            case b"DATA":
                return await self._data(argument)
            case b"EHLO" | b"HELO" as greeting:
                return self._greet(argument, is_extended=greeting == b"EHLO")
            case b"STARTTLS":
                return await self._start_tls(argument)
            case b"RSET":
                self._reset()
                return _OK
            case b"NOOP":
                return _OK
            case b"VRFY":
                return "252 2.0.0 Send some mail and see"
            case b"QUIT":
                raise _Goodbye("221 2.0.0 Bye")
        self._unknown_commands += 1
        if self._unknown_commands >= MOST_UNKNOWN_COMMANDS:
            raise _Goodbye("502 5.5.1 Too many unknown commands")
        return "500 5.5.1 Unknown command"

    def _reset(self) -> None:
        self._sender, self._recipients = None, []

    def _greet(self, name: str, *, is_extended: bool) -> str:
        if not name:
            return "501 5.5.4 Give your host name"
        self._reset()
        self._helo = one_line(name.encode(errors="replace").decode())[:255]
        if not is_extended:
            return f"250 {self._hostname}"
        offers = [self._hostname, f"SIZE {self._limits.message_bytes}", "8BITMIME", "SMTPUTF8"]
        if self._tls and not self._wire.is_encrypted:
            offers.append("STARTTLS")
        return "".join(f"250-{offer}\r\n" for offer in offers) + "250 PIPELINING"

    async def _start_tls(self, argument: str) -> str | None:
        if argument or self._tls is None or self._wire.is_encrypted:
            return "502 5.5.1 STARTTLS is not available"
        self._wire.say("220 2.0.0 Ready to start TLS")
        self._helo = None
        self._reset()
        try:
            await self._wire.start_tls(self._tls)
        except OSError as error:
            log.info("smtp.tls_failed", peer=self.peer, error=type(error).__name__)
            self._is_leaving = True
        return None

    def _mail(self, argument: str) -> str:
        if self._helo is None:
            return "503 5.5.1 Send EHLO first"
        if self._sender is not None:
            return "503 5.5.1 A mail has begun already"
        self._sender = paths.sender(argument, self._limits.message_bytes)
        return "250 2.1.0 OK"

    async def _rcpt(self, argument: str) -> str:
        if self._sender is None:
            return "503 5.5.1 Send MAIL first"
        if (recipient := paths.recipient(argument)) not in self._recipients:
            if len(self._recipients) >= self._limits.recipients:
                return "452 4.5.3 Too many recipients"
            if not await self._smtp_handler.knows(recipient):
                return "550 5.1.1 No such mailbox"
            self._recipients.append(recipient)
        return "250 2.1.5 OK"

    async def _data(self, argument: str) -> str:
        if not self._recipients:
            return "503 5.5.1 No valid recipient yet"
        if argument:
            return "501 5.5.4 Syntax: DATA"
        await self._wire.drain()
        self._wire.say("354 End data with <CR><LF>.<CR><LF>")
        transfer = Transfer(limit=self._limits.message_bytes, budget=self._budget)
        try:
            await self._receive(transfer)
            if transfer.refusal:
                log.info("smtp.mail_refused", peer=self.peer, reason=transfer.refusal)
                return _REFUSALS[transfer.refusal]
            return await self._commit(transfer.content())
        finally:
            transfer.release()
            self._reset()
            self._active_at = self._loop.time()

    async def _receive(self, transfer: Transfer) -> None:
        progress = 0
        while (rest := transfer.feed(chunk := await self._wire.chunk())) is None:
            if (progress := progress + len(chunk)) >= self._limits.progress_bytes:
                progress, self._active_at = 0, self._loop.time()
        self._wire.put_back(rest)

    async def _commit(self, content: bytes) -> str:
        recipients, is_encrypted = tuple(self._recipients), self._wire.is_encrypted
        envelope = Envelope(self._sender or "", recipients, content, self.peer, self._helo or "", is_encrypted)
        self._wire.flush()
        self._is_committing = True
        try:
            await self._smtp_handler.take(envelope)
        except TooManyCopies:
            return "552 5.3.4 Too much text for so many recipients; send it to fewer at a time"
        except SenderUnchecked:
            log.warning("smtp.mail_deferred", peer=self.peer, reason="sender_dns_failed")
            return "451 4.4.3 DNS gave no answer about the sender's domain, try again later"
        except Exception as error:  # Its text may quote the mail, as a database's does.
            log.error("smtp.commit_failed", peer=self.peer, error=type(error).__name__)
            return _TRY_LATER
        finally:
            self._is_committing = False
        self._commands = 0
        return "250 2.0.0 Accepted"
