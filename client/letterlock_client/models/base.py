"""What all requests and answers share."""

import math
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema, to_json

from letterlock_client.units import size

MAX_TEXT_CHARACTERS = 500_000
MAX_JSON_BYTES = 256 * 1024
MAX_JSON_DEPTH = 64


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _storable(value: Any) -> Any:
    if value is None:
        return value
    if len(to_json(value)) > MAX_JSON_BYTES:
        raise ValueError(f"must be at most {size(MAX_JSON_BYTES)} as JSON")
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                below += item.values()
            elif isinstance(item, list):
                below += item
            elif isinstance(item, float) and not math.isfinite(item):
                raise ValueError("holds a number that is too large")
        if not (level := below):
            return value
    raise ValueError(f"must be nested at most {MAX_JSON_DEPTH} deep")


def _not_a_number(value: Any) -> Any:
    # pydantic would take 2026 for a second in 1970.
    if isinstance(value, int | float) or (isinstance(value, str) and ":" not in value):
        raise ValueError("must be a time with its offset, such as 2026-01-05T09:00:00Z")
    return value


def _in_our_era(time: datetime) -> datetime:
    if not 1900 <= time.year <= 2500:
        raise ValueError("must be in the years 1900 to 2500")
    return time


def _name(text: str) -> str:
    if not text or text[0] in "._-" or text.strip("abcdefghijklmnopqrstuvwxyz0123456789._-"):
        raise ValueError("must be lower-case letters, digits, '.', '_' and '-', and start with a letter or digit")
    return text


def _label(text: str) -> str:
    if "/" in text or not text.isprintable() or not text.strip(". "):
        raise ValueError("must be printable, have no '/', and be more than dots and spaces")
    return text


# The name of a step, an undo, a signal or a check. It must fit in a path.
Label = Annotated[str, Field(max_length=200, examples=["review"]), AfterValidator(_label)]
# Of an agent, an operator, a channel or a workspace. It must fit before the @ of an address on `*@domain`.
Name = Annotated[str, Field(max_length=64, examples=["support"]), AfterValidator(_name)]
Line = Annotated[str, Field(max_length=900), AfterValidator(_without_nul)]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS), AfterValidator(_without_nul)]
Reason = Annotated[str, Field(max_length=20_000), AfterValidator(_without_nul), AfterValidator(_not_blank)]
Words = Annotated[Text, AfterValidator(_not_blank)]
Json = Annotated[Any, AfterValidator(_storable)]
Time = AwareDatetime
GivenTime = Annotated[AwareDatetime, BeforeValidator(_not_a_number), AfterValidator(_in_our_era)]
# Without an offset, it is read in a zone that the hub knows.
LocalTime = Annotated[datetime, BeforeValidator(_not_a_number), AfterValidator(_in_our_era)]


class _AnyText:
    @staticmethod
    def __get_pydantic_core_schema__(known: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.str_schema(metadata={"pydantic_js_updates": {"enum": list(get_args(known))}})


Known = TypeVar("Known")
# For a `Literal` in an answer. The schema lists this version's values, and a newer hub's are accepted too.
Open = Annotated[Known, _AnyText]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False, defer_build=True)


class Nothing(Request):
    """The body of a call that takes no fields. It may be left out."""


class Answer(BaseModel):
    """Unknown fields are ignored and unknown values accepted, so that a client keeps working with a newer hub."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True, defer_build=True)


Item = TypeVar("Item")


class Page(Answer, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `after` to read on. Null on the last page.")


class Paging(Request):
    after: Line | None = Field(None, description="The id of the last item already seen.")
    limit: int = Field(100, ge=1, le=1000)
    order: Literal["asc", "desc"] = Field("asc", description="`asc` is oldest first.")
