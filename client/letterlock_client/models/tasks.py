"""Tasks, claims and notes."""

from typing import Annotated, Any, Literal

from pydantic import Field

from letterlock_client.models.actions import Action
from letterlock_client.models.asks import Ask, UsableContact
from letterlock_client.models.base import (
    Answer,
    GivenTime,
    Json,
    Label,
    Line,
    LocalTime,
    Name,
    Open,
    Paging,
    Reason,
    Request,
    Text,
    Time,
    Words,
)
from letterlock_client.models.calls import HeldCall
from letterlock_client.models.connections import UsableConnection
from letterlock_client.models.files import FilePreview
from letterlock_client.models.identity import Priority, RetrySchedule
from letterlock_client.models.messages import Message
from letterlock_client.models.people import EarlierConversation
from letterlock_client.models.schedules import Schedule
from letterlock_client.models.steps import Check, Step
from letterlock_client.models.waits import MOST_DEPENDENCIES, TaskOutcome, Waiting, Waking
from letterlock_client.units import DAY

TaskState = Literal["blocked", "ready", "running", "waiting", "done", "failed", "cancelled"]
Audience = Literal["agent", "team"]
_Secret = Annotated[str, Field(max_length=100_000)]

DEFAULT_TIME_LIMIT = 3600.0
MOST_REQUIRED = 20
LONGEST_CHAIN = 100
LONGEST_DELAY = 3650 * DAY
LONGEST_NAME = 200
# A lock, or a title that a claim asks for. It must fit in an index.
_JobName = Annotated[Line, Field(min_length=1, max_length=LONGEST_NAME)]


def _list_of(most: int, description: str) -> Any:
    """Empty by default, without the deep copy that `[]` would cost each job."""
    return Field(default_factory=list, json_schema_extra={"default": []}, max_length=most, description=description)


class NewTask(Request):
    agent: Name | None = Field(None, description="Default: the calling agent.")
    title: Line = ""
    input: Json = None
    time_limit: float = Field(DEFAULT_TIME_LIMIT, ge=1, le=7 * DAY, description="Seconds for each attempt.")
    depends_on: list[Line] = _list_of(MOST_DEPENDENCIES, "Tasks that must be done first.")
    requires: list[Label] = _list_of(MOST_REQUIRED, "Checks that must pass before it is done.")
    parent: Line | None = Field(None, description="The task that it follows on from. A task token's is its own.")
    run_at: LocalTime | None = Field(None, description="Not before then. Without an offset, in the workspace's zone.")
    delay: float | None = Field(None, ge=0, le=LONGEST_DELAY, description="Not before this many seconds from now.")
    priority: Priority = Field(0, description="Higher goes first.")
    expires_in: float | None = Field(
        None, gt=0, le=LONGEST_DELAY, description="It fails unless it starts within these seconds of being due."
    )
    retry: RetrySchedule | None = Field(None, description="Seconds to wait after each failure. Default: its agent's.")
    lock: _JobName | None = Field(None, description="Jobs with the same lock run one at a time, oldest first.")


class NewChain(Request):
    tasks: list[NewTask] = Field(min_length=1, max_length=LONGEST_CHAIN, description="Each depends on the one before.")


class TaskUsage(Answer):
    """Over all of a task's calls through connections, and what its other runs reported."""

    calls: int = 0
    model: str | None = Field(None, description="The latest.")
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = Field(None, description="In US dollars. Null if no price is known.")
    estimated: bool = Field(False, description="The tokens of some calls are the hub's estimate.")


class Task(Answer):
    id: str
    state: Open[TaskState]
    reason: str | None = Field(description="A code for why it is in this state.")
    detail: str | None = Field(description="The agent's own words for that. Private, like a note.")
    agent: str
    conversation: str | None = Field(description="Null for a job.")
    parent: str | None = Field(description="The task that this one follows on from.")
    schedule: str | None = Field(None, description="The schedule whose firing it is.")
    responsible: str | None = Field(None, description="The operator on whose behalf it is worked.")
    depends_on: list[str]
    requires: list[str]
    waits_for: Waiting | None
    undoes: str | None = Field(description="Set on an undo task: the task whose steps it takes back.")
    undo: str | None = Field(description="The undo task that was opened when this one failed or was cancelled.")
    title: str
    display_title: str | None = Field(
        None, description="Set when an operator lists or gets tasks: the title, or else the task's first words."
    )
    input: Any
    result: Any
    attempt: int
    round: int = Field(1, description="Rises with each `retry`.")
    time_limit: float
    due_at: Time = Field(description="It is not offered before this.")
    run_at: Time | None = Field(None, description="The time that `run_at` or `delay` asked for.")
    priority: int = Field(0, description="Higher goes first. A conversation's task has its agent's.")
    expires_at: Time | None = Field(None, description="It fails as `expired` unless it has started by then.")
    retry: list[float] | None = Field(None, description="A job's own schedule of retries.")
    lock: str | None = None
    lock_scope: str | None = Field(None, description="Of a task token's lock: the conversation or task it is kept to.")
    usage: TaskUsage | None = Field(None, description="Set when tasks are listed or got, once it has used anything.")
    lease_expires_at: Time | None
    created_at: Time
    updated_at: Time


class Heartbeat(Task):
    newer: list[Message] = Field([], description="What its senders have written, or edited, since it was claimed.")


class Watch(Request):
    wait: float = Field(0, ge=0, le=300, description="Seconds to wait for a change, or for the end of the lease.")
    known: list[Line] = Field([], max_length=200, description="The ids in the last answer, which are no change.")


class TaskFilter(Paging):
    state: TaskState | None = None
    agent: Line | None = None
    conversation: Line | None = None
    channel: Line | None = None
    parent: Line | None = None
    since: GivenTime | None = None
    updated_since: GivenTime | None = Field(None, description="Its state last changed at this time or later.")


