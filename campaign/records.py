"""What the audit is given: the accounts of those outside the hub, and what the hub itself claims."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from campaign.marks import Mark

Json = dict[str, Any]

REVIEWED = "reviewed"
"""The mail channel whose policy holds every reply."""
REVIEWER = 900
"""The reviewer's number among the people of each chat."""


class Place(NamedTuple):
    channel: str
    person: int


class Post(NamedTuple):
    """What a provider holds of the hub's."""

    place: Place
    text: str
    thread: int | None = None
    """Of a mail: the conversation that its In-Reply-To names."""


class Fault(NamedTuple):
    kind: str
    began: float
    ended: float
    channel: str | None = None
    """The only provider whose sends it can touch."""
    stops_sender: bool = False
    """It can part a sender from its send, or from the database in which it keeps its lease."""


class Doubt(NamedTuple):
    """A try that the hub called `unknown`, for a while or for good."""

    action: str
    began: float
    ended: float
    reason: str | None


class Written(NamedTuple):
    """A final reply, as its agent noted it before the first call that carried it."""

    task: str
    began: float
    anyway: bool = False


class View(NamedTuple):
    """On which the reviewer approved a reply."""

    began: float
    newest: Mark


@dataclass
class Witnessed:
    """By customers, agents, the reviewer, the providers and whoever dealt the faults."""

    places: dict[int, Place] = field(default_factory=dict)
    """By conversation."""
    said: list[Mark] = field(default_factory=list)
    """A mail once the hub has answered 250, and a chat message once its provider has it."""
    corrections: set[Mark] = field(default_factory=set)
    stops: set[Mark] = field(default_factory=set)
    stored_by: dict[Mark, float] = field(default_factory=dict)
    """When the hub had acknowledged a message, or shown it to an agent."""
    written: dict[str, Written] = field(default_factory=dict)
    unrefused: set[str] = field(default_factory=set)
    """The replies whose last call got an answer, and not `newer_message`. A lost answer may have been that."""
    repeated: list[str] = field(default_factory=list)
    """A reply, for each further call with it. The hub counts one as a refusal if yet another message has come."""
    with_steps: set[str] = field(default_factory=set)
    """The tasks in which an agent finished a step."""
    accepted: set[str] = field(default_factory=set)
    """The replies for which an agent was given an action."""
    approved: dict[str, View] = field(default_factory=dict)
    rejected: set[str] = field(default_factory=set)
    secrets: list[str] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    notifications: list[Post] = field(default_factory=list)
    """What was posted to the reviewer."""
    faults: list[Fault] = field(default_factory=list)
    misconduct: list[str] = field(default_factory=list)
    """Answers that no fault excuses, and processes that ended by themselves."""


@dataclass
class Claimed:
    """By the hub, through its API and `letterlock verify`."""

    messages: list[Json] = field(default_factory=list)
    actions: list[Json] = field(default_factory=list)
    tasks: list[Json] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    attention: set[str] = field(default_factory=set)
    """The subjects of its items."""
    doubts: list[Doubt] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)


def provider_of(channel: str) -> str:
    return "email" if channel == REVIEWED else channel
