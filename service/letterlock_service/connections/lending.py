"""Turn a loan into the credential itself. Only the code that calls a service may ask."""

from contextlib import suppress

from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.oauth.faults import NEED_A_PERSON, fault
from letterlock_connectors.oauth.provider import ACCESS_TOKEN, LASTING_TOKEN, REFRESH_TOKEN
from letterlock_hub.connections import credentials, lapses
from letterlock_hub.connections.credentials import SECRET, Loan
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import HubError, NoCredential, TokenServerFailed
from letterlock_hub.identity.principals import principals
from letterlock_hub.store import Transaction
from letterlock_service.connections.tokens import Tokens
from letterlock_service.runtime.services import Services


async def secret_of(hub: Services, connection: Connection, loan: Loan) -> str | None:
    """None for a call that needs no credential. An access token that has expired is renewed first."""
    if loan.whose == "none":
        return None
    if isinstance(found := await hub.store.read(_at_hand, hub, connection, loan), str):
        return found
    from letterlock_connectors.oauth.renewal import access_token

    try:
        return await access_token(found, found)
    except ChannelFault as error:
        raise found.refusal(
            error, TokenServerFailed if error.reason == "token_server_failed" else NoCredential
        ) from None


def if_at_hand(tx: Transaction, hub: Services, connection: Connection, loan: Loan) -> str | None:
    """Saves a read for whoever has a transaction open. After None, ask `secret_of`."""
    with suppress(NoCredential):
        if loan.whose != "none" and isinstance(found := _at_hand(tx, hub, connection, loan), str):
            return found
    return None


def _at_hand(tx: Transaction, hub: Services, connection: Connection, loan: Loan) -> str | Tokens:
    """The credential, or else the tokens from which to renew it."""
    place = (connection.workspace_id, credentials.owner_id(connection, loan.holder_id))
    stored = (hub.vault.get(tx, *place, name) for name in (SECRET, ACCESS_TOKEN, LASTING_TOKEN))
    secret = next(filter(None, stored), None)
    # Only now, or the secret could be one that was just given for another host.
    if not (credentials.still_leads_there(tx, connection) and (secret or connection.oauth)):
        raise NoCredential(f"The credential for {connection.name} has been revoked, or the connection has changed.")
    lapse = lapses.of_holder(tx, connection, loan.holder_id) if connection.oauth else None
    if lapse and lapse.reason in NEED_A_PERSON:
        raise _tokens(tx, hub, connection, loan).refusal(fault(lapse.reason), NoCredential)
    return secret or _tokens(tx, hub, connection, loan)


async def note_rejection(hub: Services, connection: Connection, loan: Loan, secret: str | None) -> None:
    """The service has answered 401. For a token that has not expired, that is the only sign of a revoked consent."""
    if not (connection.oauth and secret):
        return
    from letterlock_connectors.oauth.renewal import access_token

    with suppress(ChannelFault, HubError):  # The caller is owed the service's answer, whatever comes of this.
        tokens = await hub.store.read(_tokens, hub, connection, loan)
        if await tokens.get(REFRESH_TOKEN):
            await access_token(tokens, tokens, rejected=secret)
        else:
            await tokens.revoked(ChannelFault("token_rejected", ""), provided={LASTING_TOKEN: secret})


def _tokens(tx: Transaction, hub: Services, connection: Connection, loan: Loan) -> Tokens:
    holder = principals.get(tx, loan.holder_id) if loan.holder_id else None
    if loan.holder_id and holder is None:
        raise NoCredential("The operator whose credential it was has been deleted.")
    return Tokens(hub, connection, holder)
