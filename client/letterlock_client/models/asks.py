"""An agent's contacts, and the questions that its tasks ask them."""

from typing import Annotated, Literal

from pydantic import Field

from letterlock_client.models.base import Answer, Label, Line, Name, Open, Request, Time, Words
from letterlock_client.models.messages import Message
from letterlock_client.models.waits import DEFAULT_TIMEOUT
from letterlock_client.units import DAY

MOST_CONTACTS = 50


class Contact(Request):
    channel: Name
    to: Line = Field(description="A mail address, or a chat's user or room id.", examples=["wh@shop.example"])
    description: Line = Field("", description="What to ask them about. The model reads it.")


Contacts = Annotated[dict[Name, Contact], Field(max_length=MOST_CONTACTS)]


class StoredContact(Answer):
    channel: str
    to: str
    description: str = ""


class UsableContact(Answer):
    """A model asks by name, so it is not told the address."""

    name: str
    description: str = ""
    awaited: bool = Field(False, description="Another task of this conversation waits for their answer.")


class Question(Request):
    contact: Name = Field(description="One of the claim's `contacts`.")
    text: Words = Field(description="In Markdown.")
    attachments: list[Line] = Field([], max_length=100, description="Ids of files that the token may read.")
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0, le=366 * DAY, description="Seconds until it is woken in any case.")
    step: Label | None = Field(None, description="Store `woken_by` as the result of this step.")


class Ask(Answer):
    """One question, and its answers."""

    id: str = Field(description="That of the question's action.")
    task: str
    contact: str
    text: str
    state: Open[Literal["waiting", "answered", "unanswered", "not_sent"]]
    reason: str | None = Field(description="With `not_sent`: the action's, such as `rejected` or `bounced`.")
    detail: str | None = Field(description="With `not_sent`: what the reviewer or the provider said.")
    answers: list[Message] = Field(description="Oldest first, and without quoted history.")
    created_at: Time


class AnswerAssignment(Request):
    ask: Line = Field(description="The id of the question that the message answers.")
