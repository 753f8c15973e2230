"""Test a channel: its login, reading and sending. Nothing is sent."""

import asyncio
from typing import Any

from letterlock_client import models as wire
from letterlock_connectors.contract import ChannelFault, Check, Credentials, Kind
from letterlock_hub.channels import configure, health, table
from letterlock_hub.channels.table import Channel
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_outbox.delivery import schedule
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call
from letterlock_service.runtime.trial_credentials import TrialCredentials

LONGEST_SECONDS = 55


@requires(OWNERS)
async def check_channel(call: Call, name: str, trial: wire.ChannelTrial | None = None) -> wire.ChannelTest:
    """A `trial` says nothing about the channel as it is stored, and so restarts nothing."""
    channel = await call.read(lambda tx, caller: table.find(tx, caller.workspace_id, name))
    if trial and (trial.settings or trial.secrets):
        return await _try(call, channel.kind, channel, trial)
    checks = await _checks(channel.connector, channel.settings, call.hub.credentials.of(channel))
    if channel.health_reason == "no_listener":
        checks.insert(0, Check("receiving", False, channel.health_detail or ""))
    if (test := _result(checks)).passed and (channel.health == "failing" or channel.send_reason):
        await call.write(_end_waits, name)
    return test


@requires(OWNERS)
async def check_new_channel(call: Call, kind: str, trial: wire.ChannelTrial) -> wire.ChannelTest:
    return await _try(call, kind, None, trial)


async def _try(call: Call, kind: str, channel: Channel | None, trial: wire.ChannelTrial) -> wire.ChannelTest:
    connector, settings, kept = await call.hub.store.read(configure.for_trial, call.hub.vault, kind, channel, trial)
    credentials = TrialCredentials(dict(trial.secrets), kept, call.hub.credentials.of(channel) if channel else None)
    return _result(await _checks(connector, settings, credentials))


async def _checks(kind: Kind[Any], settings: Any, credentials: Credentials) -> list[Check]:
    try:
        async with asyncio.timeout(LONGEST_SECONDS):
            return await kind.check(settings, credentials)
    except TimeoutError:
        return [Check("provider", False, "It did not answer in time. Check its host and port, and any firewall.")]
    except ChannelFault as fault:
        return [Check("provider", False, fault.detail)]


def _result(checks: list[Check]) -> wire.ChannelTest:
    shown = [wire.ChannelCheck.model_validate(check, from_attributes=True) for check in checks]
    return wire.ChannelTest(passed=all(check.passed for check in checks), checks=shown)


def _end_waits(tx: Transaction, caller: Caller, name: str) -> None:
    """The fault was mended at the provider, which the hub would otherwise learn only at its next attempt."""
    configure.lock(tx)
    channel = table.find(tx, caller.workspace_id, name)
    health.restart(tx, channel)
    schedule.hurry(tx, channel)
