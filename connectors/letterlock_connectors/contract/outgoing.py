"""A message on its way out, and the four things that can become of one attempt."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from letterlock_connectors.contract.incoming import File


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    """One line of plain text, of at most 75 UTF-16 units."""
    value: str
    """At most 64 of `a-z`, `0-9`, `_` and `:`, and unique in its message. A `Click` hands it back."""
    style: Literal["plain", "primary", "danger"] = "plain"


@dataclass(frozen=True, slots=True)
class Outgoing:
    """All that a connector ever learns of an action."""

    id: str
    """Unique, unguessable and the same on every attempt: at most 32 of `a-z`, `0-9` and `_`."""
    mailbox: str
    """Which of the channel's identities speaks: for email, the From address."""
    to: tuple[str, ...]
    cc: tuple[str, ...]
    subject: str
    text: str = field(repr=False)
    files: tuple[File, ...] = ()
    context: dict[str, Any] = field(default_factory=dict)
    """The `ReplyPath.context` of the message that this answers. Empty when it opens a conversation."""
    automatic: bool = True
    """False when a person wrote it."""
    at: float = 0.0
    """When it became due, in seconds since the epoch. The same on every attempt."""
    interim: bool = False
    """It does not count as the answer."""
    literal: bool = False
    """The text is not Markdown. Its reader must see every character and line of it, as it stands."""
    buttons: tuple[Button, ...] = ()
    """They go under the last part of the text. An edit replaces them, so an edit that has none removes them."""
    bcc: tuple[str, ...] = ()
    """They get it too, and nothing in it may name them. This and the next two are empty unless `Limits.is_mail`."""
    display_name: str = ""
    """One line, to show beside the `mailbox`."""
    signature: str = field(default="", repr=False)
    """Plain text, to go below the `text`."""


@dataclass(frozen=True, slots=True)
class Part:
    """One call to the provider. A long chat message has several."""

    payload: dict[str, Any]
    """JSON that only the connector reads."""
    ids: tuple[str, ...] = ()
    """The names by which answers will cite this part, where they are known before it is sent."""
    recipients: tuple[str, ...] = field(default=(), compare=False)
    """Whom a remainder is for."""
    is_text: bool = True
    """False for one that carries files, which an edit leaves alone."""


@dataclass(frozen=True, slots=True)
class Accepted:
    ids: tuple[str, ...] = ()
    """The names that the provider gave it."""
    refused: tuple[str, ...] = ()
    """Recipients that will never get it, although others did."""
    remainder: Part | None = None
    """What is left to send to recipients that the provider put off."""
    thread: str | None = None
    """The `Incoming.thread` that answers will have, for a message that opened a conversation."""
    rest: float = 0.0
    """Seconds that the provider's rate limit wants before this conversation's next send."""


@dataclass(frozen=True, slots=True)
class Deferred:
    """Certainly not sent, and worth another attempt."""

    reason: str
    """A stable code, such as `connect_failed`. The ledger records it."""
    detail: str = ""
    """One line for a person, free of secrets."""
    retry_after: float | None = None
    whole_channel: bool = False
    """Every send of the channel would fare the same, as with a wrong password. None is tried until `retry_after`."""
    too_many: bool = False
    """The provider wants fewer sends at once. If there were others, this one is tried again as soon as it has room."""


@dataclass(frozen=True, slots=True)
class Refused:
    """Certainly not sent, and another attempt would fare no better."""

    reason: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Unknown:
    """The provider may hold the message."""

    reason: str
    detail: str = ""


Outcome = Accepted | Deferred | Refused | Unknown


class CancelledUnsent(asyncio.CancelledError):
    """What a sender that is cancelled may raise instead, if certainly nothing has left."""


class Sender(Protocol):
    async def send(self, message: Outgoing, part: Part) -> Outcome:
        """Try one part once. Retrying belongs to the outbox, which takes any exception for `Unknown`.

        But for one: read secrets before anything leaves, since an error from `Credentials` is taken for `Deferred`.
        """
