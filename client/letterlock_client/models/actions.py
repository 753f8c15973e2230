"""Outbox actions: the only way for words to reach a channel."""

import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from letterlock_client.models.base import Answer, GivenTime, Line, Name, Open, Paging, Reason, Request, Text, Time
from letterlock_client.models.messages import Attachment, Excerpt
from letterlock_client.units import DAY

ActionState = Literal["held", "queued", "sending", "sent", "failed", "unknown", "cancelled", "retracted"]
PartState = Literal["queued", "sending", "sent", "failed", "unknown"]
Format = Literal["text", "markdown"]

MOST_RECIPIENTS = 50
MOST_CHOICES = 10
LONGEST_CHOICE = 75
"""In UTF-16 units, which is what every provider's button can show."""


def _choice(label: str) -> str:
    if not (label := label.strip()):
        raise ValueError("must not be blank")
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in label):
        raise ValueError("must be one line, without tabs or control characters")
    if len(label.encode("utf-16-le")) > 2 * LONGEST_CHOICE:
        raise ValueError(f"must be at most {LONGEST_CHOICE} characters, of which an emoji counts as two")
    return label


def _distinct(labels: list[str]) -> list[str]:
    if len({" ".join(label.casefold().split()) for label in labels}) < len(labels):
        raise ValueError("must all differ, in more than case and spaces")
    return labels


Choices = Annotated[
    list[Annotated[Line, AfterValidator(_choice)]], Field(max_length=MOST_CHOICES), AfterValidator(_distinct)
]

HoldWords = Annotated[Reason, Field(max_length=1000)]


class NewAction(Request):
    text: Text = ""
    format: Format | None = Field(
        None, description="`text` arrives as it stands. Default: `text` from an operator, `markdown` from an agent."
    )
    choices: Choices = Field([], description="Answers to pick from: buttons, or a numbered list where there are none.")
    attachments: list[Line] = Field([], max_length=20, description="Ids of attachments that this token can read.")
    interim: bool = Field(False, description="A holding reply, which does not count as the answer.")
    follow_up: bool = Field(False, description="Send although the task is already answered.")
    anyway: bool = Field(False, description="Send although a sender has written again. That message keeps its task.")
    progress: bool = Field(False, description="An interim reply that, in a chat, rewords the task's earlier one.")
    unsent_text: bool = Field(False, description="A model wrote this and did not send it, so hold it for a person.")
    hold: HoldWords | None = Field(None, description="Hold it for a person, who is told this. Its readers never are.")
    reply_all: bool = Field(
        False, description="Copy the mail's other recipients. Left out, `policy.reply_all` decides."
    )
    send_at: GivenTime | None = Field(None, description="Not before this. Until then it can be edited or cancelled.")
    expires_in: float | None = Field(None, gt=0, le=30 * DAY, description="Seconds for which to keep trying.")
    conversation: Line | None = Field(None, description="Write in this conversation. Not for a task token.")
    channel: Line | None = Field(None, description="Open a conversation on this channel. Not for a task token.")
    to: list[Line] = Field([], max_length=MOST_RECIPIENTS, description="With `channel`.")
    cc: list[Line] = Field([], max_length=MOST_RECIPIENTS, description="With `channel`, on mail.")
    bcc: list[Line] = Field(
        [], max_length=MOST_RECIPIENTS, description="With `channel`, on mail. No header names them."
    )
    subject: Line | None = Field(None, description="With `channel`.")
    agent: Name | None = Field(None, description="With `channel`, for an operator: who gets the answers.")

    @property
    def names_a_destination(self) -> bool:
        return bool(self.to or self.cc or self.bcc) or any(
            each is not None for each in (self.conversation, self.channel, self.subject, self.agent)
        )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.text.strip() and not self.attachments:
            raise ValueError("The message is empty. Write some text, or attach a file.")
        return self

    @model_validator(mode="after")
    def _asks_before_it_offers(self) -> Self:
        if self.choices and (self.progress or not self.text.strip()):
            raise ValueError("`choices` go under the `text` of a reply, so they need one, and cannot be `progress`")
        return self

    @model_validator(mode="after")
    def _progress_is_plain(self) -> Self:
        if self.progress and (self.attachments or self.send_at or self.follow_up or self.unsent_text or self.hold):
            raise ValueError(
                "`progress` is text that goes now: leave out attachments, send_at, follow_up, unsent_text, hold"
            )
        return self

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if self.conversation is not None and (
            self.to or self.cc or self.bcc or self.channel or self.subject or self.agent
        ):
            raise ValueError("`conversation` fixes the channel, the recipients and the subject; leave those out")
        return self

    @model_validator(mode="after")
    def _has_few_recipients(self) -> Self:
        if len(self.to) + len(self.cc) + len(self.bcc) > MOST_RECIPIENTS:
            raise ValueError(f"`to`, `cc` and `bcc` may name {MOST_RECIPIENTS} recipients together")
        return self


