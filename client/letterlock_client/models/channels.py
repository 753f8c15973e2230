"""Channels: their rules, tests and access by OAuth, the plugins that run them, and applying a whole set."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, ValidationError, WrapValidator, model_validator

from letterlock_client.models.base import Answer, GivenTime, Json, Line, Name, Open, Request, Time
from letterlock_client.models.connections import NewConnection
from letterlock_client.models.identity import DisplayName, Issued, NewAgent, Permission, Signature, TimeZone
from letterlock_client.models.schedules import NewSchedule
from letterlock_client.units import DAY

Pattern = Annotated[Line, Field(min_length=1, description="Case is ignored, and `*` stands for any run of characters.")]
Secret = Annotated[str, Field(min_length=1, max_length=16_384, json_schema_extra={"writeOnly": True})]
MachineKind = Literal["bot", "auto_reply", "bounce", "list"]


class Route(Request):
    """Gives a new conversation to `agent` if all of its conditions match."""

    to: Pattern | None = None
    from_: Pattern | None = Field(None, alias="from")
    subject: Pattern | None = Field(None, description="Matches anywhere in the subject.")
    room: Pattern | None = None
    agent: Name

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.to or self.from_ or self.subject or self.room):
            raise ValueError("needs at least one of `to`, `from`, `subject` and `room`")
        return self


# Or customers would be sent "off".
_SWITCHES = {
    **dict.fromkeys(("on", "true", "yes", "1"), True),
    **dict.fromkeys(("off", "false", "no", "none", "0"), False),
    **dict.fromkeys(("default", "null"), None),
}


def _text_or_switch(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(_SWITCHES.get(value.strip().lower(), value) if isinstance(value, str) else value)
    except ValidationError:
        raise ValueError("must be true, false, or a text of up to 900 characters") from None


# A text of one's own, true for the hub's, false or "" for none, and null for the default.
Notice = Annotated[StrictBool | Line | None, WrapValidator(_text_or_switch)]
StopWord = Annotated[Line, Field(pattern=r"\w")]


class Policy(Request):
    """What agents may send by themselves. Operators' own sends need no approval."""

    reply: Permission = Field("allow", description="For an agent's replies.")
    outreach: Permission = Field("hold", description="For an agent's outreach.")
    max_replies_per_hour: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="For one conversation or correspondent; five times it in a day. Default: the kind's.",
    )
    reply_all: bool | None = Field(None, description="For a reply to a mail that does not say. Default: off.")
    undo: float = Field(0, ge=0, le=DAY, description="Seconds for which every action waits, to be cancelled.")
    escalation_notice: Notice = Field(None, description="Says that a person was asked. Default: on, but off for mail.")
    failure_notice: Notice = Field(None, description="Says that a task failed for good. Default: on, but off for mail.")
    stop_notice: Notice = Field(None, description="Confirms a stop word. Default: on.")
    new_notice: Notice = Field(None, description="Confirms `/new`. Default: on.")


class ChannelRules(Request):
    """Everything about a channel that can change, apart from its secrets."""

    agent: Name | None = Field(
        None, description="Gets what no route claims. Optional on `*@domain`, where it takes every unknown address."
    )
    settings: dict[Line, Json] = Field({}, description="Those of the channel's kind.")
    allow: list[Pattern] = Field([], max_length=10_000, description='`["*"]` is anyone; the default is no one.')
    routes: list[Route] = Field([], max_length=200, description="They choose the agent for a new conversation.")
    accept: list[MachineKind] = Field([], max_length=4, description="Kinds of machine mail that make tasks.")
    accept_from: list[Pattern] = Field(
        [],
        max_length=10_000,
        description="Senders whose `list` and `auto_reply` mail makes tasks, or `group:ADDRESS`. `allow` still holds.",
    )
    trigger: Literal["mention", "thread", "all"] = Field("thread", description="What makes a task in a group chat.")
    policy: Policy = Field(Policy(), description="What agents may send by themselves.")
    since: GivenTime | None = Field(None, description="Earlier messages make no task. Default: the channel's creation.")
    settle: float | None = Field(None, ge=0, le=3600, description="Seconds for a burst to gather into one task.")
    on_unknown: Literal["wait", "resend"] = Field("wait", description="`resend` tries once more, and may duplicate.")
    on_new_message: Literal["steer", "queue", "interrupt"] = Field(
        "steer", description="What a message does to its sender's running task: joins it, waits, or restarts it."
    )
    stop_words: list[StopWord] = Field(
        ["/stop", "stop"], max_length=50, description="In a chat, a message of just one cancels its sender's tasks."
    )
    display_name: DisplayName | None = Field(None, description="In the From of its mail, unless the agent has its own.")
    signature: Signature | None = Field(None, description="Plain text below its mail, unless the agent has its own.")


class NewChannel(ChannelRules):
    name: Name = Field(description="It cannot change.")
    kind: Line = Field(description="The connector, such as `email` or `slack`. It cannot change.")
    secrets: dict[Name, Secret] = Field({}, repr=False, description="They can be set, and never read.")


class ChannelChange(ChannelRules):
    """Only the fields given change. `settings`, `secrets` and `policy` are merged by key, and null removes a key."""

    secrets: dict[Name, Secret | None] = Field({}, repr=False)


