"""Import libraries for less than they cost by themselves."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def for_good() -> Iterator[None]:
    """What is imported stays for good, and searching it for garbage again and again takes a fifth of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def without(name: str) -> Iterator[None]:
    """Hide a module from a library that imports it only to see whether it is there."""
    if name in sys.modules:
        yield
        return
    sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]


@contextmanager
def of_the_server() -> Iterator[None]:
    from pydantic import BaseModel

    with for_good():
        with without("rich"):  # It would draw tracebacks, which our logs never hold.
            import_module("structlog")
        # Half of FastAPI's import goes into building its models of an OpenAPI document.
        BaseModel.model_config["defer_build"] = True
        try:
            import_module("fastapi")
        finally:
            del BaseModel.model_config["defer_build"]
        yield
