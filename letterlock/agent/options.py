"""What the built-in agent is started with."""

from collections.abc import Sequence
from dataclasses import dataclass

from letterlock_client.units import DRAIN_SECONDS

DEFAULT_CONTEXT = 8192
LEAST_CONTEXT = 2048
DEFAULT_CONCURRENCY = 4


@dataclass(frozen=True)
class Options:
    connection: str
    """The name of the connection that leads to the model."""
    model: str
    fallback_models: Sequence[str] = ()
    instructions: str = ""
    mcp: Sequence[str] = ()
    """Further servers of tools. Each is a URL, or the name of a connection."""
    context: int = DEFAULT_CONTEXT
    """The model's window, in tokens."""
    concurrency: int = DEFAULT_CONCURRENCY
    """For all agents together."""
    lease: float = 60
    drain: float = DRAIN_SECONDS
    titles: Sequence[str] = ()
    progress_after: float = 30
    """Seconds of work after which someone in a chat is told that it goes on."""
