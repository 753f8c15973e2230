"""How the hub refuses a call."""

from pydantic import Field

from letterlock_client.models.base import Answer
from letterlock_client.models.messages import Message


class FieldProblem(Answer):
    field: str
    problem: str


class Problem(Answer):
    """An error, per RFC 9457."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable; programs branch on it.")
    detail: str = Field(description="What to do about it.")
    errors: list[FieldProblem] = []
    rule: str | None = Field(None, description="With `leak_detected`: which rule of the gate.")
    place: str | None = Field(None, description="With `leak_detected`: where, unless it was a secret of the vault.")
    messages: list[Message] = Field([], description="With `newer_message`: what was written since, oldest first.")
    id: str | None = Field(None, description="With a refused call through a connection: the id of its record.")
