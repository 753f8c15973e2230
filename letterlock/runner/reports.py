"""What a program says of its own run, in lines of JSON on its standard output.

One reading serves Claude Code's `--output-format json`, Codex's `--json`, and a model API's answer printed as it came.
"""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from letterlock.runner import printed
from letterlock_client.models import Usage

_INPUT = ("input_tokens", "prompt_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_OUTPUT = ("output_tokens", "completion_tokens")


class Report:
    def __init__(self, stdout: str) -> None:
        lines = printed.records(stdout)
        self._lines = [line for line in lines if isinstance(line.get("usage"), dict)]
        self._results = [line for line in lines if line.get("type") == "result"]

    @property
    def is_error(self) -> bool:
        """Claude Code may say so and still exit with 0."""
        return any(line.get("is_error") is True for line in self._results)

    @property
    def usage(self) -> Usage:
        """The sum over its lines. A line that makes no sense is left out."""
        each = [usage for line in self._lines if (usage := _usage(line))]
        totals: dict[str, Any] = {
            name: sum(values)
            for name in ("input_tokens", "output_tokens", "cost")
            if (values := [value for usage in each if (value := getattr(usage, name)) is not None])
        }
        with suppress(ValidationError):
            return Usage(model=next((usage.model for usage in reversed(each) if usage.model), None), **totals)
        return Usage()


def _usage(line: dict[str, Any]) -> Usage | None:
    def total(names: tuple[str, ...]) -> Any:
        counts = [line["usage"][name] for name in names if line["usage"].get(name) is not None]
        return sum(counts) if counts else None

    with suppress(ValidationError, TypeError):
        return Usage(
            model=line.get("model") or next(iter(line.get("modelUsage") or ()), None),
            input_tokens=total(_INPUT),
            output_tokens=total(_OUTPUT),
            cost=line.get("total_cost_usd", line.get("cost", line["usage"].get("cost"))),
        )
    return None
