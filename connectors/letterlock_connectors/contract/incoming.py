"""A message on its way in.

Every string here is storable as it is: no NUL and no lone surrogate. All of it is still an outsider's text.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

MessageKind = Literal["human", "bot", "auto_reply", "bounce", "list"]

FORWARDED = "forwarded"
"""The flag of a chat message that passes on another's words. Such a message makes nobody responsible for a task."""


@dataclass(frozen=True, slots=True)
class Person:
    address: str
    """A mail address in lower case, or the provider's stable user id. Empty when the message names nobody."""
    name: str = ""
    verified: bool = False


@dataclass(frozen=True, slots=True)
class File:
    filename: str
    """Empty when the sender gave none. Never a path."""
    content_type: str
    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class ReplyPath:
    """What answering a message takes. The hub stores it and hands it back in `Outgoing`."""

    to: tuple[str, ...] = ()
    """Empty when the message cannot be answered."""
    others: tuple[str, ...] = ()
    """Whom `reply_all` adds."""
    subject: str = ""
    context: dict[str, Any] = field(default_factory=dict)
    """JSON that only the connector reads, such as the ids that thread a reply."""
    sender: str = ""
    """The account's own name, spelled as the message's text mentions it: `@helpbot`. Mail has its mailbox instead."""


@dataclass(frozen=True, slots=True)
class Bounce:
    """A provider's word that a message will never be delivered. A notice of delay is none."""

    ids: tuple[str, ...]
    """The names of that message."""
    recipients: tuple[str, ...] = ()
    """Whom it failed to reach. Empty if the bounce does not say."""
    detail: str = ""
    """One line for a person."""


@dataclass(frozen=True, slots=True)
class Reference:
    """The earlier chat message that a reply or a quote points at."""

    key: str
    """Its `key`, or for a message of ours one of the ids that `Accepted` gave."""
    quote: str = field(default="", repr=False)
    """The words that the sender picked out of it, if any. The hub puts them above the text, as a quote."""


@dataclass(frozen=True, slots=True)
class Incoming:
    raw: bytes = field(repr=False)
    key: str
    """Equal for every redelivery or edit of this message, and for no other message."""
    sender: Person
    kind: MessageKind = "human"
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    subject: str = ""
    text: str = field(default="", repr=False)
    fresh_text: str = field(default="", repr=False)
    files: tuple[File, ...] = ()
    flags: tuple[str, ...] = ()
    """Codes for what a reader should know, such as `hidden_text_removed`."""
    ids: tuple[str, ...] = ()
    """The names by which later messages may cite this one."""
    cites: tuple[str, ...] = ()
    """The names of earlier messages that this one answers, nearest first."""
    thread: str | None = None
    """Set where the provider itself says which conversation this is; `cites` then plays no part in that."""
    room: str | None = None
    """The provider's stable id of the group or direct chat; for a thread, of the group that it is in."""
    place: Literal["direct", "group", "thread"] = "direct"
    mentions_us: bool = False
    """Also true of an answer to one of our messages. In a group or a thread, the channel's `trigger` goes by this."""
    edited_at: float | None = None
    """When its author last changed its text, by the provider's clock."""
    reply: ReplyPath = field(default_factory=ReplyPath)
    provider_time: float | None = None
    """When the provider took the message, if that was not just now. Compared with the channel's `since`."""
    origin: dict[str, str] = field(default_factory=dict)
    """How it came, such as the peer's address and the envelope. For operators only."""
    bounce: Bounce | None = None
    sent_as: Literal["answer", "interim"] | None = None
    """Of a message that the account has sent, if it bears a hub's mark. A restored hub takes an answer as proof."""
    passed_over: str | None = None
    """A reason code if the provider shows that it is no work, such as `answered_elsewhere`. It is stored as ignored."""
    problem: str | None = None
    """A reason code if the message could not be read. It is then stored raw, for a person."""
    refers_to: Reference | None = None
    """Once this message is accepted, that one is history, whoever wrote it. A mention in a thread names its first."""
    is_context: bool = False
    """An earlier chat message, given so that the next can be understood. It makes no task, and may precede `since`.

    It is dropped if the hub sent it, or has erased a message that its `ids` name.
    """
    more_within: float = 0.0
    """Seconds to wait for its sender's next message, where the provider shows that one may follow, as in an album."""


@dataclass(frozen=True, slots=True)
class Click:
    """A press of a button. The provider vouches for who pressed, and for nothing else: a client can send any value."""

    value: str
    message: Incoming
    """The click as a message without text, from the person who pressed and in the place of the button.

    Its `key` names this one press, and its `refers_to` the message that has the button.
    """
