"""Give this process a network of its own, with only a loopback, on which each endpoint has its usual name and port."""

import errno
import fcntl
import socket
import struct
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from letterlock_ops.confinement import kernel
from letterlock_ops.confinement.bridge import Bridge
from letterlock_ops.confinement.endpoints import LOCALHOST, Endpoint

_HOSTS = Path("/etc/hosts")
_FOR_NAMES = IPv4Address("127.77.0.1")
_NEW_NETWORK, _MS_BIND = 0x40000000, 0x1000
_SET_FLAGS, _SET_ADDRESS, _UP = 0x8914, 0x8916, 1
_INDEX_OF_LOOPBACK, _IP_FREEBIND = 1, 15
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


def enter(endpoints: Sequence[Endpoint], bridge: Bridge, own: Path) -> None:
    """It must have a mount namespace already, and still its capabilities."""
    kernel.call("unshare", _NEW_NETWORK)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    names: dict[str, str] = {}
    places: dict[tuple[str, int], Endpoint] = {}
    for endpoint in endpoints:
        hosts = endpoint.loopbacks or [endpoint.host]
        if not endpoint.address and endpoint.host != LOCALHOST:
            unused = hosts[0] if endpoint.loopbacks else str(_FOR_NAMES + len(names))
            hosts = [names.setdefault(endpoint.host, unused)]
        for host in hosts:
            places.setdefault((host, endpoint.port), endpoint)
    for number, address in enumerate({ip_address(host) for host, _ in places}):
        if not address.is_loopback:
            _take(address, f"lo:{number}")
    for (host, port), endpoint in places.items():
        try:
            _listen(host, port, endpoint, bridge)
        except OSError as error:
            if host != "::1" or error.errno not in _NO_IPV6:
                raise
    if names:
        _name(names, own / "hosts")


def _take(address: IPv4Address | IPv6Address, label: str) -> None:
    if address.version == 4:
        family, request = socket.AF_INET, struct.pack("16sH2x4s16x", label.encode(), socket.AF_INET, address.packed)
    else:
        family, request = socket.AF_INET6, struct.pack("16sIi", address.packed, 128, _INDEX_OF_LOOPBACK)
    with socket.socket(family) as control:
        fcntl.ioctl(control, _SET_ADDRESS, request)


def _listen(host: str, port: int, endpoint: Endpoint, bridge: Bridge) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)  # A new IPv6 address takes a moment to be ready.
        listener.bind((host.encode(), port))
        listener.listen(socket.SOMAXCONN)
        bridge.add(listener, endpoint)


def _name(addresses: Mapping[str, str], file: Path) -> None:
    """There is no DNS here, so these go into a copy of the machine's list of hosts."""
    lines = [f"{address} {name}".encode() for name, address in addresses.items()]
    taken = {name.encode() for name in addresses}
    for line in _HOSTS.read_bytes().splitlines():
        if len(words := [word for word in line.partition(b"#")[0].split() if word.lower() not in taken]) > 1:
            lines.append(b" ".join(words))
    file.write_bytes(b"\n".join([*lines, b""]))
    file.chmod(0o644)
    kernel.call("mount", file, _HOSTS, None, _MS_BIND, None)
