"""Which channels send through the same relay, and how many sends that takes at once."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from letterlock_connectors.contract import Relay, UsesRelay
from letterlock_connectors.loading import registry
from letterlock_connectors.loading.registry import Registry
from letterlock_hub.channels.table import fitted

SENDS_AT_ONCE = 4
"""For a channel that names no relay, and at first for one that does."""


def relay_of(channel_id: str, workspace_id: str | None, kind: str | None, config: str | None) -> Relay:
    """Its name is unique in the hub. A deleted channel and a connection have only their id."""
    return _relay_of(registry.current(), channel_id, workspace_id, kind, config)


@lru_cache(maxsize=1024)
def _relay_of(
    known: Registry, channel_id: str, workspace_id: str | None, kind: str | None, config: str | None
) -> Relay:
    if kind and config:
        connector, settings = fitted(known, kind, config)
        with suppress(Exception):  # A plugin's fault must not stop the other channels' sends.
            if isinstance(connector, UsesRelay) and (relay := connector.relay(settings)) and relay.connections > 0:
                # No workspace can fill or shrink another's window by naming its relay.
                return replace(relay, name=f"{workspace_id} {kind} {relay.name}")
    return Relay(channel_id, SENDS_AT_ONCE)
