"""Whom a channel asks about senders. No error repeats a value."""

from ipaddress import IPv6Address, ip_address, ip_network
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from letterlock_connectors.contract import Settings
from letterlock_connectors.email.address import ascii_domain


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

    id: str | None = Field(None, max_length=255, pattern=r"^[A-Za-z0-9_.-]+$", title="Relay's name")
    """The name with which the relay's Authentication-Results header starts."""
    provider: Literal["google", "microsoft", "fastmail", "icloud", "none"] | None = Field(
        None, title="Relay's provider"
    )
    """In place of `id`. By default, the one that the `imap` host belongs to."""
    microsoft_365: bool = Field(False, title="Relay is Microsoft 365")
    """The same as `provider = "microsoft"`."""
    own_domains: list[str] = Field([], max_length=100, title="Tenant's other domains")
    """The Microsoft 365 tenant's domains beside that of the channel's address."""
    networks: list[str] = Field([], max_length=100, title="Relay's networks")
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

    @field_validator("own_domains")
    @classmethod
    def _domains(cls, values: list[str]) -> list[str]:
        try:
            return [ascii_domain(value) for value in values]
        except ValueError:
            raise ValueError("give domains, as in shop.example") from None

    @model_validator(mode="after")
    def _known_in_one_way(self) -> Self:
        if sum(map(bool, (self.id, self.provider, self.microsoft_365))) != 1:
            raise ValueError("give one of the relay's `id`, its `provider` and `microsoft_365 = true`")
        if self.own_domains and not (self.microsoft_365 or self.provider == "microsoft"):
            raise ValueError('`own_domains` needs `provider = "microsoft"`')
        return self

    def is_at(self, peer: str) -> bool:
        try:
            address = ip_address(peer)
        except ValueError:
            return False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in ip_network(network) for network in self.networks)
