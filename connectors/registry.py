"""The kinds of channel that this hub knows."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import entry_points
from typing import Any

from connectors.contract import Kind, NotInstalled


def _installed() -> Mapping[str, Kind[Any]]:
    found = {}
    for entry in entry_points(group="letterlock.connectors"):
        with suppress(NotInstalled):
            found[entry.name] = entry.load()()
    return found


KINDS = _installed()
