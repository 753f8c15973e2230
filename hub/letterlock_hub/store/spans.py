"""What a transaction tells a tracer. A span is named by its W3C `traceparent`."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

Stage = Literal["create", "receive", "process", "settle", "send", "call"]
"""OpenTelemetry's types of messaging operation, and a call through a connection."""


@dataclass(slots=True)
class Span:
    name: str
    stage: Stage
    own: str
    parent: str | None
    links: Sequence[str]
    began_at: float
    ended_at: float
    """Both by the database's clock. What its commit then takes is added."""
    attributes: Mapping[str, str | float | None]
    error: str | None
    noted_at: float = field(default_factory=time.monotonic)


class Tracer(Protocol):
    """It is called from the store's threads, and neither waits nor raises."""

    def start(self, parent: str | None) -> str:
        """Name a span under the parent, or in a new trace, and decide whether it is sampled."""

    def committed(self, spans: Sequence[Span]) -> None: ...
