"""Age limits, erasure and export."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from letterlock_client.models.base import Answer, Line, Open, Request, Time
from letterlock_client.units import DAY

ErasureCause = Literal["correspondent", "conversation", "job", "older_than", "retention"]
ErasureState = Literal["counted", "erasing", "waiting", "done"]
ExportFormat = Literal["mbox", "jsonl"]

# At least a day, since the limits on replies and on outreach count the last day's actions.
Age = Annotated[float, Field(ge=DAY, le=36_500 * DAY, strict=True)]
Addresses = Annotated[
    list[Line], Field(min_length=1, max_length=20), BeforeValidator(lambda it: [it] if isinstance(it, str) else it)
]
_ADDRESSES = "One person's mail addresses and chat user ids."


class RetentionChange(Request):
    max_age: Age | None = Field(description="Seconds. Null keeps everything.")


class Retention(Answer):
    max_age: float | None
    next_sweep_at: Time | None


class NewErasure(Request):
    """It names one of `correspondent`, `conversation`, `job` and `older_than`, or only a `deleted_workspace`."""

    correspondent: Addresses | None = Field(None, description=_ADDRESSES)
    conversation: Line | None = None
    job: Line | None = None
    older_than: Age | None = Field(None, description="Seconds. Once, what an age limit would remove.")
    deleted_workspace: Line | None = Field(
        None, description="Its name or id. All of it goes or, with `correspondent`, what is theirs in it."
    )
    keep_shared: bool = Field(False, description="Leave the correspondent's conversations that are others' too.")
    whole_shared: bool = Field(False, description="Erase those whole, instead of only the correspondent's part.")
    compact: bool = Field(True, description="On SQLite, blank the files' unused space afterwards.")
    dry_run: bool = Field(False, description="Only count.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if [self.correspondent or self.deleted_workspace, self.conversation, self.job, self.older_than].count(
            None
        ) != 3:
            raise ValueError(
                "name exactly one of `correspondent`, `conversation`, `job` and `older_than`; "
                "`deleted_workspace` goes alone or with `correspondent`"
            )
        if (self.keep_shared or self.whole_shared) and self.correspondent is None:
            raise ValueError("`keep_shared` and `whole_shared` go with `correspondent` only")
        if self.keep_shared and self.whole_shared:
            raise ValueError("choose `keep_shared` or `whole_shared`, not both")
        return self


class ErasureCounts(Answer):
    conversations: int = 0
    messages: int = 0
    files: int = 0
    tasks: int = Field(0, description="Jobs included.")
    notes: int = 0
    actions: int = 0
    open_tasks: int = Field(0, description="Of the tasks, those that are cancelled for it.")
    unsent_actions: int = Field(0, description="Of the actions, those held, queued or unknown. They are cancelled.")
    sends_in_flight: int = Field(0, description="In a dry run: of the actions, those that it would wait for.")


class Copy(Answer):
    """A copy of all the data that the hub itself has left."""

    kind: Open[Literal["backup", "moved", "trial", "unfinished"]]
    place: str = Field(description="A machine and a path, or a schema of the database.")
    expires_at: Time
    detail: str


class Copies(Answer):
    items: list[Copy]


class CopyRemoval(Request):
    forget_absent: bool = Field(False, description="Wait no longer for copies in homes where no node runs any more.")


class Erasure(Answer):
    """It never names the correspondent."""

    id: str | None = Field(description="Null for a dry run.")
    cause: Open[Literal[ErasureCause, "workspace"]]
    state: Open[ErasureState] = Field(description="`counted` is a dry run.")
    reason: str | None = Field(description="What it is waiting for.")
    detail: str | None
    actor: str
    counts: ErasureCounts = Field(description="What it has removed so far or, in a dry run, would remove.")
    shared: list[str] = Field(description="The correspondent's conversations that are others' too; the first 100.")
    shared_count: int
    keep_shared: bool
    whole_shared: bool = False
    deleted_workspace: str | None = Field(None, description="Its id, if the erasure is in one.")
    copies: list[Copy] = Field([], description="Those that it is waiting for.")
    channels: list[str] = Field(description="Those whose `allow` or `routes`, as an owner wrote them, name the person.")
    notice: str = Field(description="What it does not reach, such as backups.")
    created_at: Time
    finished_at: Time | None


class NewExport(Request):
    """With neither `conversation` nor `correspondent`, it is of the whole workspace."""

    format: ExportFormat
    conversation: Line | None = None
    correspondent: Addresses | None = Field(None, description=_ADDRESSES)
    full: bool = Field(False, description="The correspondent's conversations whole, with others' messages and notes.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if self.full and self.correspondent is None:
            raise ValueError("`full` goes with `correspondent` only")
        if self.conversation is not None and self.correspondent is not None:
            raise ValueError("name a `conversation` or a `correspondent`, not both")
        return self
