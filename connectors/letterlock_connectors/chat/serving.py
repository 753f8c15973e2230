"""What the local chat providers share: a server on a free loopback port, in its own thread, that fails on cue.

A subclass keeps its state on the server's loop. What a test calls gets there through `call`, `on_loop` or `run`.
"""

import asyncio
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self, TypeVar, cast

from aiohttp import web

from letterlock_connectors.testing import Posted, SendFault, Stall

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

_PATIENCE = 10
_LARGEST_BODY = 128 * 2**20


@dataclass
class _Cue:
    skip: int
    fault: SendFault | None = None
    stall: Stall | None = None
    stored: bool = False


class LocalServer(ABC):
    def __init__(self) -> None:
        self.port = 0
        self.record: dict[Hashable, Posted] = {}
        """The hub's messages by their ids. A subclass adds, replaces and removes them."""
        self.posted_over: list[asyncio.Transport | None] = []
        """The connection of each post."""
        self._cues: list[_Cue] = []
        self._started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    @abstractmethod
    def routes(self) -> list[web.RouteDef]:
        """A handler is cancelled when its client goes away."""

    @abstractmethod
    def throttled(self) -> web.StreamResponse:
        """The provider's 429, with its `Retry-After`."""

    def broken(self) -> web.StreamResponse:
        return web.Response(status=502, text="<html><h1>502 Bad Gateway</h1></html>", content_type="text/html")

    def connect(  # noqa: B027
        self, hook_url: Callable[[], str], smtp_address: Callable[[], tuple[str, int]]
    ) -> None:
        """Only a provider that pushes needs to know where the hub is."""

    def __enter__(self) -> Self:
        self._thread.start()
        self._started.result(_PATIENCE)
        return self

    def __exit__(self, *_: object) -> None:
        loop, stop = self._started.result()
        if self._thread.is_alive():
            loop.call_soon_threadsafe(stop.set)
            self._thread.join(_PATIENCE)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def run(self, work: Coroutine[Any, Any, T], seconds: float = _PATIENCE) -> T:
        """Run a coroutine on the server's loop, from another thread, and wait for it."""
        return asyncio.run_coroutine_threadsafe(work, self._started.result(_PATIENCE)[0]).result(seconds)

    def call(self, function: Callable[[], T]) -> T:
        """As `run`, for a plain function. On the server's own thread, or once it has stopped, it is simply called."""
        if threading.current_thread() is self._thread or not self._thread.is_alive():
            return function()

        async def work() -> T:
            return function()

        return self.run(work())

    @property
    def posted(self) -> list[Posted]:
        return self.call(lambda: list(self.record.values()))

    def key_of_post(self, post: int, chat: int | None = None) -> Any:
        """The key in `record` of `posted[post]`. With `chat`, only the posts in that chat are counted."""
        return self.call(lambda: [key for key, each in self.record.items() if chat in (None, each.chat)][post])

    @property
    def is_cued(self) -> bool:
        """Whether a cue still waits for its post."""
        return bool(self._cues)

    def fail_send(self, fault: SendFault, *, skip: int = 0) -> None:
        """Cues are met in the order given, and each one's `skip` counts from the one before."""
        self.call(lambda: self._cues.append(_Cue(skip, fault=fault, stored=fault.endswith("_after"))))

    def stall_send(self, *, stored: bool, skip: int = 0) -> Stall:
        stall = Stall()
        self.call(lambda: self._cues.append(_Cue(skip, stall=stall, stored=stored)))
        return stall

    async def post(self, request: web.Request, store: Callable[[], web.StreamResponse]) -> web.StreamResponse:
        """Answer a post whose body has been read, obeying the next cue. `store` keeps it and makes the usual answer."""
        self.posted_over.append(request.transport)
        cue = self._next_cue()
        if cue is None:
            return store()
        answer = store() if cue.stored else None
        if cue.stall:
            await cue.stall.hold()
            return store() if answer is None else answer
        if cue.fault == "throttle":
            return self.throttled()
        if cue.fault in ("hang_up_before", "hang_up_after") and request.transport:
            request.transport.abort()
        return self.broken()

    def _next_cue(self) -> _Cue | None:
        if not self._cues:
            return None
        self._cues[0].skip -= 1
        return self._cues.pop(0) if self._cues[0].skip < 0 else None

    async def _serve(self) -> None:
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.add_routes(self.routes())
        # No access log: a path may hold a token.
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        await web.SockSite(runner, listener).start()
        stop = asyncio.Event()
        self._started.set_result((asyncio.get_running_loop(), stop))
        try:
            await stop.wait()
        finally:
            await runner.cleanup()


def on_loop(method: Method) -> Method:
    """Make a method of a `LocalServer` run on its loop, whichever thread calls it."""

    @wraps(method)
    def call(self: LocalServer, *args: Any, **kwargs: Any) -> Any:
        return self.call(lambda: method(self, *args, **kwargs))

    return cast(Method, call)