class NewNote(Request):
    text: Words
    audience: Audience = Field(
        "agent", description="`agent`: this and the conversation's later tasks are shown it. `team`: only operators."
    )


class Note(Answer):
    id: str
    task: str
    author: str
    text: str
    audience: Open[Audience] = "agent"
    created_at: Time


class ClaimRequest(Request):
    wait: float = Field(0, ge=0, le=300, description="Seconds to wait for a task.")
    poll: Label | None = Field(None, description="A name by which `DELETE /tasks/polls/{name}` can end the wait.")
    lease: float = Field(60, gt=0, le=3600, description="Seconds that the lease lasts without a heartbeat.")
    titles: list[_JobName] | None = Field(
        None, min_length=1, max_length=100, description="Only jobs with one of these titles, and their undo tasks."
    )
    requires: list[Label] = Field([], max_length=MOST_REQUIRED, description="Checks to add to the task's own.")
    secrets: list[_Secret] = Field([], max_length=100, repr=False, description="A reply that holds one is refused.")
    instructions: Text = Field(
        "", repr=False, description="A reply that repeats them is held, unless it is from a `<quotable>` part."
    )


class RefusedReply(Answer):
    """A reply that got `newer_message`. It was never sent, but what it reports may have been done."""

    text: str
    at: Time


class SentBack(Answer):
    """A reply that a reviewer rejected with `retry`. It was never sent."""

    action: str
    text: str
    choices: list[str] = []
    guidance: str | None = Field(description="The reviewer's reason, which the sender has not seen.")
    at: Time


class Claim(Answer):
    task: Task
    token: str = Field(repr=False, description="The task token. It is the lease, and dies with it.")
    lease: str = Field(description="The lease's id, which is no secret. A manifest names it.")
    messages: list[Message] = Field(description="What is to be answered, oldest first.")
    history: list[Message] = Field(description="The latest of the conversation's other messages, ours included.")
    expected: list[Message] = Field([], description="Mail that a conversation's task expected. A job's is `messages`.")
    files: list[FilePreview] = Field([], description="What its messages' files say, if that is short.")
    newer: list[Message] = Field([], description="What its senders have written or edited that it has not taken in.")
    refused: list[RefusedReply] = Field([], description="Its replies that got `newer_message`, oldest first.")
    sent_back: list[SentBack] = Field([], description="While it owes a rewrite: the drafts sent back, oldest first.")
    unsent: list[Action] = Field([], description="Other tasks' held and queued replies here. Its token may cancel one.")
    schedules: list[Schedule] = Field(
        [], description="Its senders' schedules and waiting tasks here, which it may cancel."
    )
    can_remember: bool = Field(False, description="One proven sender wrote it in private, so it has their memory.")
    memory: dict[str, Any] = Field({}, description="What this agent remembers of that person, by key.")
    earlier_conversations: list[EarlierConversation] = Field(
        [], description="That person's latest other conversations with this agent, which its token may read."
    )
    connections: list[UsableConnection] = Field([], description="The outside services that its agent may call.")
    contacts: list[UsableContact] = Field([], description="Whom it may ask.")
    asks: list[Ask] = Field([], description="Its questions to contacts, with their answers, oldest first.")
    now: Time | None = Field(None, description="The hub's time, with the offset of `timezone`.")
    timezone: str = Field("UTC", description="The workspace's, such as Europe/Berlin.")
    medium: str | None = Field(None, description="The kind of its channel, such as `email`. Null for a job.")
    address: str | None = Field(None, description="The agent's own there: its mailbox, or the bot's name.")
    session: str | None = Field(None, description="Tasks with the same one may share a model's memory of its turns.")
    signature: str | None = Field(None, description="What the hub adds below its replies, if anything.")
    actions: list[Action] = Field(description="What earlier attempts at this task already put in the outbox.")
    answer: str | None = Field(None, description="Which of them answers its newest message, if one does.")
    notes: list[Note] = Field(description="The latest notes on this task.")
    steps: dict[str, Any] = Field({}, description="The results of its finished steps, by name.")
    calls: list[HeldCall] = Field([], description="Its calls through connections that needed approval, oldest first.")
    woken_by: Waking | None = Field(None, description="What ended its latest wait.")
    dependencies: list[TaskOutcome] = Field([], description="The tasks of `depends_on`, with their results.")
    requires: list[str] = Field([], description="The checks that must pass in this claim.")
    is_last_attempt: bool = Field(False, description="If this attempt fails, the task is not tried again.")
    completion_kept: bool = Field(False, description="Its holder has completed it, and got `contract_unmet`.")
    checks: list[Check] = Field([], description="The latest of each check, from earlier claims.")
    to_undo: list[Step] = Field([], description="For an undo task: every step that was begun, the last one first.")
    traceparent: str | None = Field(None, description="The W3C parent of the agent's own spans, if it is traced.")


class Completion(Request):
    result: Json = None
    no_reply: Reason | None = Field(None, description="Why the messages need no answer.")


class Release(Request):
    delay: float = Field(0, ge=0, le=7 * DAY, description="Seconds before it is offered again.")
    back_off: bool = Field(False, description="Something is down. It never costs an attempt, and the delay grows.")
    keep_place: bool = Field(
        False,
        description="Its worker is stopping or busy. It costs no attempt, and keeps its place in the queue.",
    )
    unstarted: bool = Field(False, description="Its holder did not begin it, so this claim does not end `expires_in`.")


class Failure(Request):
    error: Reason
    retry: bool = True


class Escalation(Request):
    reason: Reason
    pause: bool = Field(True, description="False lets the agent go on with the conversation's other messages.")


class Assignment(Request):
    agent: Name
