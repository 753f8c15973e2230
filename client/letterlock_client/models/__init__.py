"""The bodies that the HTTP API takes and gives. They load on first use, since a command needs one or two."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from letterlock_client.models.actions import *
    from letterlock_client.models.asks import *
    from letterlock_client.models.base import *
    from letterlock_client.models.batches import *
    from letterlock_client.models.calls import *
    from letterlock_client.models.channels import *
    from letterlock_client.models.connections import *
    from letterlock_client.models.files import *
    from letterlock_client.models.identity import *
    from letterlock_client.models.links import *
    from letterlock_client.models.manifests import *
    from letterlock_client.models.messages import *
    from letterlock_client.models.notifications import *
    from letterlock_client.models.outcomes import *
    from letterlock_client.models.oversight import *
    from letterlock_client.models.people import *
    from letterlock_client.models.problems import *
    from letterlock_client.models.retention import *
    from letterlock_client.models.schedules import *
    from letterlock_client.models.steps import *
    from letterlock_client.models.tasks import *
    from letterlock_client.models.waits import *
    from letterlock_client.models.webhooks import *
else:
    # They are searched in this order: the busiest first, and each after those that it imports.
    _MODULES = (
        *("base", "messages", "actions", "problems", "calls", "waits", "asks", "identity"),
        *("files", "steps", "people", "schedules", "webhooks", "connections", "tasks", "batches"),
        *("channels", "oversight", "links", "notifications", "outcomes", "manifests", "retention"),
    )

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        for module in () if name.startswith("_") or name in _MODULES else _MODULES:
            if name in (found := vars(import_module(f"{__name__}.{module}"))):
                return globals().setdefault(name, found[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
        return sorted({name for module in modules for name in vars(module) if not name.startswith("_")})
