"""The ways to close a program's network to all but the hub, and which of them works here."""

import socket
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from letterlock_ops.confinement import closed, landlock, loopback, methods, seccomp
from letterlock_ops.confinement.bridge import Bridge
from letterlock_ops.confinement.endpoints import LOCALHOST, Endpoint
from letterlock_ops.confinement.fence import Fence
from letterlock_ops.confinement.methods import Method, Passage, Unavailable

_TRIAL = """import socket, sys
def reaches(port):
    try: socket.socket().connect(("127.0.0.1", int(port)))
    except OSError: return False
    return True
if not reaches(sys.argv[1]): sys.exit("an allowed port could not be reached")
if reaches(sys.argv[2]): sys.exit("a closed port could be reached")"""


class Barrier:
    name: str
    ties = False

    def gaps(self) -> list[str]:
        """What it leaves open on this machine."""
        raise NotImplementedError

    @contextmanager
    def passage(self, hub_url: str, others: Sequence[Endpoint], own: Path) -> Iterator[Passage]:
        """By port numbers. These cannot name a host, so another machine is reached through a port of our own."""
        hub, url = Endpoint.of(hub_url), urlsplit(hub_url)
        far = [each for each in (hub, *others) if each.loopbacks in ([], ["::1"])]  # A tied socket has no IPv6.
        ports = {each.port for each in (hub, *others) if each not in far}
        with closing(Bridge(far)) as bridge, ExitStack() as stack:

            def opened(endpoint: Endpoint | None) -> str:
                listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN))
                bridge.add(listener, endpoint)
                ports.add(port := listener.getsockname()[1])
                return f"http://127.0.0.1:{port}"

            if hub in far and url.scheme == "http":  # With https, the name must stay for the certificate's sake.
                hub_url, far = opened(hub) + url.path, far[1:]
            proxy = opened(None) if far else None
            yield Passage(hub_url, ports, bridge, proxy=proxy, tie=bridge.tie if self.ties else None)


class Namespace(Barrier):
    name = "a network namespace"

    def gaps(self) -> list[str]:
        odd = [] if seccomp.KNOWS_PROCESSOR else ["sockets that ignore namespaces, such as vsock (on this processor)"]
        return [*_socket_files(has_covers=True), *odd]

    @contextmanager
    def passage(self, hub_url: str, others: Sequence[Endpoint], own: Path) -> Iterator[Passage]:
        with closing(Bridge(endpoints := [Endpoint.of(hub_url), *others])) as bridge:
            yield Passage(hub_url, None, bridge, partial(loopback.enter, endpoints, bridge, own))


@dataclass
class PortRules(Barrier):
    has_covers: bool
    ties: bool = True
    name = "Landlock's port rules"

    def gaps(self) -> list[str]:
        gaps = ["the same port numbers at this machine's other addresses"]
        if not self.ties:
            gaps = ["the same port numbers at every host", "connections from outside to a command's own server"]
        if landlock.version() < landlock.SIGNALS_SINCE:
            gaps.append("abstract Unix sockets (before Linux 6.12)")
        return [*gaps, *_socket_files(self.has_covers)]


class Profile(Barrier):
    name = "sandbox-exec"

    def gaps(self) -> list[str]:
        return ["what a service of macOS does on a command's behalf"]


@dataclass(frozen=True)
class Network:
    barrier: Barrier
    hub_url: str
    others: Sequence[Endpoint]

    def passage(self, own: Path) -> AbstractContextManager[Passage]:
        return self.barrier.passage(self.hub_url, self.others, own)

    def require_working(self, method: Method) -> None:
        """Or an address that a namespace cannot have would spend every task's attempts."""
        with methods.spare_folder() as spare, self.passage(spare) as passage:
            prepared = method.prepare(Fence(), spare, passage)
            methods.trial(self.barrier.name, prepared, ["/bin/sh", "-c", ":"], spare, passage.bridge)

    def described(self, *also_open: str) -> str:
        opened = ", ".join(dict.fromkeys([f"the hub at {Endpoint.of(self.hub_url)}", *map(str, self.others)]))
        start = f"The commands' network is closed with {self.barrier.name}, except for {opened}."
        return " ".join([start, *still_open([*self.barrier.gaps(), *also_open])])


def still_open(gaps: Sequence[str]) -> list[str]:
    return [f"Still open: {'; '.join(gaps)}."] if gaps else []


def proxy_variables(passage: Passage, given: Mapping[str, str]) -> dict[str, str]:
    """They go on top of those that the user has `given`, so that no other proxy gets the calls to the hub."""
    if passage.proxy:
        ours = {"https_proxy": passage.proxy, "no_proxy": f"{LOCALHOST},127.0.0.1"}
    else:
        theirs = [each.strip() for name in ("no_proxy", "NO_PROXY") for each in given.get(name, "").split(",")]
        direct = dict.fromkeys(
            filter(None, [*theirs, Endpoint.of(passage.hub_url).host, LOCALHOST, "127.0.0.1", "::1"])
        )
        ours = {"no_proxy": "*" if "*" in direct else ",".join(direct)}
    return ours | {name.upper(): value for name, value in ours.items()}


def best_barrier(method: Method) -> Barrier:
    if isinstance(method, methods.Seatbelt):
        return _tried(method, Profile())
    cause = "This system grants no namespace."
    if method.has_covers:
        try:
            return _tried(method, Namespace())
        except Unavailable as error:
            cause = str(error)
    if landlock.version() < landlock.PORTS_SINCE:
        raise Unavailable(f"{cause} Landlock's port rules need Linux 6.7 or later.")
    if not seccomp.KNOWS_PROCESSOR:
        raise Unavailable(f"{cause} Without one, UDP can be closed only on x86-64 and ARM64.")
    with suppress(Unavailable):  # A process can have only one supervisor, and a container's runtime may be that.
        return _tried(method, PortRules(method.has_covers))
    return _tried(method, PortRules(method.has_covers, ties=False))


def sockets_to_cover(method: Method) -> Iterable[Path]:
    """Those that Landlock is too old to close."""
    return closed.sockets() if method.has_covers and landlock.version() < landlock.SOCKET_FILES_SINCE else ()


def _socket_files(has_covers: bool) -> list[str]:
    if landlock.version() >= landlock.SOCKET_FILES_SINCE:
        return []
    which = "that the runner does not find when a run begins" if has_covers else "such as Docker's or a resolver's"
    return [f"Unix sockets {which} (before Linux 7.1)"]


def _tried(method: Method, barrier: Barrier) -> Barrier:
    """Of two servers of our own, a program must reach the allowed one and not the other."""
    with socket.create_server(("127.0.0.1", 0)) as allowed, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [str(each.getsockname()[1]) for each in (allowed, other)]
        with methods.spare_folder() as spare, barrier.passage(f"http://127.0.0.1:{ports[0]}", [], spare) as passage:
            words = [sys.executable, "-I", "-S", "-c", _TRIAL, *ports]
            methods.trial(barrier.name, method.prepare(Fence(), spare, passage), words, spare, passage.bridge)
    return barrier
