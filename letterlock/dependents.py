"""What depends on a channel or an agent, in words for the command line and the console."""

from collections.abc import Mapping
from typing import Any

_COUNTED = {
    "conversations": ("conversation", "conversations"),
    "open_tasks": ("open task", "open tasks"),
    "held": ("held reply", "held replies"),
    "scheduled": ("scheduled reply", "scheduled replies"),
    "queued": ("reply that waits to go out", "replies that wait to go out"),
}


def phrases(found: Mapping[str, Any]) -> list[str]:
    """Takes the fields of `Dependents`."""
    named = [f"the channel {name}" for name in found["channels"]] + [f"a route of {name}" for name in found["routes"]]
    named += [f"the connection {name}" for name in found["connections"]]
    named += ["the contact {1} of {0}".format(*name.split("/")) for name in found["contacts"]]
    return named + [f"{found[key]:,} {nouns[found[key] > 1]}" for key, nouns in _COUNTED.items() if found[key]]
