"""An operator gives a connection access to an account. The hub redeems the code itself, so no token leaves it."""

from letterlock_client import models as wire
from letterlock_connectors.contract import ChannelFault
from letterlock_hub.connections import table
from letterlock_hub.errors import ConsentFailed
from letterlock_hub.identity.caller import OPERATORS, Caller
from letterlock_hub.store import Transaction
from letterlock_service.connections import managing
from letterlock_service.connections.tokens import Tokens
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call, Hub


@requires(OPERATORS)
async def begin(call: Call, name: str, wanted: wire.ConnectionConsentRequest) -> wire.Invitation:
    from letterlock_connectors.oauth import consent

    tokens = await call.read(_tokens, call.hub, name, wanted.operator)
    invitation = await consent.invite(tokens, tokens, wanted.port)
    return wire.Invitation(url=invitation.url, state=invitation.state, expires_in=invitation.seconds)


@requires(OPERATORS)
async def finish(call: Call, name: str, given: wire.ConnectionConsent) -> wire.Connection:
    from letterlock_connectors.oauth import consent

    tokens = await call.read(_tokens, call.hub, name, given.operator)
    try:
        await consent.take(tokens, tokens, given.redirected_to)
    except ChannelFault as fault:
        raise tokens.refusal(fault, ConsentFailed) from None
    return await call.read(managing.in_full, name)


def _tokens(tx: Transaction, caller: Caller, hub: Hub, name: str, operator: str | None) -> Tokens:
    connection, holder = table.find(tx, caller.workspace_id, name), managing.holder(tx, caller, operator)
    if not connection.oauth:
        raise ConsentFailed(f"{name} does not use OAuth. An owner can set its `oauth`, or you can give it a secret.")
    return Tokens(hub, connection, holder, caller.actor)
