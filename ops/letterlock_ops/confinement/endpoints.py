"""The places that a program may still reach once its network is closed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from letterlock_hub.errors import CannotStart

LOCALHOST = "localhost"
_FORM = re.compile(
    r"(?:(?P<ip>[\d.]+|\[[\da-f:.]+\]):|(?P<name>(?:[\w-]{1,63}(?:\.|(?=:)))+):)?(?P<port>\d{1,5})", re.A
)


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Endpoint | None":
        """PORT or HOST:PORT."""
        if not (found := _FORM.fullmatch(text.lower())) or not 0 < (port := int(found["port"])) < 2**16:
            return None
        with suppress(ValueError):
            return cls(str(ip_address(found["ip"].strip("[]"))) if found["ip"] else found["name"] or LOCALHOST, port)
        return None

    @classmethod
    def allowed(cls, text: str) -> "Endpoint":
        if endpoint := cls.parse(text):
            return endpoint
        raise CannotStart(
            "--allow-port takes one port from 1 to 65535, or HOST:PORT, as in 5432 or pypi.org:443. "
            "It takes no URL, range or pattern."
        )

    @classmethod
    def of(cls, url: str) -> "Endpoint":
        parts = urlsplit(url)
        return cls(parts.hostname or LOCALHOST, parts.port or (443 if parts.scheme == "https" else 80))

    @property
    def address(self) -> IPv4Address | IPv6Address | None:
        """None if its host is a name."""
        with suppress(ValueError):
            return ip_address(self.host)
        return None

    @property
    def loopbacks(self) -> list[str]:
        """The addresses of this machine's loopback that it stands for, if any."""
        if not (address := self.address):
            return ["127.0.0.1", "::1"] if self.host.rpartition(".")[2] == LOCALHOST else []
        if address.is_unspecified:
            return ["127.0.0.1" if address.version == 4 else "::1"]
        return [self.host] if address.is_loopback else []

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
