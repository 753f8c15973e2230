"""Outbox actions: the only way for words to reach a channel."""

from typing import Literal, Self

from pydantic import Field, model_validator

from letterlock_client.models.base import Answer, GivenTime, Line, Name, Paging, Reason, Request, Text, Time
from letterlock_client.models.messages import Attachment
from letterlock_client.units import DAY

ActionState = Literal["held", "queued", "sending", "sent", "failed", "unknown", "cancelled", "retracted"]
PartState = Literal["queued", "sending", "sent", "failed", "unknown"]


class NewAction(Request):
    text: Text = ""
    attachments: list[Line] = Field([], max_length=20, description="Ids of attachments that this token can read.")
    interim: bool = Field(False, description="A holding reply, which does not count as the answer.")
    follow_up: bool = Field(False, description="Send although the task is already answered.")
    reply_all: bool = False
    send_at: GivenTime | None = Field(None, description="Not before this. Until then it can be edited or cancelled.")
    expires_in: float | None = Field(None, gt=0, le=30 * DAY, description="Seconds for which to keep trying.")
    conversation: Line | None = Field(None, description="Write in this conversation. Not for a task token.")
    channel: Line | None = Field(None, description="Open a conversation on this channel. Not for a task token.")
    to: list[Line] = Field([], max_length=50, description="With `channel`.")
    subject: Line | None = Field(None, description="With `channel`.")
    agent: Name | None = Field(None, description="With `channel`, for an operator: who gets the answers.")

    @property
    def names_a_destination(self) -> bool:
        return bool(self.to) or any(
            each is not None for each in (self.conversation, self.channel, self.subject, self.agent)
        )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.text.strip() and not self.attachments:
            raise ValueError("needs `text` or `attachments`")
        return self

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if self.conversation is not None and (self.to or self.channel or self.subject or self.agent):
            raise ValueError("`conversation` fixes the channel, the recipients and the subject; leave those out")
        return self


class ActionEdit(Request):
    """Only the fields given change. Recipients never do."""

    text: Text | None = None
    subject: Line | None = Field(None, description="Only of an action that opens a conversation.")
    attachments: list[Line] | None = Field(None, max_length=20)
    send_at: GivenTime | None = Field(None, description="Null sends it as soon as it may go.")
    digest: Line | None = Field(None, description="Refuse the edit unless the action still has this digest.")


class Approval(Request):
    digest: Line = Field(description="That of the action as it was read.")


class Rejection(Request):
    reason: Reason | None = Field(None, description="The agent can read it, as the action's `detail`.")


class ApprovalRecord(Answer):
    by: str
    at: Time


class ActionPart(Answer):
    number: int
    state: PartState


class Action(Answer):
    id: str
    state: ActionState
    reason: str | None
    detail: str | None
    passage: str | None = Field(description="The words that made the gate hold it.")
    approval: ApprovalRecord | None
    digest: str = Field(description="Covers the text, the files and the recipients.")
    conversation: str
    channel: str
    task: str | None
    manifest: str | None = Field(description="Of the run that wrote it.")
    author: str
    to: list[str]
    cc: list[str]
    refused: list[str] = Field(description="Recipients whom the provider turned down while it took the others.")
    subject: str
    text: str
    attachments: list[Attachment]
    operation: Literal["send", "edit", "retract"]
    amends: str | None = Field(description="The sent action that this one edits or retracts.")
    amendment: str | None = Field(description="The latest action that edits or retracts this one.")
    interim: bool
    follow_up: bool
    parts: list[ActionPart]
    tries: int
    send_at: Time | None
    next_try_at: Time | None
    expires_at: Time | None
    sent_at: Time | None
    created_at: Time


class ActionFilter(Paging):
    state: ActionState | None = None
    conversation: Line | None = None
    channel: Line | None = None
    task: Line | None = None
    since: GivenTime | None = None


class Resolution(Request):
    outcome: Literal["sent", "resend", "drop"]
