"""An agent's contacts as people type them, on the command line and in the console."""

import re
from collections.abc import Iterable, Mapping

FORM = "NAME=CHANNEL:ADDRESS, as in warehouse=help:wh@shop.example, and after a space any description"
_LINE = re.compile(r"\s*+([^\s=]++)\s*+=\s*+([^\s:]++):(\S++)\s*+(.*)", re.DOTALL)


def parsed(lines: Iterable[str]) -> dict[str, dict[str, str]]:
    """Raises ValueError. The hub judges the values."""
    contacts: dict[str, dict[str, str]] = {}
    for number, line in enumerate(lines, 1):
        if (found := _LINE.fullmatch(line)) is None:
            raise ValueError(f"number {number} must be {FORM}")
        if found[1] in contacts:
            raise ValueError(f"number {number} has the name of an earlier one")
        contacts[found[1]] = {"channel": found[2], "to": found[3], "description": found[4].strip()}
    return contacts


def written(contacts: Mapping[str, Mapping[str, str]]) -> list[str]:
    return [
        " ".join([f"{name}={each['channel']}:{each['to']}", *each["description"].split()])
        for name, each in contacts.items()
    ]
