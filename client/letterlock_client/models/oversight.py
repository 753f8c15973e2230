"""The ledger, the attention list, and the hold that follows a restore."""

from typing import Any

from pydantic import Field

from letterlock_client.models.base import Answer, GivenTime, Line, Paging, Request, Time


class Event(Answer):
    id: str
    type: str
    subject: str
    actor: str = Field(
        description="`operator:NAME`, `agent:NAME`, `channel:NAME` or `hub`. An agent gets no name but its own."
    )
    conversation: str | None
    data: dict[str, Any] = Field(description="Ids, reason codes, counts and keyed digests; never free text.")
    at: Time


class TimelineEntry(Event):
    summary: str = Field(description="The event as a sentence.")
    text: str | None = Field(description="The words of the message, note or action that it brought, cut if long.")


class Explanation(Answer):
    subject: str
    conversation: str | None
    sent: bool = Field(description="Whether a final reply, or this very action, went out.")
    explanation: list[str] = Field(description="Where it stands and why, a sentence at a time.")
    manifests: list[str] = Field(description="Of the runs that wrote its actions or, failing that, of its latest run.")
    events: list[TimelineEntry] = Field(description="The latest of what bears on it, oldest first.")


class EventFilter(Paging):
    type: Line | None = None
    subject: Line | None = None
    conversation: Line | None = None
    since: GivenTime | None = None


class SetAsideSender(Answer):
    address: str
    count: int
    message: str = Field(description="The id of their newest, which can be admitted.")
    subject: str = Field(description="Of that message.")


class AttentionItem(Answer):
    id: str
    kind: str
    subject: str = Field(description="The id of the action, task, message, channel or workspace.")
    reason: str | None
    advice: str
    command: str | None = Field(None, description="The next step on the command line, if there is one.")
    since: Time
    senders: list[SetAsideSender] = Field([], description="Of `mail_set_aside`: up to 100, who wrote last first.")
    asks: list[str] = Field([], description="With `answer_unassigned`: the questions that it may answer.")
    groups: list[SetAsideSender] = Field([], description="Likewise, the groups that those people wrote to.")


class AttentionFilter(Paging):
    kind: Line | None = None
    since: GivenTime | None = None


class BulkDismissal(Request):
    kind: Line = Field(description="Any but those that wait for a decision.")
    through: Line | None = Field(None, description="The id of the newest item to dismiss. Later ones stay.")


class Dismissed(Answer):
    dismissed: int = Field(description="How many items.")


class RestoreHold(Answer):
    """Its times are null in a workspace that no restore has touched."""

    active: bool = Field(description="Whether new outreach is held now.")
    restored_at: Time | None = None
    backup_made_at: Time | None = None
    ends_at: Time | None = Field(None, description="When it ends by itself, unless it was lifted.")
    lifted_at: Time | None = None
