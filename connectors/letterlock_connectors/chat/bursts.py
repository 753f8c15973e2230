"""How long to wait for the rest, when a provider shows that a message is one of several."""

from dataclasses import replace

from letterlock_connectors.contract import Incoming

NEXT_SECONDS = 1.0
"""Between the pieces of what a person sent at once, and between the messages of a backlog."""


def with_more_coming(message: Incoming, seconds: float = NEXT_SECONDS) -> Incoming:
    return replace(message, more_within=max(message.more_within, seconds))
