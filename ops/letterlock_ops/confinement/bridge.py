"""Carry a program's connections to the endpoints that it may reach. It only copies bytes, so TLS goes end to end.

It is a thread of the watcher, so it ends with the run, and takes neither time nor descriptors from the runner.
"""

import array  # noqa: F401  Python would load these three later, and the watcher must load no file.
import asyncio
import concurrent.futures.thread  # noqa: F401
import encodings.idna  # noqa: F401
import gc
import resource
import select
import socket
import struct
import threading
import time
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from letterlock_ops.confinement import tripwires, tying
from letterlock_ops.confinement.endpoints import Endpoint

MOST_CONNECTIONS = 1024
"""At once. Further ones wait."""
CONNECT_SECONDS = 10.0
"""For each address of a host."""
DRAIN_SECONDS = 0.2
"""For what the program sent just before it ended."""
_CHUNK_BYTES, _HEAD_BYTES = 64 * 1024, 8 * 1024
_KEPT_DESCRIPTORS = 2 * tripwires.MOST_GROUPS + 64
_PAUSE_SECONDS = 0.005
_AS_PROXY, _FOR_SOCKETS = -1, -2
_NUMBER = struct.Struct("i")


class Bridge:
    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = list(endpoints)
        self._giving, self._taking = socket.socketpair(type=socket.SOCK_DGRAM)
        self._listeners: list[socket.socket] = []
        self._sending: set[socket.socket] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        self._giving.close()
        self._taking.close()

    def fileno(self) -> int:
        """The one descriptor that the watcher must keep for it."""
        return self._taking.fileno()

    def add(self, listener: socket.socket, endpoint: Endpoint | None) -> None:
        """From any process, in any namespace. With no endpoint, each client names its own, as to an HTTPS proxy."""
        number = self._endpoints.index(endpoint) if endpoint else _AS_PROXY
        socket.send_fds(self._giving, [_NUMBER.pack(number)], [listener.fileno()])

    def tie(self, requests: int) -> None:
        socket.send_fds(self._giving, [_NUMBER.pack(_FOR_SOCKETS)], [requests])

    def start(self) -> None:
        gc.freeze()  # Collecting one of the runner's sockets would close a descriptor that is ours by now.
        gc.enable()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _KEPT_DESCRIPTORS + 2 * MOST_CONNECTIONS
        with suppress(ValueError, OSError):
            wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
        self._room = asyncio.Semaphore(max(16, (soft - _KEPT_DESCRIPTORS) // 2))
        self._loop = asyncio.SelectorEventLoop()
        self._loop.add_reader(self._taking, self._take)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def drain(self) -> None:
        async def is_busy() -> bool:
            waiting = select.poll()
            for each in (self._taking, *self._listeners):
                waiting.register(each, select.POLLIN)
            return bool(self._sending or waiting.poll(0))

        until = time.monotonic() + DRAIN_SECONDS
        with suppress(TimeoutError):
            while asyncio.run_coroutine_threadsafe(is_busy(), self._loop).result(until - time.monotonic()):
                time.sleep(_PAUSE_SECONDS)

    def _take(self) -> None:
        message, (descriptor,), *_ = socket.recv_fds(self._taking, _NUMBER.size, 1)
        (number,) = _NUMBER.unpack(message)
        if number == _FOR_SOCKETS:
            threading.Thread(target=tying.serve, args=[descriptor], daemon=True).start()
            return
        self._listeners.append(listener := socket.socket(fileno=descriptor))
        listener.setblocking(False)
        self._spawn(self._accept(listener, None if number == _AS_PROXY else self._endpoints[number]))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket, endpoint: Endpoint | None) -> None:
        while True:
            try:
                client, _ = await self._loop.sock_accept(listener)
            except OSError:
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            self._sending.add(client)
            await self._room.acquire()
            self._spawn(self._carry(client, endpoint))

    async def _carry(self, client: socket.socket, endpoint: Endpoint | None) -> None:
        try:
            with suppress(OSError, ExceptionGroup), _carried(client):
                if server := await (self._connect(endpoint) if endpoint else self._tunnel(client)):
                    with _carried(server):
                        async with asyncio.TaskGroup() as both:
                            both.create_task(self._copy(client, server))
                            both.create_task(self._copy(server, client))
        finally:
            self._sending.discard(client)
            self._room.release()

    async def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        while data := await self._loop.sock_recv(source, _CHUNK_BYTES):
            try:
                await self._loop.sock_sendall(sink, data)
            except OSError:
                break  # The other direction ends too, once it has passed on what the sink said before it went.
            await asyncio.sleep(0)  # Or a fast stream would starve the others.
        self._sending.discard(source)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    async def _connect(self, endpoint: Endpoint) -> socket.socket:
        if not (hosts := endpoint.loopbacks):
            found = await self._loop.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_STREAM)
            hosts = [str(each[4][0]) for each in found]
        for host in hosts:
            with suppress(OSError):
                server = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
                try:
                    server.setblocking(False)
                    await asyncio.wait_for(self._loop.sock_connect(server, (host, endpoint.port)), CONNECT_SECONDS)
                except OSError:
                    server.close()
                else:
                    return server
        raise ConnectionRefusedError

    async def _tunnel(self, client: socket.socket) -> socket.socket | None:
        head = b""
        while not head.endswith(b"\r\n\r\n"):  # By the byte, since what follows is the server's.
            if len(head) > _HEAD_BYTES or not (byte := await self._loop.sock_recv(client, 1)):
                return None
            head += byte
        method, _, rest = head.decode("latin-1").partition(" ")
        endpoint, server, status = Endpoint.parse(rest.partition(" ")[0]), None, b"403 Not opened with --allow-port"
        if method == "CONNECT" and endpoint and endpoint in self._endpoints:
            try:
                server, status = await self._connect(endpoint), b"200 OK"
            except OSError:
                status = b"502 Cannot connect"
        await self._loop.sock_sendall(client, b"HTTP/1.1 %b\r\n\r\n" % status)
        return server


@contextmanager
def _carried(end: socket.socket) -> Iterator[None]:
    """A failure resets it, so that a stream that was cut does not look whole."""
    with end:
        with suppress(OSError):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            yield
        except Exception:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 0))
            raise
