"""aiohttp, set up to reach only checked addresses and to remember nothing. It is imported with the first call."""

import socket
from collections.abc import Sequence

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from letterlock_hub.connections.table import Connection
from letterlock_service.runtime import addresses
from letterlock_service.runtime.services import Services

CONNECT_SECONDS = 10.0
IDLE_SECONDS = 600.0
KEPT_SECONDS = 4.0
"""Many servers close an idle connection after 5 seconds. A write that met such a close would be `unknown`."""
MOST_HEADER_BYTES = 32 * 1024


async def session_for(hub: Services, connection: Connection, host: str) -> aiohttp.ClientSession:
    """Raise `Refused` for an address that may not be reached. A name is checked whenever it is looked up."""
    networks = tuple(connection.networks)
    if ":" in host or host.replace(".", "").isdigit():  # aiohttp asks no resolver about these.
        await addresses.reachable(host, networks, _no_addresses)
    if (session := hub.traffic.sessions.get(networks)) is None:
        session = hub.traffic.sessions[networks] = _new_session(_CheckingResolver(hub, networks))
    return session


async def _no_addresses(host: str) -> list[str]:
    return []


def _new_session(resolver: AbstractResolver) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(resolver=resolver, use_dns_cache=False, limit=0, keepalive_timeout=KEPT_SECONDS)
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=IDLE_SECONDS),
        skip_auto_headers=("Accept", "Content-Type"),
        headers={"User-Agent": "Letterlock"},
        auto_decompress=False,
        requote_redirect_url=False,
        read_bufsize=16 * 1024,
        max_field_size=MOST_HEADER_BYTES,
    )


class _CheckingResolver(AbstractResolver):
    def __init__(self, hub: Services, networks: Sequence[str]) -> None:
        self._hub, self._networks = hub, networks

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=str(address),
                port=port,
                family=socket.AF_INET if address.version == 4 else socket.AF_INET6,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await addresses.reachable(host, self._networks, self._hub.resolve)
        ]

    async def close(self) -> None:
        return
