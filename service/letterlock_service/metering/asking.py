"""What a request says of the call to a model that it is."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pydantic_core import to_json

from letterlock_hub.connections.table import Connection
from letterlock_service.metering.outline import parsed

BYTES_IN_A_TOKEN = 4
TOKENS_OF_A_FILE = 2000
USUAL_OUTPUT = 4096
"""What a request that sets no limit is expected to get at most."""
MOST_TOKENS = 10**9

_OPERATIONS = {
    "/chat/completions": "chat",
    "/completions": "text_completion",
    "/responses": "chat",
    "/responses/compact": "chat",
    "/messages": "chat",
    "/embeddings": "embeddings",
}
_MODEL = re.compile(r"[\w.:/@+~-]{1,200}", re.ASCII)
_FILES = [re.compile(start + rb"[A-Za-z0-9+/]{8000,}") for start in (b";base64,", b'"data": ?"')]
_WANTS_USAGE = b'"stream_options":{"include_usage":true}'


@dataclass(frozen=True)
class Asked:
    operation: str
    model: str | None
    input_tokens: int
    """By its size."""
    most_output: int
    is_background: bool
    """The service goes on when its caller has gone."""
    with_usage: bytes | None
    """The same body asking for usage, if it would otherwise get none."""


def read(connection: Connection, method: str, path: str, body: bytes) -> Asked | None:
    """Other services have `/messages` too. So the connection must be set up for a model, or the body must name one."""
    if (ending := ending_of(method, path)) is None:
        return None
    fields = parsed(body)
    is_limited = any(connection.budget.get(limit) is not None for limit in ("tokens_per_task", "cost_per_day"))
    if not (connection.usual.model_calls or connection.prices or is_limited or "model" in fields):
        return None
    limits = (count(fields.get(name)) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    answers = max(1, count(fields.get("n")), count(fields.get("best_of")))
    files = [found.end() - found.start() for each in _FILES for found in each.finditer(body)]
    return Asked(
        _OPERATIONS[ending],
        model_name(fields.get("model")),
        max(1, (len(body) - sum(files)) // BYTES_IN_A_TOKEN + len(files) * TOKENS_OF_A_FILE),
        0 if ending == "/embeddings" else min((max(limits) or USUAL_OUTPUT) * answers, MOST_TOKENS),
        bool(fields.get("background")),
        _with_usage(body, fields) if ending.endswith("/completions") and fields.get("stream") else None,
    )


def ending_of(method: str, path: str) -> str | None:
    plain = unquote(path).lower().rstrip("/")
    return next((each for each in _OPERATIONS if plain.endswith(each)), None) if method == "POST" else None


def count(value: Any) -> int:
    """Of tokens, as a stranger gave it."""
    return int(min(value, MOST_TOKENS)) if type(value) in (int, float) and value > 0 else 0


def model_name(value: Any) -> str | None:
    """It is shown to people and exported, so it may not be just any text."""
    return value if isinstance(value, str) and _MODEL.fullmatch(value) else None


def _with_usage(body: bytes, fields: dict[str, Any]) -> bytes | None:
    if "stream_options" not in fields:  # Every other byte stays as it was.
        return body.rstrip()[:-1] + b"," + _WANTS_USAGE + b"}"
    options = fields["stream_options"] or {}
    if not isinstance(options, dict) or options.get("include_usage") is True:
        return None
    return to_json(fields | {"stream_options": options | {"include_usage": True}})
