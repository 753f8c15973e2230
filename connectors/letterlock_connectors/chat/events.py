"""What a provider's update is translated into, and how that reaches the sink."""

import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from letterlock_connectors.chat.files import Offered
from letterlock_connectors.contract import Arrived, Incoming, Person, Sink


@dataclass(frozen=True, slots=True)
class Received(Generic[Offered]):
    """A message or an edit, whose files are yet to be fetched."""

    message: Incoming
    files: Sequence[Offered] = ()


@dataclass(frozen=True, slots=True)
class Deletion:
    key: str


@dataclass(frozen=True, slots=True)
class Reaction:
    key: str
    emoji: str
    by: str
    removed: bool


Event = Received[Offered] | Deletion | Reaction


def unreadable(raw: bytes, prefix: str = "unreadable") -> Incoming:
    """What cannot be understood is stored raw, for a person."""
    return Incoming(raw, f"{prefix}:{hashlib.sha256(raw).hexdigest()}", Person(""), problem="event")


def plain_messages(sink: Sink, events: Sequence[Event[Offered]]) -> list[Arrived]:
    """Those that have nothing to fetch, for `Sink.take_all`."""
    return [Arrived(sink.mailbox, each.message) for each in events if isinstance(each, Received) and not each.files]


async def store(
    sink: Sink, event: Event[Offered], with_files: Callable[[Incoming, Sequence[Offered]], Awaitable[Incoming]]
) -> None:
    match event:
        case Reaction():
            await sink.reacted(event.key, event.emoji, event.by, removed=event.removed)
        case Deletion():
            await sink.deleted(event.key)
        case Received(message, files):
            is_wanted = message.is_context or (message.provider_time or math.inf) >= sink.since
            if files and is_wanted and not await sink.knows(message.key):
                message = await with_files(message, files)
            await sink.take(sink.mailbox, message)
