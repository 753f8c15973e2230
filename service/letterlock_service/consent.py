"""An owner gives a channel access to its account. The hub redeems the code itself, so no secret leaves it."""

from collections.abc import Iterator
from contextlib import contextmanager

from letterlock_client import models as wire
from letterlock_connectors.contract import AsksConsent, ChannelFault
from letterlock_hub import ledger
from letterlock_hub.channels import table
from letterlock_hub.channels.table import Channel
from letterlock_hub.errors import ConsentFailed
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_service import serializers
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call


@requires(OWNERS)
async def begin(call: Call, name: str, wanted: wire.ConsentRequest) -> wire.Invitation:
    channel, kind = await call.read(_find, name)
    with _refusing(name):
        invitation = await kind.invite(channel.settings, call.hub.credentials.of(channel), wanted.port)
    return wire.Invitation(url=invitation.url, state=invitation.state, expires_in=invitation.seconds)


@requires(OWNERS)
async def finish(call: Call, name: str, consent: wire.Consent) -> wire.Channel:
    channel, kind = await call.read(_find, name)
    with _refusing(name):
        await kind.take_consent(channel.settings, call.hub.credentials.of(channel), consent.redirected_to)
    return await call.write(_record, name)


def _find(tx: Transaction, caller: Caller, name: str) -> tuple[Channel, AsksConsent]:
    channel = table.find(tx, caller.workspace_id, name)
    if not isinstance(channel.connector, AsksConsent):
        raise ConsentFailed("A channel of this kind asks for no consent. Set its secrets instead.")
    return channel, channel.connector


def _record(tx: Transaction, caller: Caller, name: str) -> wire.Channel:
    """The tokens were stored in the channel's name. This adds which owner it was."""
    channel = table.find(tx, caller.workspace_id, name)
    ledger.record(tx, "channel.authorized", channel)
    return serializers.channel(tx, channel)


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except ChannelFault as fault:
        raise ConsentFailed(fault.detail.replace("authorize NAME", f"authorize {name}")) from None
