"""Count one call to a model, in the protocols of OpenAI and Anthropic. What its answer does not say is estimated."""

import asyncio
import math
from typing import Any

from letterlock_hub.connections.table import Connection
from letterlock_hub.tasks.usage import Usage
from letterlock_outbox.calls.request import Request
from letterlock_service.metering import asking, prices
from letterlock_service.metering.asking import BYTES_IN_A_TOKEN, Asked, count, model_name
from letterlock_service.metering.records import DONE, Records

UNSEEN_OUTPUT = 1000
"""The least that a stream counts when it is cut short, since a model's reasoning need not be in it."""
PARSED_ON_THE_LOOP = 512 * 1024
MOST_COST = 10**6

_ENDS = (DONE, "message_stop", "response.completed", "response.incomplete", "response.failed")
"""A client may hang up once it has one of these events."""
_REPORTED = (
    *("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "total_tokens", "server_tool_use"),
    *("prompt_tokens_details", "completion_tokens_details", "input_tokens_details", "output_tokens_details"),
    *("cache_read_input_tokens", "cache_creation_input_tokens", "cache_creation", "prompt_cache_hit_tokens"),
    *("cost", "cost_details", "is_byok"),
)
_NOT_WRITTEN = ("type", "role", "id", "signature", "encrypted_content", "finish_reason", "stop_reason", "status")


async def meter_for(connection: Connection, request: Request, *, may_ask: bool) -> "Meter | None":
    """None unless it is a call to a model. `may_ask` says whether the caller will send `Meter.body` in its place."""
    arguments = (connection, request.method, request.path, request.body)
    is_long = len(request.body) > PARSED_ON_THE_LOOP and asking.ending_of(request.method, request.path)
    asked = await asyncio.to_thread(asking.read, *arguments) if is_long else asking.read(*arguments)
    return Meter(connection, asked, may_ask=may_ask and request.is_whole) if asked else None


class Meter:
    def __init__(self, connection: Connection, asked: Asked, *, may_ask: bool) -> None:
        self._connection, self._asked = connection, asked
        self.body = asked.with_usage if may_ask else None
        """If there is one, the answer will have an event more than its caller asked for, which `feed` takes out."""
        self._records = Records(self._read, may_drop=self.body is not None)
        self._model: str | None = None
        self._reported: dict[str, Any] = {}
        self._terms: dict[str, str] = {}
        self._written = 0
        self._is_whole = self._is_final = False
        self._is_anthropics_stream = False
        """Its first event has a usage too, which is not the last word."""

    async def expected(self) -> Usage:
        """The most that it should use."""
        usage = self._usage_of(self._asked.input_tokens, self._asked.most_output, estimated=True)
        return await prices.priced(self._connection, usage)

    def stops_asking(self, refusal: bytes) -> bool:
        """Whether the service refuses what `body` adds. Then the request must go again, as its agent wrote it."""
        if not (b"stream_options" in refusal or b"include_usage" in refusal):
            return False
        self.body, self._records = None, Records(self._read, may_drop=False)
        return True

    def feed(self, chunk: bytes) -> bytes:
        """Return what to pass on."""
        return self._records.feed(chunk)

    def rest(self) -> bytes:
        """For when the answer has come to its proper end."""
        self._is_whole = True
        return self._records.rest()

    async def usage(self, status: int | None) -> Usage | None:
        """For a call that may have reached the service, with its answer's status if one came. A refusal is free."""
        if status is not None and not 200 <= status < 300:
            return None
        told = self._reported
        cache_read, cache_write = _at(told, "cache_read_input_tokens"), _at(told, "cache_creation_input_tokens")
        # Only Anthropic's `input_tokens` leaves out the cache's. A gateway may give those beside OpenAI's names.
        read = _at(told, "prompt_tokens") or _at(told, "input_tokens") + cache_read + cache_write
        written = _at(told, "completion_tokens") or _at(told, "output_tokens")
        if read:  # Some services leave reasoning out of the output, and not out of the total.
            written = max(written, _at(told, "total_tokens") - read)
        is_exact = bool(read) and (self._is_final or (self._is_whole and not self._is_anthropics_stream))
        if not is_exact:
            read, written = read or self._asked.input_tokens, max(written, self._estimated_output())
        cached = min(read, cache_read or _detail(told, "cached_tokens") or _at(told, "prompt_cache_hit_tokens"))
        cache_write = min(read - cached, cache_write or _detail(told, "cache_write_tokens"))
        usage = self._usage_of(
            read,
            written,
            estimated=not is_exact,
            cost=_own_cost(told) if is_exact else None,
            cached_tokens=cached,
            cache_write_tokens=cache_write,
            reasoning_tokens=min(written, _detail(told, "reasoning_tokens") or _detail(told, "thinking_tokens")),
        )
        extras = {
            "cache_write_1h_tokens": min(cache_write, _at(told, "cache_creation", "ephemeral_1h_input_tokens")),
            "web_searches": _at(told, "server_tool_use", "web_search_requests"),
        }
        return await prices.priced(self._connection, usage, extras, self._terms)

    def _usage_of(self, read: int, written: int, **more: Any) -> Usage:
        asked = self._asked
        model = self._model or asked.model
        return Usage(model, read, written, operation=asked.operation, requested_model=asked.model, **more)

    def _estimated_output(self) -> int:
        most, seen = self._asked.most_output, math.ceil(self._written / BYTES_IN_A_TOKEN)
        if not most or self._asked.is_background or not (self._is_whole or self._records.is_a_stream):
            return most  # The service may well have finished what nobody saw.
        return seen if self._is_whole else max(seen, min(most, UNSEEN_OUTPUT))

    def _read(self, event: dict[str, Any], outlined: int) -> bool:
        within = next((event[key] for key in ("response", "message") if isinstance(event.get(key), dict)), event)
        self._model = self._model or model_name(within.get("model"))
        self._is_anthropics_stream |= event.get("type") == "message_start"
        self._is_whole |= event.get("type") in _ENDS
        if within is event and not str(event.get("type")).endswith(".done"):  # Those repeat the deltas before them.
            self._written += outlined or sum(
                _length(event.get(key)) for key in ("choices", "delta", "content", "output")
            )
        if not isinstance(usage := within.get("usage"), dict):
            return True
        self._reported |= {name: usage[name] for name in _REPORTED if usage.get(name)} | _free(usage)
        for name in ("service_tier", "speed"):
            if term := model_name(usage.get(name) or within.get(name)):
                self._terms[name] = term
        is_only_usage = "choices" in event and not event["choices"]
        self._is_final |= is_only_usage or event.get("type") == "message_delta" or _is_finished(event.get("choices"))
        return not is_only_usage


def _free(usage: dict[str, Any]) -> dict[str, Any]:
    """A count of 0 in a later event changes nothing, but a cost of 0 is a price."""
    return {"cost": 0} if usage.get("cost") == 0 else {}


def _is_finished(choices: Any) -> bool:
    return isinstance(choices, list) and all(isinstance(each, dict) and each.get("finish_reason") for each in choices)


def _at(fields: Any, *path: str) -> int:
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return count(fields)


def _detail(told: dict[str, Any], name: str) -> int:
    return max(_at(told, f"{side}_tokens_details", name) for side in ("prompt", "completion", "input", "output"))


def _own_cost(told: dict[str, Any]) -> float | None:
    """With the owner's own key at a provider, OpenRouter's `cost` is only its fee."""
    parts, details = [told.get("cost")], told.get("cost_details")
    if told.get("is_byok") and isinstance(details, dict):
        parts.append(details.get("upstream_inference_cost") or 0)
    amounts = [each for each in parts if isinstance(each, int | float) and 0 <= each <= MOST_COST]
    return float(sum(amounts)) if amounts == parts else None


def _length(written: Any) -> int:
    """Of the text within, in UTF-8."""
    if isinstance(written, dict):
        return sum(_length(value) for name, value in written.items() if name not in _NOT_WRITTEN)
    if isinstance(written, list):
        return sum(map(_length, written))
    return len(written.encode()) if isinstance(written, str) else 0
