"""Import for less than it costs by itself. Nothing here changes what the code does."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from letterlock import lazy

_OF_THE_SERVER = {
    "letterlock_connectors": "chat email email.incoming email.mime email.smtp_out email.verification oauth web",
    "letterlock_hub": "channels connections conversations identity inbox people schedules search tasks webhooks",
    "letterlock_outbox": "actions calls delivery gate notifications review via writing",
    "letterlock_service": "connections erasure export files metering notifications runtime via views",
    "letterlock_workers": "plugins webhooks",
    "letterlock_ops": "telemetry upgrade",
}
YOUNG_OBJECTS = 10_000
"""Between two searches for cycles. At Python's 700, a batch of jobs is searched many times while it is still in use."""


def begin() -> None:
    """For the whole process, before a command is imported."""
    gc.disable()
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # Its own command line, with Rich.


def end() -> None:
    """What is imported stays for good, and searching it for garbage again and again takes a fifth of a start."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        gc.enable()


@contextmanager
def for_good() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        end()


@contextmanager
def without(*names: str) -> Iterator[None]:
    """Hide modules from a library that imports them if they are there, for a purpose that we do not have."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


@contextmanager
def of_the_server() -> Iterator[None]:
    with for_good():
        from pydantic import BaseModel

        for layer, packages in _OF_THE_SERVER.items():
            lazy.put_off_within([layer, *(f"{layer}.{name}" for name in packages.split())])
        with without("rich", "greenlet", "colorama"):
            import_module("structlog")
        # Half of FastAPI's import goes into building its models of an OpenAPI document.
        BaseModel.model_config["defer_build"] = True
        try:
            import_module("fastapi")
        finally:
            del BaseModel.model_config["defer_build"]
        yield
