"""A kind of channel: what it needs to be told, and how to reach its provider."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from pydantic import ConfigDict

from letterlock_connectors.contract.described import Described
from letterlock_connectors.contract.outgoing import Outgoing, Part, Sender
from letterlock_connectors.contract.receiving import ChannelFault, Receiver, Sink


class NotInstalled(Exception):
    """For a kind's `__init__` to raise if its SDK is an extra that is absent. Its text is one line with the cure."""


class Settings(Described):
    """The base of a channel's `settings`. Operators can read them, so they hold no secret.

    The console shows a field's docstring as its help. A validator's message must not repeat the value that it refuses.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


@dataclass(frozen=True, slots=True)
class Expiring:
    value: str = field(repr=False)
    seconds: float


class Credentials(Protocol):
    """What the hub keeps that it takes to reach the provider: the channel's secrets, and what its cursors have learnt.

    A sender uses them only before it publishes anything: an attempt that their failure ends is taken as unsent.
    """

    async def get(self, name: str) -> str | None:
        """Return one of this channel's own secrets, or None if it is not set or has expired."""

    async def position(self, name: str) -> dict[str, Any] | None:
        """Read a cursor, for a sender that needs what only receiving can learn. `check` may be shown none."""

    def renewing(self) -> AbstractAsyncContextManager[None]:
        """Be the only one who renews this channel's tokens. Look again inside: another may just have done it."""

    async def put(
        self, lasting: Mapping[str, str], expiring: Mapping[str, Expiring], *, provided: Mapping[str, str]
    ) -> bool:
        """Commit secrets that the provider has issued, all together.

        Returns False and stores nothing if one of `provided` no longer has that value, since an owner has then set
        another. The expiring ones are the connector's own: no owner sees them, and any change by an owner ends them.
        """

    async def revoked(self, fault: ChannelFault, *, provided: Mapping[str, str]) -> None:
        """Pause the channel, keeping its queue, until an owner changes it or gives consent again."""


@dataclass(frozen=True, slots=True)
class Check:
    """One step of testing a channel."""

    name: str
    passed: bool
    detail: str
    """What was found or, if it failed, the cure. One line, free of secrets."""


@dataclass(frozen=True, slots=True)
class Limits:
    settle: float
    """Default seconds for which every new task waits for further messages. Prefer 0, and `Incoming.more_within`."""
    expires_in: float
    """Default seconds for which a due action is retried."""
    max_replies_per_hour: int
    send_seconds: float
    """The longest that one attempt may take. Past it, the outcome is unknown."""
    attachment_bytes: int
    """The most that one action's files may hold together. With 0, an action can have none."""
    text_characters: int | None = None
    can_amend: bool = False
    """Whether its sender `Amends`."""
    typing_seconds: float | None = None
    """How often to show the typing sign again, if its sender `Types`."""
    silence_seconds: float | None = None
    """A receiver that says neither `alive` nor `impaired` for this long is deaf, and is started again."""
    longest_backoff: float = 60.0
    """Of a receiver's restarts. The backoff starts afresh only once a receiver has run this long."""
    is_chat: bool = True
    """People wait there for an answer. So stop words work, and the hub's notices are on by default."""
    buttons: int = 0
    """How many buttons a message can have. A kind that has any hands each press to `Sink.clicked`."""
    is_mail: bool = False
    """Its sender honours a message's `cc`, `bcc`, `display_name` and `signature`."""
    has_global_ids: bool = False
    """A sender's address means the same person on every channel of this kind, and so they have one memory there."""


SettingsT = TypeVar("SettingsT", bound=Settings)


class Kind(Protocol[SettingsT]):
    """Importing a kind loads no SDK, and only its sender, its receiver and `check` touch the network.

    It never gains a member: anything new is an optional ability.
    """

    name: str
    """That of its entry point."""
    contract: int
    """The version of this contract that it was written for, as a literal."""
    settings: type[SettingsT]
    secrets: frozenset[str]
    """The names that a channel's `secrets` may use."""
    limits: Limits

    def account(self, settings: SettingsT) -> str | None:
        """Name the mailbox, in lower case, if the settings do. A `*` stands for the name of any agent."""

    def check_secrets(self, settings: SettingsT, names: frozenset[str]) -> None:
        """Raise ValueError, saying what is missing, if the channel cannot work with just these secrets."""

    def trusts_senders(self, settings: SettingsT) -> bool:
        """Say whether `allow` may match a sender who is not verified."""

    def recipient(self, text: str) -> str:
        """Return a destination in its stored form, or raise ValueError without repeating it."""

    def thread_of(self, to: tuple[str, ...]) -> str | None:
        """Return the `Incoming.thread` that outreach to these belongs in, if that is known before it is sent.

        Raise ValueError if one message cannot go to all of them.
        """

    def person_of(self, to: tuple[str, ...]) -> str | None:
        """Return a person's `address`, if outreach to these goes to the direct chat with that person."""

    def split(self, settings: SettingsT, message: Outgoing) -> list[Part]:
        """Plan the calls that send this message. It runs in a transaction, and gets files without their content."""

    def as_shown(self, text: str) -> str:
        """Return the words of a text as this provider will show them, for the gate to read. It may be HTML."""

    def context_after(self, message: Outgoing, ids: tuple[str, ...]) -> dict[str, Any]:
        """Return the `context` for a message that follows one of our own, which nobody has answered yet.

        `ids` are the names of its first part, as far as they are known.
        """

    def sender(self, settings: SettingsT, credentials: Credentials) -> Sender: ...

    def receiver(self, settings: SettingsT, credentials: Credentials, sink: Sink) -> Receiver | None:
        """Return None if the channel's messages come only to the hub's own listener."""

    def files_copies(self, settings: SettingsT) -> bool:
        """Say whether the receiver wants each sent message, to file a copy with the provider."""

    def beyond_catch_up(self, settings: SettingsT) -> str | None:
        """Name what the receiver cannot fetch a second time when its cursors go back, to follow "the hub lacks"."""

    async def check(self, settings: SettingsT, credentials: Credentials) -> list[Check]:
        """Try logging in, reading and sending, without sending or changing anything."""
