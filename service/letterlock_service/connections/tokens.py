"""One holder's OAuth tokens for a connection, as the code for consent and renewal wants them."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from letterlock_connectors.contract import ChannelFault, Expiring
from letterlock_connectors.oauth.faults import fault, reworded
from letterlock_connectors.oauth.provider import Provider
from letterlock_hub.connections import configure, credentials, lapses
from letterlock_hub.connections.table import Connection, networks_for
from letterlock_hub.errors import HubError
from letterlock_hub.identity.principals import Principal
from letterlock_hub.store import Transaction
from letterlock_service.runtime import addresses
from letterlock_service.runtime.services import Services

_AUTHORIZE = "run `letterlock connection authorize {}`"
# In place of those that speak of a channel.
_CURES = {
    "consent_needed": f"Nobody has given this consent, or it has just been revoked; {_AUTHORIZE}",
    "token_revoked": f"The provider has ended this consent; its holder must {_AUTHORIZE}",
    "consent_not_begun": f"No consent is awaited, since it was used, ran out or the connection changed; {_AUTHORIZE}",
    "consent_denied": f"Consent was not given; {_AUTHORIZE} and accept, or have an administrator allow the app",
    "code_refused": f"The provider refused the code, which works once and briefly; {_AUTHORIZE} again",
}


class Tokens:
    """It is both the `App` and the `Credentials`. Once the connection leads elsewhere, it gives and stores nothing."""

    def __init__(self, hub: Services, connection: Connection, holder: Principal | None, actor: str = "hub") -> None:
        self._hub, self._connection, self._holder, self._actor = hub, connection, holder, actor
        self._owner = credentials.owner_id(connection, credentials.id_of(holder))
        self.client_id: str = connection.oauth["client_id"]
        authorize_url, token_url = connection.oauth_endpoints or ("", "")
        scopes = tuple(connection.oauth["scopes"]) or connection.usual.scopes
        self.endpoints = Provider(authorize_url, token_url, scopes, may_issue_lasting_tokens=True)

    def refusal(self, error: ChannelFault, kind: type[HubError]) -> HubError:
        whose = f"--operator {self._holder.name}" if self._holder else "--shared"
        cure = _CURES.get(error.reason)
        return kind(reworded(error, cure.format(f"{self._connection.name} {whose}")) if cure else error.detail)

    async def get(self, name: str) -> str | None:
        def read(tx: Transaction) -> str | None:
            owner = credentials.app_id(self._connection) if name == credentials.CLIENT_SECRET else self._owner
            value = self._hub.vault.get(tx, self._connection.workspace_id, owner, name)
            return value if credentials.still_leads_there(tx, self._connection) else None

        return await self._hub.store.read(read)

    async def position(self, name: str) -> dict[str, Any] | None:
        return None

    @asynccontextmanager
    async def renewing(self) -> AsyncIterator[None]:
        await self._check_address()
        async with self._hub.credentials.renewing(self._owner):
            yield

    async def put(
        self, lasting: Mapping[str, str], expiring: Mapping[str, Expiring], *, provided: Mapping[str, str]
    ) -> bool:
        def work(tx: Transaction) -> bool:
            if not self._is_unchanged(tx, provided):
                return False
            if lasting and not provided:  # Not a renewal but a new consent.
                credentials.make_way_for_consent(tx, self._connection, self._holder)
            keys, place = self._hub.vault, (self._connection.workspace_id, self._owner)
            for name, value in lasting.items():
                keys.put(tx, *place, name, value)
            for name, secret in expiring.items():
                keys.put(tx, *place, name, secret.value, expires_at=tx.now + secret.seconds)
            return True

        return await self._hub.store.write(work)

    async def revoked(self, fault: ChannelFault, *, provided: Mapping[str, str]) -> None:
        def work(tx: Transaction) -> None:
            if self._is_unchanged(tx, provided):
                lapses.begin(tx, self._connection, self._holder, fault.reason)

        await self._hub.store.write(work)

    def _is_unchanged(self, tx: Transaction, provided: Mapping[str, str]) -> bool:
        configure.lock(tx)
        tx.actor, connection, keys = self._actor, self._connection, self._hub.vault
        stored = keys.reveal(tx, connection.workspace_id, self._owner)
        stored |= keys.reveal(tx, connection.workspace_id, credentials.app_id(connection))
        is_there = self._holder is None or self._holder.id in {
            each.id for each in credentials.operators(tx, connection)
        }
        return is_there and provided.items() <= stored.items() and credentials.still_leads_there(tx, connection)

    async def _check_address(self) -> None:
        """Beyond loopback the URL is https, so a second look-up can lead to no server without its certificate."""
        url = self.endpoints.token_url
        try:
            is_known = await addresses.check(url, networks_for(url, self._connection.allow_networks), self._hub.resolve)
        except HubError:
            raise fault("token_server_failed", "its address is private, and not in `allow_networks`") from None
        if not is_known:
            raise fault("token_server_failed", "its host has no address")
