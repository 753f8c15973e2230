"""Workspaces, operators and agents."""

from functools import cache
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from letterlock_client.models.base import Answer, Name, Open, Request, Time
from letterlock_client.units import DAY

OperatorRole = Literal["owner", "reviewer", "viewer"]
Role = Literal["owner", "reviewer", "viewer", "agent", "task"]
Permission = Literal["allow", "hold", "deny"]


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> str:
    if (known := _zones().get(name.strip().lower())) is None:
        raise ValueError("must name a time zone, such as Europe/Berlin or UTC")
    return known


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


class Identity(Answer):
    """Whom a token stands for."""

    workspace: str
    name: str
    role: Open[Role]
    task: str | None
    ended_by: str | None = Field(description="Of a task token: the call, such as `complete`, that ended its lease.")
    private_paths: PrivatePaths | None = Field(None, description="Only an agent's token is told.")
