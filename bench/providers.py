"""A mail provider and a Telegram that do as little as they can, so that they take little CPU from the hub."""

import asyncio
import itertools
import quopri
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from aiohttp import web

from bench.hub import MAILBOX
from bench.machine import CannotMeasure

SMTP_CONNECTIONS = 20


class Provider:
    """Carries what numbered customers write, and keeps what they are sent."""

    def __init__(self) -> None:
        self.answers: defaultdict[int, list[bytes]] = defaultdict(list)
        self.taken_at: dict[int, float] = {}
        """When the hub acknowledged each customer's message."""
        self._waiting: dict[int, asyncio.Future[None]] = {}

    async def ask(self, customer: int, text: str) -> None:
        """Return once the customer has an answer."""
        self._waiting[customer] = answered = asyncio.get_running_loop().create_future()
        await self._write(customer, text)
        await answered

    def texts_for(self, customer: int) -> list[str]:
        return [each.decode() for each in self.answers[customer]]

    async def _write(self, customer: int, text: str) -> None:
        raise NotImplementedError

    def _hand_over(self, customer: int, answer: bytes) -> None:
        self.answers[customer].append(answer)
        if (answered := self._waiting.pop(customer, None)) and not answered.done():
            answered.set_result(None)


class Mail(Provider):
    """Hands mail to the hub's SMTP ports in turn, and is its relay."""

    def __init__(self) -> None:
        super().__init__()
        self.relay_seconds = 0.0
        """How long the relay takes to accept a mail."""
        self.settings: dict[str, Any] = {}
        self._idle: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
        self._writers: list[asyncio.StreamWriter] = []
        self._sessions: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self, smtp_ports: Sequence[int]) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        url = f"smtp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self.settings = {"address": MAILBOX, "verify_sender": False, "smtp": url}
        try:
            for port in itertools.islice(itertools.cycle(smtp_ports), SMTP_CONNECTIONS):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                self._writers.append(writer)
                await _command(reader, writer, "")
                await _command(reader, writer, "EHLO customer.test\r\n")
                self._idle.put_nowait((reader, writer))
            yield
        finally:
            server.close()
            for writer in self._writers:
                writer.close()
            await asyncio.gather(*self._sessions)

    def texts_for(self, customer: int) -> list[str]:
        return [quopri.decodestring(each.replace(b"\n..", b"\n.")).decode() for each in self.answers[customer]]

    async def _write(self, customer: int, text: str) -> None:
        address, lines = f"{customer}@customer{customer}.test", text.replace(". ", ".\r\n")
        mail = (
            f"From: Customer <{address}>\r\nTo: {MAILBOX}\r\nSubject: {' '.join(text.split(maxsplit=5)[1:5])}\r\n"
            f"Message-ID: <question.{address}>\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n{lines}\r\n.\r\n"
        )
        connection = await self._idle.get()
        for line in (f"MAIL FROM:<{address}>\r\n", f"RCPT TO:<{MAILBOX}>\r\n", "DATA\r\n", mail):
            await _command(*connection, line)
        self.taken_at[customer] = time.perf_counter()
        self._idle.put_nowait(connection)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.append(writer)
        self._sessions.add(cast(asyncio.Task[None], asyncio.current_task()))
        writer.write(b"220 relay.test\r\n")
        customer = 0
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while (verb := (line := await reader.readline())[:4].upper()) not in (b"", b"QUIT"):
                if verb == b"RCPT":
                    customer = int(line.partition(b"<")[2].partition(b"@")[0])
                elif verb == b"DATA":
                    writer.write(b"354 Go on\r\n")
                    mail = await reader.readuntil(b"\r\n.\r\n")
                    await asyncio.sleep(self.relay_seconds)
                    self._hand_over(customer, mail)
                writer.write(
                    b"250-relay.test\r\n250-PIPELINING\r\n250 8BITMIME\r\n" if verb == b"EHLO" else b"250 OK\r\n"
                )
            if verb:
                writer.write(b"221 Bye\r\n")
        writer.close()


async def _command(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, line: str) -> None:
    writer.write(line.encode())
    while (answer := await reader.readline())[3:4] == b"-":
        pass
    if answer[:1] not in (b"2", b"3"):
        raise CannotMeasure(f"The hub answered a mail with {answer!r}.")


class Telegram(Provider):
    """A customer's number is that of their chat, and of their update."""

    def __init__(self) -> None:
        super().__init__()
        self.channel: dict[str, Any] = {}
        self._me = {"id": 7_000_000_001, "is_bot": True, "first_name": "Helper", "username": "helper_bot"}
        self._updates: list[dict[str, Any]] = []
        self._has_news = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        runner = web.ServerRunner(web.Server(self._method, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            settings, token = {"api_url": f"http://127.0.0.1:{runner.addresses[0][1]}"}, f"{self._me['id']}:{'a' * 35}"
            self.channel = {"kind": "telegram", "settings": settings, "secrets": {"bot_token": token}}
            yield
        finally:
            await runner.cleanup()

    async def _write(self, customer: int, text: str) -> None:
        author = {"id": customer, "is_bot": False, "first_name": "Customer"}
        self._updates.append({"update_id": customer, "message": _message(1, customer, author, text)})
        self._has_news.set()

    async def _method(self, request: web.BaseRequest) -> web.Response:
        given: Any = await (request.json() if request.content_type == "application/json" else request.post())
        result: object = True
        match request.path.rpartition("/")[2]:
            case "getMe":
                result = self._me
            case "getUpdates":
                result = await self._poll(int(given.get("offset") or 0), int(given["timeout"]), int(given["limit"]))
            case "sendMessage":
                self._hand_over(chat := int(given["chat_id"]), given["text"].encode())
                result = _message(1 + len(self.answers[chat]), chat, self._me, given["text"])
        return web.json_response({"ok": True, "result": result})

    async def _poll(self, offset: int, wait: int, limit: int) -> list[dict[str, Any]]:
        while self._updates and self._updates[0]["update_id"] < offset:
            self.taken_at[self._updates.pop(0)["update_id"]] = time.perf_counter()
        if not self._updates:
            self._has_news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_news.wait(), wait)
        return self._updates[:limit]


def _message(number: int, chat: int, author: dict[str, Any], text: str) -> dict[str, Any]:
    private = {"id": chat, "type": "private", "first_name": "Customer"}
    return {"message_id": number, "date": int(time.time()) + 1, "chat": private, "from": author, "text": text}
