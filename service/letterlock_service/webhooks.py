"""What owners do with webhooks. No answer holds a URL's path or query."""

from typing import Any

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_hub.webhooks import configure, table
from letterlock_hub.webhooks.table import Delivery, Webhook
from letterlock_service import serializers
from letterlock_service.roles import requires
from letterlock_service.runtime import addresses, sequencing
from letterlock_service.runtime.hub import Call

_UNRESOLVED = "The URL's host has no address just now. Deliveries will fail until it has one."


async def add(call: Call, new: wire.NewWebhook) -> wire.IssuedWebhook:
    def store(tx: Transaction, caller: Caller) -> wire.IssuedWebhook:
        principals.lock_principal(tx, caller)  # Or a deletion of the workspace that is under way would miss it.
        webhook, secret = configure.add(tx, call.hub.vault, caller.workspace_id, new)
        return wire.IssuedWebhook(**_fields(webhook), secret=secret, warnings=warnings + _missed(new.events))

    warnings = await _check_address(call, str(new.url), new.allow_networks)
    await sequencing.sequence_events(call.hub.store, call.hub.vault)  # So that it starts after all that has happened.
    return await call.write(store)


@requires(OWNERS)
async def change(call: Call, webhook_id: str, wanted: wire.WebhookChange) -> wire.Webhook:
    def store(tx: Transaction, caller: Caller) -> wire.Webhook:
        webhook = _locked(tx, caller, webhook_id)
        configure.change(tx, call.hub.vault, webhook, wanted)
        return wire.Webhook(**_fields(webhook), warnings=warnings + _missed(wanted.events or []))

    warnings: list[str] = []
    if wanted.url is not None:
        networks = (await call.read(get, webhook_id)).allow_networks
        networks = networks if wanted.allow_networks is None else wanted.allow_networks
        warnings = await _check_address(call, str(wanted.url), networks)
    return await call.write(store)


def get(tx: Transaction, caller: Caller, webhook_id: str) -> wire.Webhook:
    return _shown(table.find(tx, caller.workspace_id, webhook_id))


def listing(tx: Transaction, caller: Caller, wanted: wire.Paging) -> wire.Page[wire.Webhook]:
    return serializers.page(table.listing(tx, caller.workspace_id, wanted), _shown)


def rotate(tx: Transaction, caller: Caller, keys: Vault, webhook_id: str, overlap: float) -> wire.IssuedWebhook:
    webhook = _locked(tx, caller, webhook_id)
    return wire.IssuedWebhook(**_fields(webhook), secret=configure.rotate(tx, keys, webhook, overlap))


@requires(OWNERS)
def replay(tx: Transaction, caller: Caller, webhook_id: str, wanted: wire.WebhookReplay) -> wire.Webhook:
    webhook = _locked(tx, caller, webhook_id)
    configure.replay(tx, webhook, wanted)
    return _shown(webhook)


def remove(tx: Transaction, caller: Caller, webhook_id: str) -> None:
    configure.remove(tx, _locked(tx, caller, webhook_id))


def deliveries(
    tx: Transaction, caller: Caller, webhook_id: str, wanted: wire.WebhookDeliveryFilter
) -> wire.Page[wire.WebhookDelivery]:
    def shown(row: Delivery) -> wire.WebhookDelivery:
        is_waiting = row.state == "pending" and webhook.disabled_at is None
        next_try_at = max(row.due_at, webhook.rests_until) if is_waiting else None
        more = {"event": ledger.id_at(row.position), "next_try_at": next_try_at}
        return wire.WebhookDelivery.model_validate(vars(row) | more)

    webhook = table.find(tx, caller.workspace_id, webhook_id)
    return serializers.page(table.deliveries_of(tx, webhook, wanted), shown)


def _missed(events: list[str]) -> list[str]:
    """A second event for each new task would slow all intake, so these two tell only of a task that changes."""
    if any(ledger.is_of("task.created", pattern) for pattern in events):
        return []
    return [
        f"A new task has no `{name}`: its `task.created` gives its `state`. Add `task.*` to hear of every task."
        for name in ("task.ready", "task.blocked")
        if name in events
    ]


async def _check_address(call: Call, url: str, networks: list[str]) -> list[str]:
    """Return warnings."""
    await call.read(lambda tx, caller: configure.require_may_allow(tx, caller.workspace_id, networks))
    return [] if await addresses.check(url, networks, call.hub.resolve) else [_UNRESOLVED]


def _locked(tx: Transaction, caller: Caller, webhook_id: str) -> Webhook:
    return table.find(tx, caller.workspace_id, webhook_id, to_change=True)


def _shown(webhook: Webhook) -> wire.Webhook:
    return wire.Webhook(**_fields(webhook))


def _fields(webhook: Webhook) -> dict[str, Any]:
    return vars(webhook) | {"enabled": webhook.disabled_at is None, "cursor": ledger.id_at(webhook.position)}
