"""Workspaces, operators and agents."""

import unicodedata
from functools import cache
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from letterlock_client.models.asks import Contacts, StoredContact
from letterlock_client.models.base import Answer, Name, Open, Request, Time
from letterlock_client.units import DAY

OperatorRole = Literal["owner", "reviewer", "viewer"]
Role = Literal["owner", "reviewer", "viewer", "agent", "task"]
Permission = Literal["allow", "hold", "deny"]

_OVERRIDES = "\u202d\u202e"
"""They make text read backwards."""


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> str:
    if (known := _zones().get(name.strip().lower())) is None:
        raise ValueError("must name a time zone, such as Europe/Berlin or UTC")
    return known


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Zl", "Zp") or character in _OVERRIDES


def _display_name(name: str) -> str:
    if any(map(_is_control, name)):
        raise ValueError("must be one line, without tabs or control characters")
    if "=?" in name:  # Some mail programs decode such a word twice.
        raise ValueError("must be written as it is to be read, with no `=?`; the hub encodes it")
    return " ".join(name.split())


def _signature(text: str) -> str:
    text = text.replace("\r\n", "\n").strip()
    if any(_is_control(character) for character in text if character not in "\n\t"):
        raise ValueError("must be plain text, without control characters")
    return text


DisplayName = Annotated[str, Field(max_length=100, examples=["Shop Support"]), AfterValidator(_display_name)]
Signature = Annotated[str, Field(max_length=2000), AfterValidator(_signature)]
TimeZone = Annotated[str, Field(max_length=100, examples=["Europe/Berlin"]), AfterValidator(_zone)]
RetrySchedule = Annotated[list[Annotated[float, Field(ge=0, le=7 * DAY)]], Field(max_length=100)]
HIGHEST_PRIORITY = 1000
Priority = Annotated[int, Field(ge=-HIGHEST_PRIORITY, le=HIGHEST_PRIORITY)]


class NewWorkspace(Request):
    name: Name


class WorkspaceChange(Request):
    timezone: TimeZone = Field(description="In which its agents are told the time.")


class NewOperator(Request):
    name: Name
    role: OperatorRole


class AgentPolicy(Request):
    """It only tightens a channel's policy: of the two, the stricter counts."""

    reply: Permission = Field("allow", description="For its replies.")
    outreach: Permission = Field("allow", description="For its outreach.")


class AgentChange(Request):
    outreach_per_day: int = Field(
        50, ge=0, le=10**9, description="Recipients of its outreach in any 24 hours. Beyond that, it is held."
    )
    retry: RetrySchedule | None = Field(
        None, description="Seconds to wait after each failed attempt. The failure after the last is final."
    )
    policy: AgentPolicy = Field(AgentPolicy(), description="A change keeps the keys that it leaves out.")
    priority: Priority | None = Field(
        None, description="Of its conversations, among its jobs. Null is 0, with a share of the claims in any backlog."
    )
    display_name: DisplayName | None = Field(None, description="In the From of its mail. Null is the channel's.")
    signature: Signature | None = Field(None, description="Plain text below its mail. Null is the channel's.")
    contacts: Contacts = Field({}, description="Whom its tasks may ask, by name. A change replaces all of them.")


class NewAgent(AgentChange):
    name: Name


class Workspace(Answer):
    id: str
    name: str
    timezone: str = "UTC"
    created_at: Time


class Principal(Answer):
    """An operator or an agent."""

    id: str
    name: str
    role: Open[Role]
    outreach_per_day: int | None
    retry: list[float] | None = Field(None, description="An agent's own schedule of retries. Null is the default.")
    policy: dict[str, Open[Permission]] | None = Field(None, description="An agent's own `reply` and `outreach`.")
    priority: int | None = Field(None, description="Of an agent's conversations, if it has set one.")
    display_name: str | None = Field(None, description="An agent's own, in place of the channel's. Empty is none.")
    signature: str | None = Field(None, description="An agent's own, in place of the channel's. Empty is none.")
    contacts: dict[str, StoredContact] = Field({}, description="Whom an agent's tasks may ask.")
    created_at: Time


class Issued(Answer):
    id: str
    name: str
    role: Open[Role]
    token: str = Field(repr=False, description="Shown this once. The hub keeps only its hash.")


class PrivatePaths(Answer):
    """On the machine of the node that answers. A runner there closes them to its commands."""

    home: str
    files: list[str] = Field(description="Outside the home, such as SQLite's. Some may not exist.")


class AgentChannel(Answer):
    """A channel that gives an agent conversations."""

    name: str
    kind: str
    addresses: list[str] = Field(description="The agent's mailboxes there. Its outreach comes from the first.")
    display_name: str = Field(description="As its mail there leaves.")
    signature: str = Field(description="As its mail there leaves.")


class Identity(Answer):
    """Whom a token stands for."""

    workspace: str
    name: str
    role: Open[Role]
    task: str | None
    ended_by: str | None = Field(description="Of a task token: the call, such as `complete`, that ended its lease.")
    private_paths: PrivatePaths | None = Field(None, description="Only an agent's token is told.")
    addresses: list[str] = Field([], description="Of an agent's token: where mail reaches that agent.")
    channels: list[AgentChannel] = Field([], description="Of an agent's token: those that give it conversations.")
