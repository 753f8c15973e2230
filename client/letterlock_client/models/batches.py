"""Many jobs, claims or completions in one call."""

from typing import Any, Generic

from pydantic import Field

from letterlock_client.models.base import Answer, Item, Request
from letterlock_client.models.problems import Problem
from letterlock_client.models.tasks import ClaimRequest, NewTask, Task

LARGEST_BATCH = 1000


class Batch(Answer, Generic[Item]):
    items: list[Item]


class NewTasks(Request):
    tasks: list[NewTask] = Field(min_length=1, max_length=LARGEST_BATCH)


class Creation(Request):
    """One call of `POST /tasks`. Its job is checked by itself, so that a bad one fails alone."""

    task: Any = Field(description="The body of that call.")
    key: str | None = Field(None, description="Its `Idempotency-Key`.")
    traceparent: str | None = Field(None, description="Its `traceparent`. Default: the request's.")


class Creations(Request):
    items: list[Creation] = Field(min_length=1, max_length=LARGEST_BATCH)


class BatchClaimRequest(ClaimRequest):
    limit: int = Field(10, ge=1, le=LARGEST_BATCH, description="The most tasks to lease. It does not wait for more.")


class BatchCompletion(Request):
    """The limits of a single completion apply to each item by itself, so that a bad one fails alone."""

    token: str = Field(repr=False, description="The task token of its claim.")
    result: Any = None
    no_reply: str | None = Field(None, description="Why the messages need no answer.")


class Completions(Request):
    items: list[BatchCompletion] = Field(min_length=1, max_length=LARGEST_BATCH)
    brief: bool = Field(False, description="Leave the tasks out of the answer.")


class ItemOutcome(Answer):
    task: Task | None = Field(description="Null if the item was refused, or if the call was `brief`.")
    error: Problem | None = Field(description="Why it was refused. Null if it was accepted.")
