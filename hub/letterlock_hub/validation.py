"""Turn pydantic's findings into a refusal that names each place and repeats no value."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from letterlock_hub.errors import Invalid

MOST_PROBLEMS = 20
_WORDING = {
    "extra_forbidden": "is not a known field",
    "missing": "is required",
    "list_type": "must be a list, in square brackets, even of one item",
    "string_too_long": "must have at most {max_length:,} characters",
    "too_long": "must have at most {max_length:,} items",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number",
    "finite_number": "must be a number",
    "greater_than": "must be more than {gt:,.15g}",
    "greater_than_equal": "must be at least {ge:,.15g}",
    "less_than": "must be less than {lt:,.15g}",
    "less_than_equal": "must be at most {le:,.15g}",
}


def invalid(findings: Iterable[Mapping[str, Any]]) -> Invalid:
    problems = [
        (_path(finding["loc"]), _problem(finding)) for finding, _ in zip(findings, range(MOST_PROBLEMS), strict=False)
    ]
    return Invalid(*problems)


def _problem(finding: Mapping[str, Any]) -> str:
    kind = finding["type"]
    if kind == "too_short" and finding.get("ctx", {}).get("min_length") == 1:
        return "must not be empty"
    if kind == "too_long" and isinstance(finding.get("input"), str):  # A bound that follows a validator.
        kind = "string_too_long"
    if wording := _WORDING.get(kind):
        with suppress(KeyError, ValueError):  # A plugin's setting may have a bound that is no number.
            return wording.format_map(finding.get("ctx", {}))
    return re.sub(r"^[A-Z]\w+ should ", "must ", finding["msg"]).removeprefix("Value error, ")


def _path(location: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{_field(step)}" for step in location).removeprefix(".")


def _field(name: str) -> str:
    # An unknown key may be a secret that was pasted in the wrong place.
    return name if len(name) <= 24 and name.replace("-", "_").isidentifier() else "(key not shown)"
