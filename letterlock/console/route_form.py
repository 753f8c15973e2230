"""A channel's routes as rows of a form, and back."""

from collections.abc import Callable
from itertools import count
from typing import Any

from letterlock_connectors.contract import Kind
from letterlock_hub.errors import Invalid

Route = dict[str, str]

CONDITIONS = {"from": "Sender", "to": "Sent to", "subject": "Subject has", "room": "Room"}
LABELS = CONDITIONS | {"agent": "Goes to"}


def conditions(kind: Kind[Any], routes: list[Route]) -> dict[str, str]:
    """Those that the kind's messages can meet, and any other that a route has already."""
    usual = ("from", "room") if kind.limits.is_chat else ("from", "to", "subject")
    return {name: label for name, label in CONDITIONS.items() if name in usual or any(name in each for each in routes)}


def read(typed: Callable[[str], str]) -> dict[int, Route]:
    """By the number of their row, in the order that was asked for. A row that is empty or ticked is left out."""
    rows = []
    for row in count(1):
        if not typed(f"routes.{row}.row"):
            break
        route = {name: text for name in LABELS if (text := typed(f"routes.{row}.{name}").strip())}
        if route and not typed(f"routes.{row}.remove"):
            try:
                order = float(typed(f"routes.{row}.order") or row)
            except ValueError:
                raise Invalid(("routes", f"the order of route {row} must be a number")) from None
            rows.append((order, order - row, row, route))  # One that was moved to a place takes it from the other.
    return {row: route for *_, row, route in sorted(rows)}


def describe(routes: list[Route]) -> str:
    lines = (", ".join(f"{label}: {each[name]}" for name, label in LABELS.items() if name in each) for each in routes)
    return "\n".join(lines)
