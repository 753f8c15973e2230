"""What a call cost, by the connection's own prices or else by the list that comes with `genai-prices`.

That library is loaded for the first call that needs it. It is never told to update itself, so it uses no network.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from letterlock_hub.connections.table import Connection, names_loopback
from letterlock_hub.tasks.usage import Usage
from letterlock_outbox.calls import budgets

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_loaded = False


async def priced(
    connection: Connection, usage: Usage, extras: Mapping[str, int] = {}, terms: Mapping[str, str] = {}
) -> Usage:
    """`extras` are further counts that a list may price, and `terms` choose among its prices, both by its names."""
    global _loaded
    if usage.cost is not None:
        return usage
    names = [each for each in (usage.model, usage.requested_model) if each]
    if price := budgets.own_price(connection, *names or [""]):
        cached = price["input"] if price.get("cached_input") is None else price["cached_input"]
        read = (usage.input_tokens - usage.cached_tokens) * price["input"] + usage.cached_tokens * cached
        return replace(usage, cost=round((read + usage.output_tokens * price["output"]) / 1e6, 9))
    if names_loopback(connection.url):
        return replace(usage, cost=0.0)
    arguments = (connection.url, names, usage, extras, terms)
    cost = _listed(*arguments) if _loaded else await asyncio.to_thread(_listed, *arguments)
    _loaded = _loaded or bool(names)
    return replace(usage, cost=cost)


def _listed(
    url: str, names: list[str], usage: Usage, extras: Mapping[str, int], terms: Mapping[str, str]
) -> float | None:
    """The price at that address. For an address that the list lacks, such as a gateway's, that of the model's maker."""
    import genai_prices

    counts = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        **extras,
    }
    used = genai_prices.Usage(**{name: count for name, count in counts.items() if count})
    at_makers = [(None, name.rpartition("/")[2]) for name in names]
    for address, name in [*((url, name) for name in names), *at_makers]:
        if found := _look_up(address, name):
            provider, model = found
            with suppress(ValueError):  # The counts contradict each other.
                return round(float(model.calc_price(used, provider, price_context=terms).total_price), 9)
    return None


@lru_cache(maxsize=500)
def _look_up(url: str | None, name: str) -> "tuple[Provider, ModelInfo] | None":
    """In a new snapshot, since one remembers every name that it is asked for, and agents choose those."""
    from genai_prices.data_snapshot import DataSnapshot, get_snapshot

    try:
        return DataSnapshot(get_snapshot().providers, from_auto_update=False).find_provider_model(name, None, None, url)
    except LookupError:
        return None
