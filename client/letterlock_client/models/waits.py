"""What a task may wait for, and what woke it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from letterlock_client.models.base import Answer, Json, Label, Line, Open, Request
from letterlock_client.models.calls import HeldCall
from letterlock_client.units import DAY

DEFAULT_TIMEOUT = 7.0 * DAY
MOST_DEPENDENCIES = 100

_Timeout = Annotated[float, Field(ge=0, le=366 * DAY, description="Seconds until it is woken in any case.")]
_Step = Annotated[Label | None, Field(description="Store `woken_by` as the result of this step.")]


def _sender(text: str) -> str:
    local, _, domain = (text := text.strip().lower()).rpartition("@")
    domain = domain.removeprefix("*.") if local == "*" else domain
    if not (local and domain) or "*" in domain or ("*" in local and local != "*") or set(text) & set(" <>,"):
        raise ValueError("must be one bare address, `*@` and a domain, or `*@*.` and a domain")
    return text


class Wait(Request):
    """Whichever comes first wakes the task. With only a `timeout`, it sleeps."""

    timeout: _Timeout = DEFAULT_TIMEOUT
    signal: Label | None = None
    message: bool = Field(False, description="The conversation's next message, which then joins this task.")
    tasks: list[Line] = Field([], max_length=MOST_DEPENDENCIES, description="Until all have ended, well or badly.")
    call: Line | None = Field(None, description="A held call of this task: until it has its outcome, or a push may go.")
    step: _Step = None


class Expectation(Request):
    from_: Annotated[Line, AfterValidator(_sender)] = Field(alias="from", examples=["codes@service.example"])
    timeout: _Timeout = DEFAULT_TIMEOUT
    step: _Step = None


class Signal(Request):
    payload: Json = None


class TaskOutcome(Answer):
    id: str
    title: str
    state: str
    reason: str | None
    result: Any


class Waking(Answer):
    kind: Open[Literal["timeout", "signal", "message", "tasks", "expected", "call", "answer", "not_sent"]]
    signal: str | None = None
    payload: Any = Field(None, description="The signal's.")
    messages: list[str] = Field([], description="Which of the claim's `messages` came, or which answers in its `asks`.")
    tasks: list[TaskOutcome] = Field([], description="Those that it waited for, as they stood when it woke.")
    call: HeldCall | None = Field(None, description="With the kind `call`: what came of it.")
    ask: str | None = Field(None, description="After a question: which of the claim's `asks` it is.")
    answer: str | None = Field(None, description="With the kind `answer`: its text, which is an outsider's.")


class Waiting(Answer):
    """What a task waits for. It times out at the task's `due_at`."""

    signal: str | None = None
    message: bool = False
    tasks: list[str] = []
    expects: str | None = Field(None, description="The sender of the mail that it expects.")
    call: str | None = None
    ask: str | None = Field(None, description="The question whose answer it waits for.")
    contact: str | None = Field(None, description="Who was asked.")
