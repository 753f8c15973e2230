"""Idempotency keys that follow from what is said, so that saying it again does nothing."""

import hashlib
import json
from datetime import UTC, datetime

from pydantic_core import to_jsonable_python


def derived(*content: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(content), sort_keys=True).encode()).hexdigest()


def for_today(*content: object) -> str:
    """For an agent's or an operator's token, whose keys never lapse: the same words on another day are meant anew."""
    return derived(*content, f"{datetime.now(UTC):%F}")
