"""What went into one run of an agent, and what came out."""

from typing import Annotated, Literal

from pydantic import Field

from letterlock_client.models.base import Answer, Line, Open, Request, Text, Time

Authority = Literal["operator", "hub", "requester", "agent", "outside"]
RunOutcome = Literal["succeeded", "failed", "timed_out", "flooded", "stopped"]
_Count = Annotated[int, Field(ge=0, le=10**12)]


class NewPiece(Request):
    source: Line = Field(description="The id of a message, note, action or task, or a word such as `instructions`.")
    authority: Authority = Field(
        description="Whose words they are. Only the operator's and the hub's are instructions."
    )
    sha256: str = Field(pattern="^[0-9a-f]{64}$", description="Of its text in UTF-8, without its fence.")
    characters: _Count


class NewManifest(Request):
    lease: Line = Field(description="From the claim. It must be alive.")
    command: list[Text] = Field([], max_length=1000)
    pieces: list[NewPiece] = Field([], max_length=1000, description="Of the prompt, in order.")


class Usage(Request):
    model: Line | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    cost: float | None = Field(None, ge=0, le=10**9, description="In US dollars.")


class RunEnd(Usage):
    outcome: RunOutcome
    exit_status: int | None = Field(None, ge=-255, le=255, description="Negative if a signal ended it.")
    stdout: Text = ""
    stderr: Text = ""


class Piece(Answer):
    source: str
    authority: Open[Authority]
    sha256: str
    characters: int


class Manifest(Answer):
    """Private, like a note. Tokens, vault secrets and well-known keys are blanked in its command and output."""

    id: str
    task: str
    agent: str
    attempt: int
    command: list[str]
    pieces: list[Piece]
    outcome: Open[RunOutcome] | None = Field(description="Null while it runs, or if its runner died.")
    exit_status: int | None
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None = Field(description="Like the tokens: of its calls through connections, or else as reported.")
    estimated: bool = Field(False, description="The tokens of some of those calls are the hub's estimate.")
    stdout: str
    stderr: str
    begun_at: Time
    finished_at: Time | None
