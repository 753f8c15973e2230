"""What only some providers can do. The hub looks for these on a sender or a kind, and does without otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from letterlock_connectors.contract.kind import Credentials
from letterlock_connectors.contract.outgoing import Accepted, Deferred, Outcome, Outgoing, Part, Refused
from letterlock_connectors.contract.receiving import Sink


@runtime_checkable
class Prepares(Protocol):
    async def prepare(self, message: Outgoing, part: Part) -> Part | Deferred | Refused:
        """Do what publishes nothing, such as an upload. The part returned is committed before `send` gets it."""


@dataclass(frozen=True, slots=True)
class Doubt:
    """A part whose attempt ended as `Unknown`."""

    message: Outgoing
    part: Part
    began_at: float
    """When that attempt began, in seconds since the epoch."""
    age: float
    """Seconds since the part's first attempt that may have gone out, by the hub's clock."""
    claimed: frozenset[str] = frozenset()
    """The ids of the conversation's latest sent parts, which cannot be this one."""
    rivals: tuple[Part, ...] = ()
    """The conversation's parts that were tried later and may have gone out, but have no ids yet.

    A message that could be one of these is no proof of this one.
    """


@runtime_checkable
class Reconciles(Protocol):
    async def reconcile(self, doubt: Doubt) -> Accepted | None:
        """Look for proof, or make a repeat that the provider deduplicates. None means no proof, not "never sent"."""


@runtime_checkable
class Amends(Protocol):
    """Both are safe to repeat, and are repeated on `Unknown`. `ids` are those that `Accepted` gave for the part."""

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Outcome:
        """Make a sent part of text read as `part` does."""

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Outcome:
        """One that is already gone is `Accepted`."""


@runtime_checkable
class Types(Protocol):
    async def show_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        """Show the sign once, where an answer along this reply path would appear. Failures are ignored."""


@runtime_checkable
class ClearsTyping(Protocol):
    """For a sender that `Types`, and whose sign would stay long after the work has ended."""

    async def clear_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        """Take away the sign that was shown along this reply path. Failures are ignored."""


@runtime_checkable
class Exclusive(Protocol):
    """For a kind whose bot or server may feed only one channel, where `account` cannot name it for good."""

    def exclusive_key(self, settings: Any, secrets: Mapping[str, str]) -> str:
        """Name the bot or server, which no two channels may share. It is only compared, so it may be a secret.

        An empty one names none.
        """


@runtime_checkable
class ReadsPatterns(Protocol):
    """For a kind that knows what its senders and rooms are called."""

    def patterns(self, text: str) -> list[str]:
        """Read one entry of `allow` or of a route as its writer meant it, into patterns that can match.

        Raise ValueError, with the cure and without the text, if it can match nobody.
        """


@dataclass(frozen=True, slots=True)
class Guide:
    """What the console says beside a kind's form. A setting's label is its field's `title`."""

    secrets: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The label and the help of each, in the order in which to ask for them."""
    senders: str = "Addresses, or the provider's ids."
    """What goes in `allow`."""
    hook: str = "Give it to the provider, which pushes events to it."
    """What to do with the hook's address, if the kind `TakesHooks`."""
    steps: tuple[str, ...] = ()
    """What to do at the provider first. `letterlock up` shows them before it asks for settings and secrets."""
    usual: tuple[str, ...] = ()
    """The optional settings that most channels need. `letterlock up` asks for these and for the required ones."""


@runtime_checkable
class Guides(Protocol):
    guide: Guide


@dataclass(frozen=True, slots=True)
class HookRequest:
    headers: Mapping[str, str] = field(repr=False)
    """By lower-case name."""
    body: bytes = field(repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = ""
    """The hook's public address, without the query. Empty if it is not known. Believe it only of a signed request."""


@dataclass(frozen=True, slots=True)
class HookResponse:
    status: int
    body: bytes = b""
    content_type: str = "text/plain"


@runtime_checkable
class TakesHooks(Protocol):
    """An ability of a kind, since any process may get the request."""

    async def hook(self, settings: Any, credentials: Credentials, sink: Sink, request: HookRequest) -> HookResponse:
        """Check the provider's signature, and answer 2xx only once the sink has returned. An exception gives 503."""


@dataclass(frozen=True, slots=True)
class Invitation:
    url: str
    """For the person to open."""
    state: str
    """The query of the true redirect carries it."""
    seconds: float
    """How long it stays good."""


@runtime_checkable
class AsksConsent(Protocol):
    """An ability of a kind: getting a person's consent in a browser, in place of a password.

    Both raise `ChannelFault`, and neither returns anything that could log in.
    """

    async def invite(self, settings: Any, credentials: Credentials, port: int) -> Invitation:
        """Begin, in place of any earlier invitation. The browser will be sent on to `port` of its own loopback."""

    async def take_consent(self, settings: Any, credentials: Credentials, redirected_to: str) -> None:
        """Redeem the URL that the browser was sent on to, and store what the provider issues for it."""
