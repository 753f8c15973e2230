"""What a reading gives, and the ways in which it can fall short."""

from dataclasses import dataclass
from enum import Enum

from hub.documents import limits


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    """Its path within archives, or "" for the file itself. Two parts may have the same."""
    text: str = ""
    """What a person would read, in reading order."""
    hidden: str = ""
    """What else the recipient can dig out, such as comments, deletions and metadata."""
    binary: bytes | None = None
    """Bytes that are not text, such as a picture. A part that has them has no text."""


@dataclass(frozen=True, slots=True)
class Document:
    parts: list[Part]
    problem: str | None = None
    """Why `parts` is not all of the file, as a clause that holds nothing from the file."""


class Problem(Enum):
    """`{}` is the file, or a file in it."""

    ENCRYPTED = "{} is encrypted"
    DAMAGED = "{} is damaged or cut short"
    UNSUPPORTED = "{} is in a format that cannot be read"
    TOO_DEEP = f"it has files nested more than {limits.DEPTH} deep"
    TOO_MANY = f"it holds more than {limits.MEMBERS:,} files"
    TOO_MANY_VERSIONS = f"{{}} holds more than {limits.VERSIONS} versions of itself"
    TOO_LARGE = f"it unpacks to more than {limits.UNPACKED // limits.MIB} MiB"
    TOO_LONG = f"its contents are more than {limits.ANSWER // limits.MIB} MiB"
    TIME = "it takes too long to read"
    MEMORY = "it takes too much memory to read"
    CRASHED = "the reader crashed on it"
    NOT_STARTED = "the reader could not be started"

    def clause(self, *, is_inside: bool = False) -> str:
        return self.value.format("a file in it" if is_inside else "it")
