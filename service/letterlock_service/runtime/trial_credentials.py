"""Credentials for testing settings and secrets that are not saved."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field

from letterlock_connectors.contract import ChannelFault, Credentials, Expiring


@dataclass
class TrialCredentials:
    """What the provider issues is forgotten with the test, unless it replaces a stored secret."""

    _typed: dict[str, str | None] = field(repr=False)
    """None for a secret that is to be removed."""
    _kept: frozenset[str]
    """The names of the stored secrets that the test may use. A cached token would hide a wrong secret."""
    _stored: Credentials | None

    async def get(self, name: str) -> str | None:
        return await self._stored.get(name) if self._stored and name in self._kept else self._typed.get(name)

    async def position(self, name: str) -> None:
        return None

    def renewing(self) -> AbstractAsyncContextManager[None]:
        return self._stored.renewing() if self._stored else nullcontext()

    async def put(
        self, lasting: Mapping[str, str], expiring: Mapping[str, Expiring], *, provided: Mapping[str, str]
    ) -> bool:
        # The provider may have ended the stored token as it issued the next, so the channel needs the new one.
        rotated = {name: value for name, value in lasting.items() if name in self._kept and name in provided}
        used = {name: provided[name] for name in rotated}
        if self._stored and rotated and not await self._stored.put(rotated, {}, provided=used):
            return False
        self._typed |= {**lasting, **{name: each.value for name, each in expiring.items()}}
        return True

    async def revoked(self, fault: ChannelFault, *, provided: Mapping[str, str]) -> None:
        """What was refused is not what the channel runs on."""
