"""Schedules, which make a task at a time or again and again."""

from typing import Literal

from pydantic import Field

from letterlock_client.models.base import Answer, Json, Line, Name, Open, Paging, Request, Time
from letterlock_client.models.identity import TimeZone
from letterlock_client.units import DAY

ScheduleState = Literal["active", "paused", "ended"]

_LONGEST = 100 * 366 * DAY


class ScheduleChange(Request):
    """Only the fields given change. Any of `at`, `delay`, `every` and `cron` replaces the earlier timing."""

    title: Line | None = None
    input: Json = None
    agent: Name | None = Field(None, description="Default: the calling agent, or the conversation's.")
    at: Line | None = Field(None, description="Fire once, then. Without an offset, it is in `tz`.")
    delay: float | None = Field(None, gt=0, le=_LONGEST, description="Fire once, this many seconds from now.")
    every: float | None = Field(
        None, ge=1, le=_LONGEST, description="Fire each time that this many seconds have passed."
    )
    cron: Line | None = Field(None, description="Fire at these times in `tz`, such as `0 9 * * mon-fri`.")
    tz: TimeZone | None = Field(None, description="Such as Europe/Berlin. Default: the workspace's.")
    missed: Literal["once", "skip"] | None = Field(
        None, description="What becomes of firings that fell in a downtime. Default: `once`."
    )
    paused: bool | None = None


class NewSchedule(ScheduleChange):
    """It takes one of `at`, `delay`, `every` and `cron`."""

    name: Name | None = Field(None, description="Unique in the workspace. It can stand in place of the id.")
    conversation: Line | None = Field(None, description="Its tasks belong to this conversation, and may reply there.")


class Schedule(Answer):
    id: str
    kind: Open[Literal["schedule", "waiting_task"]] = Field(
        "schedule",
        description="A task token is also shown its senders' waiting tasks, and cancels them in the same way.",
    )
    name: str | None
    state: Open[ScheduleState]
    reason: str | None = Field(description="A code for why it is paused or has ended.")
    title: str
    input: Json
    agent: str
    conversation: str | None
    creator: str = Field(description="`operator:NAME` or `agent:NAME`.")
    made_by: str | None = Field(description="The task whose token made it.")
    at: Time | None
    every: float | None
    cron: str | None
    tz: str
    missed: Open[Literal["once", "skip"]]
    description: str = Field(description="Its timing in words.")
    next_times: list[Time] = Field(description="Up to three, with the offset of `tz`.")
    firings: int
    last_task: str | None = Field(description="The task of its latest firing.")
    created_at: Time


class ScheduleFilter(Paging):
    state: ScheduleState | None = Field(None, description="Default: those that have not ended.")
    agent: Line | None = None
    conversation: Line | None = None
