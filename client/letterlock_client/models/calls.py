"""An agent's calls through a connection."""

from typing import Literal

from pydantic import Field

from letterlock_client.models.base import Answer, Line, Open, Paging, Reason, Request, Time

CallState = Literal["denied", "held", "queued", "sending", "sent", "failed", "unknown", "cancelled"]
WhoseCredential = Literal["own", "shared", "none"]


class RefUpdate(Answer):
    ref: str
    old: str = Field(description="The commit that it has now. All zeros if the push creates it.")
    new: str = Field(description="All zeros if the push deletes it.")


class HeldCall(Answer):
    """A call that needed approval, as it stands now."""

    id: str
    connection: str
    method: str
    url: str
    state: Open[CallState] = Field(description="A push that is `queued` is approved, and waits to be repeated.")
    reason: str | None
    detail: str | None = Field(description="Such as a reviewer's reason for rejecting it.")
    status: int | None = Field(description="The service's HTTP status. Repeating the request returns its answer.")
    refs: list[RefUpdate] = Field(description="Of a git push.")


class Call(Answer):
    id: str
    task: str
    agent: str
    connection: str
    state: Open[CallState] = Field(description="`sent` means that the service answered, with any `status`.")
    reason: str | None
    detail: str | None
    method: str
    url: str
    responsible: str | None = Field(description="The operator on whose behalf it is made.")
    credential: Open[WhoseCredential] = Field(description="`own` is the responsible person's.")
    digest: str | None = Field(description="Of a call that was held. An approval names it.")
    headers: dict[str, str] = Field(description="Kept only for a call that was held, as are the bodies.")
    body: str | None = Field(description="In `body_encoding`. A page of calls leaves it out.")
    body_encoding: Open[Literal["text", "base64"]]
    refs: list[RefUpdate] = Field(description="Of a git push, in place of its body.")
    push_options: list[str] = []
    commits: list[str] = Field([], description="Of a git push: the ids and subjects of its first few commits.")
    approved_by: str | None
    tries: int = Field(0, description="The attempts to make it since it was held.")
    status: int | None = Field(description="The service's HTTP status.")
    answer: str | None = Field(description="In `answer_encoding`. A page of calls leaves it out.")
    answer_encoding: Open[Literal["text", "base64"]]
    is_answer_cut: bool = Field(False, description="The answer was longer than what is kept.")
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    estimated: bool = Field(False, description="The service has not said how many tokens it took.")
    created_at: Time
    finished_at: Time | None


class CallFilter(Paging):
    state: CallState | None = None
    task: Line | None = None
    connection: Line | None = None


class CallRejection(Request):
    reason: Reason | None = Field(None, description="The agent can read it, as the call's `detail`.")
    digest: Line | None = Field(None, description="Refuse the rejection unless the call has this digest.")
