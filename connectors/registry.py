"""The kinds of channel that this process runs. There is one set for the process, as there is of its modules."""

import threading
from collections.abc import Iterable
from typing import Any

from connectors import plugins
from connectors.contract import Kind
from connectors.plugins import Plugin
from connectors.stand_in import StandIn


class Registry:
    """Never changed: a reload makes another."""

    def __init__(self, offered: Iterable[Plugin]) -> None:
        self.plugins: list[Plugin] = []
        self.running: dict[str, Plugin] = {}
        for plugin in offered:
            self.plugins.append(self._admitted(plugin))
        self.kinds: dict[str, Kind[Any]] = {name: self.running[name].instance for name in sorted(self.running)}

    def _admitted(self, plugin: Plugin) -> Plugin:
        name = plugin.entry.name
        if plugin.problem or (first := self.running.setdefault(name, plugin)) is plugin:
            return plugin
        return Plugin(plugin.entry, problem=f"The connector {name} has the name of one in {first.entry.package}.")

    def problem_of(self, name: str) -> str | None:
        """Why a kind that is installed does not run."""
        return next((each.problem for each in self.plugins if each.entry.name == name and each.problem), None)

    def find(self, name: str) -> Kind[Any]:
        if name in self.kinds:
            return self.kinds[name]
        absent = f"No connector named {name} is installed. Install it, and run `letterlock plugin reload`."
        return StandIn(name, self.problem_of(name) or absent)


_current: Registry | None = None
_first_use = threading.Lock()


def current() -> Registry:
    """Not made at import, since a plugin may import the floors above."""
    if _current is None:
        with _first_use:
            return _current or use(Registry(map(plugins.load, plugins.installed(["connector"]))))
    return _current


def use(registry: Registry) -> Registry:
    global _current
    _current = registry
    return registry
