"""Talk to a Letterlock hub: a `Worker` works tasks, a `Client` makes single calls, and `models` are the bodies.

The names below load on first use, since the server uses the models and should not pay for httpx.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from letterlock_client.client import AsyncClient, Client
    from letterlock_client.endings import CannotUndo, GiveUp, PutOff, StepError, Suspended
    from letterlock_client.errors import ApiError, TaskFailed
    from letterlock_client.prompt import Prompt
    from letterlock_client.reasoning import without_reasoning
    from letterlock_client.refusals import Refusal
    from letterlock_client.threads import Stopped
    from letterlock_client.work import AsyncWork, Work
    from letterlock_client.worker import Worker

__all__ = [
    "ApiError",
    "AsyncClient",
    "AsyncWork",
    "CannotUndo",
    "Client",
    "GiveUp",
    "Prompt",
    "PutOff",
    "Refusal",
    "StepError",
    "Stopped",
    "Suspended",
    "TaskFailed",
    "Work",
    "Worker",
    "without_reasoning",
]

# The lightest first, so that `ApiError` loads nothing else.
_MODULES = ("errors", "reasoning", "endings", "refusals", "threads", "prompt", "work", "client", "worker")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
