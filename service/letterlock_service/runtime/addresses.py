"""Which addresses a webhook or a connection may reach: the public internet, and the networks that its owner allows."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from letterlock_hub.errors import Invalid

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[list[str]]]
"""Gives a name's addresses, or raises `OSError`."""

LOOKUPS_AT_ONCE = 64
LOOKUP_SECONDS = 5.0

_NOT_PUBLIC = (
    "leads to no public address. An owner of the default workspace can allow a private network with "
    "`allow_networks` (--allow-network), such as 127.0.0.1 or 10.1.0.0/16"
)

_network = lru_cache(maxsize=256)(ip_network)
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# What `is_global` lets through, in some releases of Python or in all.
_SPECIAL = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's platform services, which each virtual machine reaches privately.
        "192.0.0.0/24",
        "192.88.99.0/24",
        "2001::/23",  # Teredo among others. It and 6to4, below, tunnel to any IPv4 address.
        "2002::/16",
        "3fff::/20",
    )
]


class Unresolved(Exception):
    """The name has no address just now."""


class Refused(Exception):
    """None of the host's addresses may be reached."""


async def reachable(host: str, allow_networks: Sequence[str], resolve: Resolver) -> list[Address]:
    """Connect to one of these, and never to the name, whose next look-up may answer otherwise."""
    try:
        found = [ip_address(host.strip("[]"))]
    except ValueError:
        try:
            found = [ip_address(each) for each in await resolve(host)]
        except (OSError, UnicodeError):
            found = []
    if not found:
        raise Unresolved
    if not (allowed := [address for address in dict.fromkeys(found) if may_reach(address, allow_networks)]):
        raise Refused
    return allowed


async def check(url: str, allow_networks: Sequence[str], resolve: Resolver) -> bool:
    """Return whether the host has an address. This only tells an owner early: `reachable` is what protects."""
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            await reachable(urlsplit(url).hostname or "", allow_networks, resolve)
    except Refused:
        raise Invalid(("url", _NOT_PUBLIC)) from None
    except (Unresolved, TimeoutError):
        return False
    return True


def check_literal(url: str, allow_networks: Sequence[str]) -> None:
    """As `check`, where no name can be looked up."""
    try:
        address = ip_address(urlsplit(url).hostname or "")
    except ValueError:
        return
    if not may_reach(address, allow_networks):
        raise Invalid(("url", _NOT_PUBLIC))


def may_reach(address: Address, allow_networks: Sequence[str]) -> bool:
    address = _unwrapped(address)
    if address.is_multicast or address.is_unspecified:
        return False
    if any(address in _network(network) for network in allow_networks):
        return True
    is_assigned = address.version == 4 or address in _GLOBAL_UNICAST
    return is_assigned and address.is_global and not any(address in network for network in _SPECIAL)


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for."""
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address


class SystemResolver:
    """A look-up cannot be cancelled, so each name gets one thread at most, and none of the event loop's few."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(LOOKUPS_AT_ONCE, "dns")
        self._under_way: dict[str, asyncio.Future[list[str]]] = {}

    async def __call__(self, host: str) -> list[str]:
        if (lookup := self._under_way.get(host)) is None:
            lookup = self._under_way[host] = asyncio.wrap_future(self._threads.submit(_look_up, host))
            lookup.add_done_callback(lambda _: self._under_way.pop(host))
        return await asyncio.shield(lookup)


def _look_up(host: str) -> list[str]:
    try:
        return [str(place[0]) for *_, place in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):  # Not raised, since nobody may be waiting any more.
        return []
