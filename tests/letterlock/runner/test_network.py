"""What is left of a closed network. Every server here is the test's own, on loopback."""

import json
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme

from letterlock_hub.errors import CannotStart
from letterlock_ops.confinement import Confinement, landlock, methods, network, seatbelt
from letterlock_ops.confinement.endpoints import Endpoint
from letterlock_ops.confinement.fence import Access, Fence
from letterlock_ops.doctor import installation
from tests.support.waiting import until

PROBE = [sys.executable, "-S", str(Path(__file__).with_name("probe.py"))]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


class Echo(socketserver.ThreadingTCPServer):
    """It sends back each line at once, and `bye` once the client has closed its half."""

    request_queue_size, daemon_threads = 256, True

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.heard, self._tls = self.server_address[1], [], tls

    def finish_request(self, request, _):
        with self._tls.wrap_socket(request, server_side=True) if self._tls else request as client:
            for line in client.makefile("rb"):
                self.heard.append(line)
                client.sendall(line)
            client.sendall(b"bye")

    def handle_error(self, *_):
        """A client has left without its `bye`."""


@contextmanager
def echo(tls=None):
    with Echo(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def closed_with(barrier, hub_url, *others, **variables):
    closed = network.Network(barrier, hub_url, list(map(Endpoint.allowed, others)))
    return Confinement(methods.CoveredLandlock(), variables=variables, network=closed)


def outcomes(confinement, *lines):
    with confinement.cell() as cell:
        ended = subprocess.run(
            [*PROBE, json.dumps(dict(enumerate(lines)))],
            env={"HUB": cell.hub_url, "TMPDIR": str(cell.temporary), **cell.variables},
            capture_output=True,
            text=True,
            timeout=60,
            preexec_fn=cell.enter,
        )
    assert ended.stderr == ""
    return list(json.loads(ended.stdout).values())


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS, for the bridge alone."""
    known, real = {"hub.test": "127.0.0.1", "registry.test": "127.0.0.1"}, socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *more, **named: real(known[host], *more, **named))


@on_linux
def test_the_bridge_streams_for_200_connections_and_passes_half_closes_and_last_words():
    with echo() as hub, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        lines = [
            f"many = [tcp({hub.port}) for _ in range(200)]",
            "for each in many: each.sendall(b'one\\n')",
            "assert {each.recv(9) for each in many} == {b'one\\n'}",
            "for each in many: each.shutdown(socket.SHUT_WR)",
            "assert {each.makefile('rb').read() for each in many} == {b'bye'}",
            f"big = tcp({hub.port}); big.sendall(line := b'x' * 2**23 + b'\\n')",
            "assert big.makefile('rb').readline() == line",
            f"tcp({down.getsockname()[1]}).recv(1)",
            f"tcp({hub.port}).sendall(b'last\\n')",
        ]
        confinement = closed_with(network.Namespace(), f"http://127.0.0.1:{hub.port}", str(down.getsockname()[1]))

        assert outcomes(confinement, *lines) == [*["done"] * 7, "ECONNRESET", "done"]
        assert until(lambda: b"last\n" in hub.heard)


@on_linux
def test_other_machines_keep_their_names_and_certificates_with_a_namespace_and_without(names, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("hub.test").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    greet = (
        f"import ssl; secure = ssl.create_default_context(cafile='{trusted}')"
        ".wrap_socket(line, server_hostname='hub.test'); echoes(secure)"
    )
    with echo(tls) as hub, echo() as registry, echo() as other:
        url, allowed = f"https://hub.test:{hub.port}", f"Registry.test:{registry.port}"
        same_url = f"assert os.environ['HUB'] == '{url}'"

        inside = outcomes(
            closed_with(network.Namespace(), url, allowed, "192.0.2.1:443", NO_PROXY="a.test, b.test"),
            f"{same_url}; assert socket.if_nameindex()[0][1] == 'lo'",
            "assert os.environ['no_proxy'] == 'a.test,b.test,hub.test,localhost,127.0.0.1,::1'",
            f"line = tcp({hub.port}, 'hub.test'); {greet}",
            f"echoes(tcp({registry.port}, 'registry.test'))",
            f"tcp({other.port}, 'registry.test')",
            "socket.socket().bind(('192.0.2.1', 443))",  # The bridge is there.
        )
        by_ports = outcomes(
            closed_with(network.PortRules(True), url, allowed, NO_PROXY="hub.test"),
            f"{same_url}; assert 'hub.test' not in os.environ['NO_PROXY']",
            f"line = tunnel('hub.test:{hub.port}', 200); {greet}",
            f"echoes(tunnel('registry.test:{registry.port}', 200))",
            f"tunnel('registry.test:{other.port}', 403); tunnel('127.0.0.1:{other.port}', 403)",
            f"tcp({hub.port})",
        )
        plain = outcomes(
            closed_with(network.PortRules(True), f"http://hub.test:{registry.port}/below"),
            "port, path = os.environ['HUB'].removeprefix('http://127.0.0.1:').split('/'); assert path == 'below'",
            "echoes(tcp(int(port)))",
        )

    assert inside == [*["done"] * 4, "ECONNREFUSED", "EADDRINUSE"]
    assert (by_ports, plain, other.heard) == ([*["done"] * 4, "EACCES"], ["done", "done"], [])


@on_linux
def test_port_rules_allow_only_plain_tcp_and_tie_it_to_loopback_if_they_can():
    with echo() as hub, echo() as other:
        fast_open = f"socket.MSG_FASTOPEN, ('127.0.0.1', {other.port}))"
        both = {
            f"echoes(tcp({hub.port}))": "done",
            f"socket.socket().sendto(b'fast\\n', {fast_open}": "ENOTSUP",
            f"socket.socket().sendmsg([b'fast\\n'], [], {fast_open}": "ENOTSUP",
            "socket.socket(proto=socket.IPPROTO_MPTCP)": "EACCES",
            "socket.socket(socket.AF_VSOCK)": "EAFNOSUPPORT",
            "must(libc.syscall(425, 1, bytes(120)))": "EPERM",  # io_uring
        }
        tied = {
            "assert socket.socket().getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b'lo\\0'": "done",
            "socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'')": "EPERM",
            "socket.socket(socket.AF_INET6)": "EAFNOSUPPORT",
            "made = [must(libc.socket(2, 1 | flags, 0)) for flags in (0, os.O_NONBLOCK | os.O_CLOEXEC)]": "done",
            "assert [(os.get_blocking(each), os.get_inheritable(each)) for each in made] == [(1, 1), (0, 0)]": "done",
            "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); socket.socket()": "EMFILE",
        }
        for ties, expected in ((True, both | tied), (False, both)):
            confinement = closed_with(network.PortRules(True, ties), f"http://127.0.0.1:{hub.port}")

            assert dict(zip(expected, outcomes(confinement, *expected), strict=True)) == expected
            assert ("at every host" in confinement.network.described()) != ties
    assert other.heard == []


@on_linux
def test_an_older_landlock_has_socket_files_covered_and_says_what_it_leaves_open(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(landlock, "version", lambda: 3)
    path = str(tmp_path_factory.mktemp("s") / "agent")
    confinement = closed_with(network.Namespace(), "http://localhost")
    with socket.create_server(path, family=socket.AF_UNIX):
        found = outcomes(confinement, f"unix('{path}')", "own_unix()")

    assert found[0] in ("EACCES", "EROFS")
    assert found[1] == "done"
    assert "Still open: Unix sockets that the runner does not find" in confinement.network.described()
    assert [gap.split()[0] for gap in network.PortRules(False).gaps()] == ["the", "abstract", "Unix"]

    monkeypatch.setattr(methods, "best", lambda: methods.PlainLandlock("There is no namespace."))
    with pytest.raises(CannotStart, match=r"need Linux 6\.7.*--unconfined"):
        Confinement.asked({}, deny=[], allow_read=[], unconfined=False, only_hub="http://localhost")
    assert [finding.code for finding in installation.can_confine(None)] == ["ok", "open_network"]


def test_allow_port_takes_a_port_or_a_host_with_one_and_needs_a_closed_network():
    good = {"5432": "localhost:5432", "PyPI.org:443": "pypi.org:443", "3db:1": "3db:1", "[0::1]:80": "[::1]:80"}
    bad = ["", "0", "65536", "1-9", "٤", "pypi.org", "https://pypi.org:443", "*.org:1", "a..b:1", "1.2.3:4", "a\nb:1"]

    assert {text: str(Endpoint.allowed(text)) for text in good} == good
    assert [text for text in bad if Endpoint.parse(text)] == []
    for port, cause in [("80", "no effect without --connection"), ("http", "as in 5432")]:
        with pytest.raises(CannotStart, match=cause):
            Confinement.asked({}, deny=[], allow_read=[], unconfined=False, allow_port=[port])


def test_the_profile_of_macos_opens_only_the_allowed_ports_and_the_sockets_in_the_runs_own_folder(tmp_path):
    (own := tmp_path / "own").mkdir()
    (fence := Fence()).close(tmp_path)
    fence.put(own, Access.WRITE)

    _, _, text, *parameters, _ = seatbelt.prefix(fence, {8425})

    assert [line for line in text.partition("(deny network*)")[2].splitlines() if "outbound" in line] == [
        '(allow network-outbound (remote unix-socket (subpath (param "P1"))))',
        '(allow network-outbound (remote tcp "localhost:8425"))',
    ]
    assert f"-DP1={own}" in parameters
    assert "network" not in seatbelt.prefix(fence)[2]
