"""People, and what agents remember of them."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from letterlock_client.models.base import Answer, Json, Label, Line, Paging, Request, Time

LONGEST_FACT = 1000
LONGEST_FACT_KEY = 100
MOST_FACTS = 50
"""That one agent keeps of one person."""
MOST_ADDRESSES = 20
MOST_EARLIER_CONVERSATIONS = 10


def fact_as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _small(value: Any) -> Any:
    if value is None or not (text := fact_as_text(value)).strip():
        raise ValueError("must not be null or blank; to remove a fact, forget it")
    if len(text) > LONGEST_FACT:
        raise ValueError(f"must be at most {LONGEST_FACT:,} characters; keep only what matters later")
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return value


def _short(key: str) -> str:
    if len(key) > LONGEST_FACT_KEY:
        raise ValueError(f"must be at most {LONGEST_FACT_KEY} characters")
    return key


FactKey = Annotated[Label, AfterValidator(_short)]
_ADDRESS = "A mail address, or `CHANNEL:ID` for a chat account."


class FactValue(Request):
    value: Annotated[Json, AfterValidator(_small)] = Field(
        description=f"Text or other JSON, of at most {LONGEST_FACT:,} characters.", examples=["German"]
    )


class FactChange(FactValue):
    was: Json = Field(None, description="The value that was read. If the fact has another by now, nothing is changed.")


class Remembered(Answer):
    key: str
    value: Any


class EarlierConversation(Answer):
    id: str
    channel: str
    subject: str
    written_at: Time = Field(description="When the person last wrote there in private.")


class Memory(Answer):
    memory: dict[str, Any] = Field(description="Each fact's value, by its key.")
    earlier_conversations: list[EarlierConversation]


class Address(Answer):
    kind: str | None = Field(description="The kind of channel, such as `email`. Null if its one channel is deleted.")
    channel: str | None = Field(description="Set if the address means something on this channel only.")
    address: str


class LinkedAddress(Address):
    id: str


class LinkedPerson(Answer):
    id: str
    addresses: list[LinkedAddress]
    created_at: Time


class NewPerson(Request):
    addresses: list[Line] = Field(
        min_length=2,
        max_length=MOST_ADDRESSES,
        description=f"{_ADDRESS} If one is a person's already, the others join that person.",
        examples=[["ada@example.org", "ada@work.example"]],
    )


class PersonFilter(Paging):
    address: Line | None = Field(None, description=_ADDRESS)


class Fact(Answer):
    id: str
    agent: str
    about: Address = Field(description="The address from which it was learnt.")
    key: str
    value: Any
    conversation: str
    task: str = Field(description="The task that last remembered it. Erasing that task erases the fact.")
    author: str = Field(description="Who last wrote it.")
    updated_at: Time


class FactFilter(Paging):
    address: Line | None = Field(None, description=f"{_ADDRESS} It stands for all that are linked to it.")
    agent: Line | None = None
