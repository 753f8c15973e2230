"""What an agent asks of a service, without the task token and without the credential."""

from dataclasses import dataclass, field
from typing import TypedDict

READS = ("GET", "HEAD", "OPTIONS")


class Push(TypedDict):
    """What a git push would change."""

    refs: list[dict[str, str]]
    options: list[str]
    commits: list[str]
    """Only for a reviewer to read. The ids in `refs` already fix every commit."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Below the base URL, and encoded as it is sent. The rules judge this. It is empty for the base URL itself."""
    url: str
    """As it is sent, with its query."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """Those that are passed on, by their names in lower case. `content-length` is not among them."""
    body: bytes = field(default=b"", repr=False)
    is_whole: bool = True
    """Otherwise `body` is only the beginning."""
    push: Push | None = None
