"""Within our own packages, `from package import module` runs that module only when one of its names is first used.

The code is the same with or without this. `from package.module import name` still runs the module at once, so use
the first form for whatever a start does not need.
"""

import sys
from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def put_off_within(packages: Iterable[str]) -> None:
    for package in map(import_module, packages):
        vars(package)["__getattr__"] = partial(_stand_in, package)


@cache
def _stand_in(package: ModuleType, name: str) -> "_StandIn":
    """Python asks only for a module that has not been imported yet."""
    if name.startswith("_") or find_spec(f"{package.__name__}.{name}") is None:
        raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
    return _StandIn(f"{package.__name__}.{name}")


class _StandIn:
    def __init__(self, module: str) -> None:
        vars(self)["_module"] = module

    def __getattr__(self, name: str) -> Any:
        module = import_module(self._module)  # Under Python's own lock for it.
        users = sys._getframe(1).f_globals
        for known_as, value in users.copy().items():
            if value is self:  # So that later uses cost nothing.
                users[known_as] = module
        return getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(import_module(self._module), name, value)
