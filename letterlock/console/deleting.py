"""The warning beside a button that deletes a channel or an agent."""

from letterlock.console.conflicts import Value
from letterlock.dependents import phrases
from letterlock_client import models as wire

AT_STAKE = "at_stake"


def at_stake(found: wire.Dependents) -> Value:
    """Counts move with every message, so only a new kind of dependent makes the warning out of date."""
    fields = found.model_dump()
    *first, last = phrases(fields) or [""]
    state = {name: value if isinstance(value, list) else bool(value) for name, value in fields.items()}
    return Value(AT_STAKE, "What depends on it", f"{', '.join(first)} and {last}" if first else last, state)
