"""One whole hub in one process: the API, the SMTP listener and the workers."""

import asyncio
import resource
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import structlog
import uvicorn

from letterlock import pinning
from letterlock.api.app import create_app
from letterlock.api.protocol import BoundedProtocol
from letterlock_connectors.email.smtp_in.listener import Listener, ListenerLimits
from letterlock_hub.store import Clock
from letterlock_ops import allocator, database, home, key_source, listening, overdue, private
from letterlock_ops.settings import Address, Settings
from letterlock_ops.telemetry import tracing
from letterlock_ops.upgrade.handover import Lookout
from letterlock_ops.upgrade.parent import STOP_SIGNALS
from letterlock_service.runtime import converters
from letterlock_service.runtime.filters import Filters
from letterlock_service.runtime.hub import Hub
from letterlock_service.runtime.services import Services
from letterlock_workers import local
from letterlock_workers.background import meanwhile
from letterlock_workers.smtp import SmtpHandler

log = structlog.get_logger(__name__)

REQUEST_STOP_SECONDS = 10
MOST_HTTP_CONNECTIONS = 2000
OPEN_FILES = 8192

Workers = Callable[[Services, str, bool], AbstractAsyncContextManager[None]]


class IsolatedSettings(Settings):
    """For a throw-away hub: any free ports, and nothing from the environment, which may name a real database."""

    http: Address = Address("127.0.0.1", 0)
    smtp: Address | None = Address("127.0.0.1", 0)
    reads_the_environment = False


@dataclass(frozen=True)
class Serving:
    hub: Hub
    http: Address
    smtp: Address | None
    owner_token: str | None
    """Set only if this start made the hub's first owner."""
    sockets: Mapping[str, socket.socket]

    @property
    def url(self) -> str:
        return f"http://{self.http}"


async def serve(
    settings: Settings,
    on_ready: Callable[[Serving], None],
    lookout: Lookout | None = None,
    *,
    sockets: Mapping[str, socket.socket] | None = None,
    beside: Callable[[Serving], AbstractAsyncContextManager[None]] | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT, or until the lookout takes up a switch to another version.

    What runs `beside` the hub begins once the hub is ready, and ends before the hub does.
    """
    stop, loop, lookout = asyncio.Event(), asyncio.get_running_loop(), lookout or Lookout(settings)

    def halt() -> None:
        lookout.call_off()
        stop.set()

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, halt)
    _allow_open_files()
    allocator.configure()
    async with AsyncExitStack() as stack:
        serving = await stack.enter_async_context(running(settings, sockets=sockets or lookout.inherited, forks=True))
        serving.hub.halt = halt
        on_ready(serving)
        if beside:
            await stack.enter_async_context(beside(serving))
        log.info("hub.ready", http=str(serving.http), smtp=serving.smtp and str(serving.smtp))
        chores = {
            "pinning": partial(pinning.pin_soon, settings.home),
            "trimming": partial(allocator.trim_after_work, serving.hub.store.rest),
        }
        async with meanwhile({"lookout": partial(lookout.run, serving.sockets, stop.set), **chores}):
            await stop.wait()
        log.info("hub.stopping", seconds=settings.stop_seconds)
        overdue.exit_after(settings.stop_seconds)
    if serving.hub.lacks_key:
        raise key_source.left_behind(settings)
    if lookout.kept:
        for number in STOP_SIGNALS:  # A loop that is closing would swallow them.
            loop.remove_signal_handler(number)


@asynccontextmanager
async def running(
    settings: Settings,
    clock: Clock | None = None,
    workers: Workers = local.running,
    *,
    filters: Filters | None = None,
    sockets: Mapping[str, socket.socket] | None = None,
    forks: bool = False,
) -> AsyncIterator[Serving]:
    """Whatever can refuse the start does so, as `CannotStart`, before the first owner's token is made.

    `forks` is for a hub that has the process to itself.
    """
    async with AsyncExitStack() as stack:
        tls = listening.tls_context(settings)
        filters = filters or Filters.installed(settings.filter_seconds)
        enclosure = _enclosure(settings)
        node = stack.enter_context(home.sole_server(settings))
        sockets = {
            name: stack.enter_context((sockets or {}).get(name) or listen(address, f"--{name}"))
            for name, address in (("http", settings.http), ("smtp", settings.smtp))
            if address
        }
        http, smtp = sockets["http"], sockets.get("smtp")
        addresses = (_bound(http), _bound(smtp) if smtp else None)
        with database.starting(settings):
            if forks:
                database.make_in_a_fork(settings)
            hub = home.unlock(settings, clock)
            stack.callback(hub.store.close)
            stack.enter_context(tracing.exporting(hub.store, node))
            hub.filters = filters
            stack.push_async_callback(hub.traffic.close)
            await stack.enter_async_context(workers(hub, node, smtp is not None))
            hub.reader.converters, hub.reader.enclosure = settings.converters, enclosure
            stack.push_async_callback(hub.reader.stop)
            stops: list[Callable[[], Awaitable[None]]] = []
            stack.push_async_callback(_stop_listening, hub, stops)
            if smtp:
                hostname = settings.smtp_hostname or socket.gethostname()
                limits = ListenerLimits(stop_seconds=settings.stop_seconds)
                listener = Listener(SmtpHandler(hub), hostname=hostname, tls=tls, limits=limits)
                await listener.start(smtp)
                stops.append(listener.stop)
            stops.append(_start_api(hub, settings, http))
            owner = await hub.store.write(home.first_owner)
        yield Serving(hub, *addresses, owner.token if owner else None, sockets)


async def _stop_listening(hub: Hub, stops: list[Callable[[], Awaitable[None]]]) -> None:
    """All at once, and with no new send begun meanwhile, so that the waits do not add up."""
    hub.stop.begin()
    await asyncio.gather(hub.reader.stop(), *(stop() for stop in stops))


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The hub stops its parts itself, in order.


def _start_api(hub: Hub, settings: Settings, sock: socket.socket) -> Callable[[], Awaitable[None]]:
    """Return what stops it."""
    app = create_app(hub, "letterlock.console.app", public_url=hub.public_url, settings=settings)
    config = uvicorn.Config(
        app,
        http=BoundedProtocol,
        ws="none",
        limit_concurrency=MOST_HTTP_CONNECTIONS,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=settings.trusted_proxies,
        timeout_graceful_shutdown=min(REQUEST_STOP_SECONDS, int(settings.stop_seconds)),
    )
    server = _HttpServer(config)
    serving = asyncio.create_task(server.serve([sock]))

    async def stop() -> None:
        hub.stop_waiting()
        server.should_exit = True
        await serving

    return stop


def _allow_open_files() -> None:
    """A call through a connection takes two sockets. At the usual 256 or 1,024, calls could leave none for mail."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def listen(address: Address, flag: str) -> socket.socket:
    try:
        return socket.create_server(address, family=listening.family(address))
    except OSError as error:
        raise listening.refusal(address, flag, error) from None


def _bound(sock: socket.socket) -> Address:
    return Address(*sock.getsockname()[:2])


def _enclosure(settings: Settings) -> converters.Enclosure:
    if not any(each.command and not each.unconfined for each in settings.converters.values()):
        return converters.in_the_open
    from letterlock_ops.confinement import converting

    return converting.enclosure(private.paths(settings))
