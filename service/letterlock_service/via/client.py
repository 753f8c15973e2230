"""The agent's side of a call, as the HTTP server presents it."""

from typing import Protocol

from letterlock_service.via.headers import Headers


class HungUp(Exception):
    """The agent has closed its connection."""


class Client(Protocol):
    method: str
    name: str
    """The connection's."""
    path: str
    """Below the name, and encoded as it came. So is the query."""
    query: str
    headers: Headers
    hub_url: str
    """Where this client reaches the hub."""
    has_sent_all: bool

    async def receive(self) -> bytes:
        """The next piece of the body. Raises `HungUp`."""

    async def gone(self) -> None:
        """Return once it has sent its body and hung up."""

    async def begin(self, status: int, headers: Headers) -> None: ...

    async def send(self, chunk: bytes, *, is_last: bool = False) -> None:
        """Waits while the client is behind."""