class ChannelTrial(Request):
    """Settings and secrets to test in place of the stored ones. They are merged as by a change, and not saved."""

    settings: dict[Line, Json] = {}
    secrets: dict[Name, Secret | None] = Field({}, repr=False)


class Dependents(Answer):
    """What names a channel or an agent."""

    channels: list[str] = Field([], description="Those whose `agent` it is.")
    routes: list[str] = Field([], description="The channels that have a route to it.")
    connections: list[str] = Field([], description="Those that name it among their `agents`.")
    contacts: list[str] = Field([], description="Those that are reached on the channel, each as `AGENT/CONTACT`.")
    conversations: int = 0
    open_tasks: int = 0
    held: int = Field(0, description="Actions that wait for approval.")
    scheduled: int = Field(0, description="Actions that wait for their time.")
    queued: int = Field(0, description="Actions that are due, and have not gone out.")


class HandOver(Request):
    to: Name = Field(description="The agent that takes over.")
    channel: Name | None = Field(None, description="Move only this channel's conversations and tasks.")


class AgentRemoval(Request):
    hand_over_to: Name | None = Field(None, description="It gets the channels, routes, conversations and tasks.")


class Health(Answer):
    status: Open[Literal["unknown", "ok", "failing"]] = Field(description="Whether it can receive, and has its agents.")
    reason: str | None
    detail: str | None
    since: Time
    proof_at: Time | None = Field(description="When it last showed that it can receive.")
    sending_reason: str | None = Field(description="Set while a fault, such as a wrong password, stops every send.")
    sending_detail: str | None
    gap_at: Time | None = Field(description="When it last found that messages may have been missed for good.")
    gap_detail: str | None


class ChannelCheck(Answer):
    name: str
    passed: bool
    detail: str = Field(description="What was found or, if it failed, the cure.")


class ChannelTest(Answer):
    passed: bool
    checks: list[ChannelCheck]


class Channel(Answer):
    id: str
    name: str
    kind: str
    agent: str | None
    settings: dict[str, Any]
    secrets: list[str] = Field(description="Names only. No route returns a secret's value.")
    allow: list[str]
    routes: list[dict[str, str]]
    accept: list[str]
    accept_from: list[str] = []
    trigger: str
    policy: dict[str, str | bool | int | float]
    since: Time
    settle: float
    on_unknown: str
    on_new_message: str = "steer"
    stop_words: list[str] = []
    display_name: str | None = None
    signature: str | None = None
    paused: bool = Field(description="Its credentials were revoked. It keeps its queue until it is mended.")
    health: Health
    hook: str | None = Field(None, description="The path to which its provider can push events, if it has one.")
    warnings: list[str] = Field([], description="About what this call saved, and entries that match nobody.")
    created_at: Time


class Setup(Request):
    """Agents, channels, connections and schedules to create or update, all or none. The rest is left alone."""

    timezone: TimeZone | None = Field(None, description="The workspace's.")
    agents: list[NewAgent] = Field([], max_length=1000)
    channels: list[NewChannel] = Field([], max_length=1000)
    connections: list[NewConnection] = Field([], max_length=1000)
    schedules: list[NewSchedule] = Field([], max_length=1000, description="Each needs a `name`.")


class SetupChange(Answer):
    kind: Open[Literal["workspace", "agent", "channel", "connection", "schedule"]]
    name: str
    outcome: Open[Literal["created", "updated", "unchanged"]]


class Applied(Answer):
    changes: list[SetupChange]
    tokens: list[Issued] = Field(description="For the agents that were just created.")
    warnings: list[str] = []


class ConsentRequest(Request):
    port: int = Field(ge=1, le=65_535, description="The browser is sent on to this port of its own loopback.")


class Invitation(Answer):
    url: str = Field(description="Open it in a browser, as the account's holder.")
    state: str = Field(description="The query of the true redirect carries it.")
    expires_in: float


class Consent(Request):
    redirected_to: str = Field(max_length=16_384, repr=False, description="The URL that the browser was sent on to.")


class NewRoundTrip(Request):
    to: Line = Field(description="A person who will answer: an address, or the id of a user or a chat.")
    timeout: float = Field(300, ge=1, le=3600, description="Seconds to wait for the answer.")
    agent: Name | None = Field(None, description="On a `*@domain` channel: whose address it comes from.")


class RoundTrip(Answer):
    id: str = Field(description="That of the action which carries the test's message.")
    code: str = Field(description="It is in the message. In a group chat, the answer repeats it.")
    until: Time
    done: bool
    passed: bool = Field(description="It is done, and every step passed.")
    checks: list[ChannelCheck] = Field(description="The steps that are settled so far.")
    waiting_for: str | None


class Plugin(Answer):
    """One connector or filter, on one node."""

    name: str
    role: str = Field(description="`connector` or `filter`.")
    package: str
    running: str | None = Field(description="The version that runs.")
    installed: str | None = Field(description="The version on the node's disk.")
    reloadable: bool = Field(description="Whether the version that runs declares that it can be reloaded.")
    status: str = Field(description="`ok`, `needs_extra`, `needs_reload`, `reloading`, `needs_restart` or `failed`.")
    detail: str | None = Field(description="The cause and the cure.")
    node: str