class ActionEdit(Request):
    """Only the fields given change. The recipients and the format never do."""

    text: Text | None = None
    choices: Choices | None = Field(None, description="They replace its choices. An empty list removes them.")
    subject: Line | None = Field(None, description="Only of an action that opens a conversation.")
    attachments: list[Line] | None = Field(None, max_length=20)
    send_at: GivenTime | None = Field(None, description="Null sends it as soon as it may go.")
    digest: Line | None = Field(None, description="Refuse the edit unless the action still has this digest.")


class Approval(Request):
    digest: Line = Field(description="That of the action as it was read.")


class Rejection(Request):
    reason: Reason | None = Field(None, description="The agent can read it, as the action's `detail`.")
    retry: bool = Field(False, description="Give the task back to its agent, to write the reply again.")
    digest: Line | None = Field(None, description="Refuse the rejection unless the action still has this digest.")


class ApprovalRecord(Answer):
    by: str
    at: Time


class ActionPart(Answer):
    number: int
    state: Open[PartState]


class Action(Answer):
    id: str
    state: Open[ActionState]
    reason: str | None
    detail: str | None
    passage: str | None = Field(description="The words that made the gate hold it.")
    hold: str | None = Field(None, description="Why its agent asked for a person's approval, if it did.")
    approval: ApprovalRecord | None
    digest: str = Field(description="Covers all that it says, its recipients and any `newer` messages.")
    conversation: str
    channel: str
    task: str | None
    manifest: str | None = Field(description="Of the run that wrote it.")
    author: str
    to: list[str]
    cc: list[str]
    bcc: list[str] = []
    display_name: str = Field("", description="In the From of a mail.")
    signature: str = Field("", description="What the hub adds below the text of a mail.")
    refused: list[str] = Field(description="Recipients whom the provider turned down while it took the others.")
    subject: str
    text: str
    format: Open[Format] = "markdown"
    choices: list[str] = []
    attachments: list[Attachment]
    operation: Open[Literal["send", "edit", "retract"]]
    asked_by: str | None = Field(None, description="Of a question to a contact: the task that asks it.")
    amends: str | None = Field(description="The sent action that this one edits or retracts.")
    amendment: str | None = Field(description="The latest action that edits or retracts this one.")
    interim: bool
    follow_up: bool
    progress: bool = False
    notice: str | None = Field(
        None, description="Of the hub's own fixed text: `stop`, `new`, `escalation` or `failure`."
    )
    sent_back: bool = Field(False, description="It was rejected with `retry`.")
    rewrite: str | None = Field(None, description="The reply that was written in its place, after it was sent back.")
    stale: bool = Field(False, description="A message came, or was edited, while it was held or scheduled.")
    answers: list[Excerpt] = Field([], description="While it is stale and unsent: what it was written in answer to.")
    newer: list[Excerpt] = Field([], description="While it is stale and unsent: the latest of what came since.")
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
