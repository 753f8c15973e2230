"""Whom a channel asks about senders. No error repeats a value."""

from ipaddress import IPv6Address, ip_address, ip_network
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from connectors.contract import Settings


def dns_address(text: str) -> tuple[str, int]:
    """Read `ip`, `ip:port` or `[ip]:port`, or raise ValueError."""
    try:
        if text.count(":") > 1 and not text.startswith("["):
            return str(ip_address(text)), 53
        parts = urlsplit(f"//{text}")
        if parts.netloc == text and "@" not in text and parts.port != 0:
            return str(ip_address(parts.hostname or "")), parts.port or 53
    except ValueError:
        pass
    raise ValueError("give a DNS server's IP address, as in 192.0.2.53, 192.0.2.53:5353 or [2001:db8::53]:5353")


def _a_dns_server(text: str) -> str:
    dns_address(text)
    return text


DnsServer = Annotated[str, AfterValidator(_a_dns_server)]


class TrustedRelay(Settings):
    """A mail server that checks senders itself, and puts its own Authentication-Results on top of every mail."""

    id: str | None = Field(None, max_length=255, pattern=r"^[A-Za-z0-9_.-]+$")
    """The name with which that header starts."""
    microsoft_365: bool = False
    """In place of `id`, since its header starts with no name."""
    networks: list[str] = Field([], max_length=100)
    """The SMTP peers that are this relay. Mail fetched by IMAP needs none."""

    @field_validator("networks")
    @classmethod
    def _addresses_or_ranges(cls, values: list[str]) -> list[str]:
        try:
            networks = [ip_network(value) for value in values]
        except ValueError:
            raise ValueError("give IP addresses or ranges, as in 127.0.0.1 or 10.0.0.0/24") from None
        if any(network.prefixlen == 0 for network in networks):
            raise ValueError("a range of every address would let anyone vouch for any sender: name the relay's own")
        return values

    @model_validator(mode="after")
    def _known_in_one_way(self) -> Self:
        if (self.id is not None) == self.microsoft_365:
            raise ValueError("give either the relay's `id` or `microsoft_365 = true`")
        return self

    def is_at(self, peer: str) -> bool:
        try:
            address = ip_address(peer)
        except ValueError:
            return False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in ip_network(network) for network in self.networks)
