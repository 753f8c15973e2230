"""How well the agents are doing."""

from datetime import date

from pydantic import Field

from letterlock_client.models.base import Answer, GivenTime, Line, Request, Time


class OutcomeFilter(Request):
    since: GivenTime | None = Field(None, description="Default: 30 days before `until`.")
    until: GivenTime | None = Field(None, description="Default: now.")
    agent: Line | None = None
    channel: Line | None = None


class Figures(Answer):
    """Of the tasks and sends that were made in the period. A figure with nothing to count is null."""

    tasks: int = Field(description="Jobs included.")
    asked: int = Field(description="The tasks that are made of messages.")
    answered: int = Field(description="Those of them to which a final reply went out, an agent's or a person's.")
    answered_share: float | None
    first_reply_median: float | None = Field(description="Seconds from a task's opening to its first sent reply.")
    first_reply_p90: float | None
    needed_person: int = Field(description="Escalated, failed, held for approval, or answered by a person.")
    needed_person_share: float | None
    reworked: int = Field(description="Attempted again, failed a check, or had a reply edited or rejected.")
    reworked_share: float | None
    sends: int = Field(description="Not those that are held, were cancelled, or wait for their first attempt.")
    failed_sends: int
    cost: float | None = Field(description="In US dollars, of model calls and of the runs that reported one.")
    input_tokens: int | None = None
    output_tokens: int | None = None


class NamedFigures(Figures):
    name: str


class DayFigures(Figures):
    day: date = Field(description="In UTC.")


class ModelFigures(Answer):
    name: str
    calls: int
    estimated_calls: int = Field(description="Those whose tokens are the hub's estimate.")
    input_tokens: int
    output_tokens: int
    cost: float | None = Field(description="Null if no price is known.")


class Outcomes(Answer):
    since: Time = Field(description="Later than was asked, if the period holds too much to count.")
    until: Time
    total: Figures
    agents: list[NamedFigures]
    channels: list[NamedFigures]
    models: list[ModelFigures] = Field([], description="Of the calls through connections, the costliest first.")
    days: list[DayFigures] = Field(description="Those on which anything happened, oldest first.")
