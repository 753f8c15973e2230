"""Idempotency keys. Most follow from what is said, so that saying it again does nothing."""

import hashlib
import json
import os
import re

from pydantic_core import to_jsonable_python

LAPSING = re.compile(r"for-a-day:[0-9a-f]{64}")
"""The hub forgets a key of this form 24 hours after the call that used it. It keeps every other for good."""


def fresh() -> str:
    """For a call that is meant anew, so that it can still be repeated while the hub is away."""
    return os.urandom(16).hex()


def derived(*content: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(content), sort_keys=True).encode()).hexdigest()


def for_a_day(*content: object) -> str:
    """For an agent's or an operator's token, which outlives any task: the same words a day later are meant anew."""
    return f"for-a-day:{derived(*content)}"
