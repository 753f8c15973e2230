"""Wait for what another thread or process does."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 30.0


def until(
    condition: Callable[[], T | None],
    seconds: float = PATIENCE,
    complaint: Callable[[], str] = lambda: "the condition never came true",
) -> T:
    """Return the condition's first true value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"After {seconds:g} s, {complaint()}")
        time.sleep(0.01)
    return value
