"""Conversations, their messages and the files in them."""

from typing import Literal

from pydantic import Field

from letterlock_client.models.base import Answer, GivenTime, Line, Name, Open, Paging, Request, Time

Direction = Literal["in", "out"]
MessageStatus = Literal["accepted", "ignored", "quarantined"]


class Person(Answer):
    address: str
    name: str
    verified: bool


class Attachment(Answer):
    id: str
    filename: str
    content_type: str
    size: int


class Message(Answer):
    id: str
    conversation: str
    channel: str
    task: str | None
    action: str | None = Field(description="The action that sent it, if it is ours.")
    direction: Open[Direction]
    status: Open[MessageStatus]
    reason: str | None = Field(description="Why it made no task.")
    detail: str | None = Field(description="What a filter said of it.")
    kind: Open[Literal["human", "bot", "auto_reply", "bounce", "list"]]
    sender: Person
    to: list[str]
    cc: list[str]
    subject: str
    text: str = Field(description="The whole body, link targets included.")
    fresh_text: str = Field(description="The body without quoted history.")
    refers_to: str | None = Field(None, description="In a chat, the earlier message that it answers or quotes.")
    ask: str | None = Field(None, description="The question to a contact in whose exchange it came.")
    choices: list[str] = Field([], description="Of a message of ours: the answers that it offered, numbered from 1.")
    attachments: list[Attachment]
    flags: list[str]
    reactions: dict[str, list[str]] = Field(description="For each emoji, the ids of those who gave it.")
    edited_at: Time | None
    deleted_at: Time | None = Field(description="Once it is deleted, it has no text and no attachments.")
    received_at: Time


class Excerpt(Answer):
    """A message, as it is shown beside a reply."""

    id: str
    sender: Person
    text: str = Field(description="Without quoted history, and cut if long.")
    attachments: list[Attachment]
    edited_at: Time | None
    received_at: Time


class MessageFilter(Paging):
    conversation: Line | None = None
    channel: Line | None = None
    direction: Direction | None = None
    status: MessageStatus | None = None
    sender: Line | None = None
    since: GivenTime | None = None
    q: Line | None = Field(None, description="Words that must all occur in the addresses, subject, text or file names.")


class Admission(Request):
    remember: bool = Field(False, description="Also take this sender's later messages, and those that wait.")
    group: bool = Field(False, description="Also take all that people write to the group which it came through.")


class Conversation(Answer):
    id: str
    channel: str
    mailbox: str = Field(description="The address of ours that it belongs to.")
    agent: str
    subject: str
    participants: list[str]
    paused: bool
    created_at: Time
    updated_at: Time


class ConversationFilter(Paging):
    channel: Line | None = None
    agent: Line | None = None
    paused: bool | None = None
    sender: Line | None = None
    since: GivenTime | None = None
    q: Line | None = Field(None, description="Words that must all occur in one of its messages.")


class ConversationChange(Request):
    paused: bool | None = None
    agent: Name | None = None
