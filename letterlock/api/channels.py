"""Routes for channels."""

from typing import Annotated

from letterlock.api.guard import AsOwner, IdempotencyKey, Paging, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_service import channel_checks, consent, dependents, round_trip, setup
from letterlock_service.runtime.hub import Call

router = guarded_router("channels")


@router.post("/channels", status_code=201)
async def create_channel(call: Annotated[Call, as_for(setup.add_channel)], body: wire.NewChannel) -> wire.Channel:
    return await call.write(setup.add_channel, call.hub.vault, body)


@router.get("/channels")
async def list_channels(call: Annotated[Call, as_for(setup.list_channels)], wanted: Paging) -> wire.Page[wire.Channel]:
    return await call.read(setup.list_channels, wanted)


@router.get("/channels/{name}")
async def get_channel(call: Annotated[Call, as_for(setup.get_channel)], name: str) -> wire.Channel:
    return await call.read(setup.get_channel, name)


@router.patch("/channels/{name}")
async def change_channel(
    call: Annotated[Call, as_for(setup.change_channel)], name: str, body: wire.ChannelChange
) -> wire.Channel:
    """It takes effect at once, and actions that were waiting to be retried are tried now."""
    return await call.write(setup.change_channel, call.hub.vault, name, body)


@router.post("/channels/{name}/test")
async def check_channel(
    call: Annotated[Call, as_for(channel_checks.check_channel)], name: str, body: wire.ChannelTrial | None = None
) -> wire.ChannelTest:
    """Try its login, reading and sending, without sending anything. If all pass, a failing channel restarts.

    `settings` and `secrets` are tested in place of the stored ones, and not saved.
    """
    return await channel_checks.check_channel(call, name, body)


@router.post("/channels/{name}/round-trips", status_code=201)
async def begin_round_trip(
    call: AsOwner, name: str, body: wire.NewRoundTrip, idempotency_key: IdempotencyKey = None
) -> wire.RoundTrip:
    """Send a real message to a person, whose answer will make no task. `Idempotency-Key` is required."""
    return await call.write(round_trip.begin, call.hub.vault, name, body, idempotency_key)


@router.get("/channels/{name}/round-trips/{id}")
async def get_round_trip(call: AsOwner, name: str, id: str) -> wire.RoundTrip:
    return await call.read(round_trip.show, name, id)


@router.post("/channels/{name}/round-trips/{id}/end")
async def end_round_trip(call: AsOwner, name: str, id: str, body: wire.Nothing | None = None) -> wire.RoundTrip:
    """Stop waiting, cancel the message if it is unsent, and take it off the attention list."""
    return await call.write(round_trip.end, name, id)


@router.get("/channels/{name}/dependents")
async def get_channel_dependents(call: Annotated[Call, as_for(dependents.of_channel)], name: str) -> wire.Dependents:
    """Count what deleting it would leave without a channel."""
    return await call.read(dependents.of_channel, name)


@router.delete("/channels/{name}", status_code=204)
async def delete_channel(call: Annotated[Call, as_for(setup.delete_channel)], name: str) -> None:
    """Its conversations stay readable. Its unsent actions fail, and its unanswered tasks go on the attention list."""
    await call.write(setup.delete_channel, name)


@router.post("/apply")
async def apply_setup(call: AsOwner, body: wire.Setup) -> wire.Applied:
    """Create or update agents and channels, all or none."""
    return await call.write(setup.apply, call.hub.vault, body)


@router.post("/channels/{name}/authorize")
async def begin_consent(
    call: Annotated[Call, as_for(consent.begin)], name: str, body: wire.ConsentRequest
) -> wire.Invitation:
    """Get a link to the provider's consent page. It replaces any earlier one."""
    return await consent.begin(call, name, body)


@router.post("/channels/{name}/consent")
async def finish_consent(call: Annotated[Call, as_for(consent.finish)], name: str, body: wire.Consent) -> wire.Channel:
    """The hub redeems the code in the URL, keeps the tokens, and resumes the channel if it was paused."""
    return await consent.finish(call, name, body)
