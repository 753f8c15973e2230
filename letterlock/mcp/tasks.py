"""The tools that take a task, show it, and end it."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import Field, WithJsonSchema

from letterlock.mcp import reading, wording
from letterlock.mcp.brief import brief
from letterlock.mcp.pages import Page
from letterlock.mcp.tool import Session, Tool, taking
from letterlock_client import keys, routes
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim, NewTask, Note, Task
from letterlock_client.models.base import Json, Label, Line, Name, Reason, Words
from letterlock_client.models.tasks import Audience
from letterlock_client.models.waits import DEFAULT_TIMEOUT

LEASE_SECONDS = 900
LONGEST_WAIT_SECONDS = 50
"""Hosts commonly give up on a tool after a minute."""
OPEN_TASKS_NAMED = 10

# Claude Code sends an argument whose schema names no type as a string. OpenAI refuses an array without `items`.
_JSON_TYPES = [
    {"type": "object", "additionalProperties": True},
    {"type": "array", "items": {}},
    *({"type": name} for name in ("string", "number", "boolean", "null")),
]
TypedJson = Annotated[Json, WithJsonSchema({"anyOf": _JSON_TYPES})]


class ClaimTask(Tool):
    """Take your next task: messages to answer, or a job. It returns the task and a `task_token` for the other tools.
    The task is yours for 15 minutes from each call with that token. Finish it with complete_task, fail_task or
    escalate before you claim another or stop: until then its conversation waits."""

    task_token_is = "not taken"

    wait: float = Field(0, ge=0, le=LONGEST_WAIT_SECONDS, description="Seconds to wait if no task is ready.")
    titles: list[Line] = Field([], description="Take only a job with one of these titles. Leave it out to take any.")

    async def run(self, session: Session) -> Page:
        unfinished = await _unfinished(session)
        call = routes.claim_task(wait=self.wait, lease=LEASE_SECONDS, titles=self.titles or None)
        answer = await session.hub.call(call, wait=self.wait)
        if answer is None:
            return Page("No task is ready.").ending(unfinished)
        claim = Claim.model_validate(answer)
        session.claimed[claim.task.id] = self.task_token = claim.token  # The result is about this task.
        claim = await reading.with_transcripts(session.hub.using(claim.token), claim, LONGEST_WAIT_SECONDS - self.wait)
        return brief(claim, 0, f"task_token: {claim.token}").ending(unfinished, wording.reminder(claim.task))


class GetTask(Tool):
    """Read your task: the messages to answer or the job's input, the time, the replies already made or still
    unsent, the private notes, and the latest of the conversation's history."""

    only_reads = True

    offset: int = Field(0, ge=0, description="Where to read on, as an earlier result said.")

    async def run(self, session: Session) -> Page:
        lease = await session.lease(self.task_token)
        await lease.renew()
        claim = await reading.with_transcripts(lease.hub, await lease.claim(), LONGEST_WAIT_SECONDS)
        return brief(claim, self.offset).ending(wording.reminder(claim.task))


class AddNote(Tool):
    """Keep private text on the task, for operators, your next attempt, and this conversation's later tasks. A note is
    never sent, and does not answer anyone."""

    text: Words
    audience: Audience = Field("agent", description="`team` is for operators alone: you will never be shown it again.")

    async def run(self, session: Session) -> Page:
        lease = await session.lease(self.task_token)
        task = await lease.renew()
        note = Note.model_validate(await lease.hub.call(routes.add_note(lease.task_id, **self.fields())))
        whose = ", for operators alone" if note.audience == "team" else ""
        return Page(f"Kept as {note.id}{whose}. It was not sent.").ending(wording.reminder(task))


class _Ending(Tool):
    route: ClassVar[routes.Route]

    async def run(self, session: Session) -> Page:
        lease = await session.lease(self.task_token)
        # A refused ending leaves the task open, and a repeated one is answered although its lease is dead.
        with suppress(ApiError):
            await lease.renew()
        task = Task.model_validate(await lease.hub.call(self.route(lease.task_id, **self.fields())))
        session.claimed.pop(task.id, None)
        if task.reason == "escalated":
            outcome = "now waits for a person"
        elif task.state == "waiting":
            outcome = "waits, and will be offered again when it is woken"
        elif task.reason == "newer_message":
            outcome = "starts again at once with all its messages, since your refused reply was never sent"
        elif task.state in ("ready", "blocked"):
            outcome = "will be offered again"
        else:
            outcome = f"is {task.state}" + (f" ({task.reason})" if task.reason else "")
        then = "There is nothing more to do." if session.task_id else "Call claim_task for the next."
        return Page(f"Task {task.id} {outcome}, and is no longer yours. {then}")


class CompleteTask(_Ending):
    """Finish the task. This sends nothing: a task made of messages needs send_reply first, or else `no_reply`."""

    route = routes.complete_task

    result: TypedJson = Field(None, description="Private, for whoever made the task. It is never sent.")
    no_reply: Reason | None = Field(None, description="Only if the messages need no answer: why not.")


class FailTask(_Ending):
    """Give up this attempt, as when something that you need is down. The task is offered again after a delay that
    grows: by default 12 attempts for messages, and five for a job. If it fails for good a person is told, and in a
    chat the sender usually gets a fixed notice."""

    route = routes.fail_task

    error: Reason = Field(description="What went wrong. It is never sent.")
    retry: bool = Field(True, description="False if another attempt cannot help.")


class Escalate(_Ending):
    """Hand the task to a person. Use it for what you may not or cannot decide. In a chat the hub usually tells the
    sender so, with a fixed notice. On mail it usually does not, so first tell them with send_progress."""

    route = routes.escalate_task

    reason: Reason = Field(description="What the person needs to know. It is never sent.")
    pause: bool = Field(True, description="False to go on getting this conversation's other messages meanwhile.")


class Wait(_Ending):
    """Put the task aside until something happens, instead of polling for it. This ends your hold on it at no cost.
    Whatever you name here that comes first wakes it, and with only `timeout` it sleeps. Whoever claims it next
    remembers nothing, so first keep your progress with add_note, and tell the sender with an interim send_reply.
    If your last reply was refused with `newer_message`, reply first, or the task starts again instead of waiting."""

    route = routes.wait

    timeout: float = Field(DEFAULT_TIMEOUT, description="Seconds until it is woken in any case.")
    signal: Label | None = Field(None, description="The name of a signal that a person or a program will send.")
    message: bool = Field(False, description="Wake it on the conversation's next message, as after asking a question.")
    tasks: list[Line] = Field([], description="Ids from create_task. It is woken with their results once all end.")
    call: Line | None = Field(None, description="The id of a held call or push. It is woken with what came of that.")


class Expect(_Ending):
    """Put the task aside until one mail comes to your own address, such as a sign-up code. As with wait, first keep
    your progress with add_note. Only for a job, or for an operator's request in a direct chat."""

    route = routes.expect

    sender: Line = Field(description="An address, `*@example.com`, or `*@*.example.com` for its subdomains too.")
    timeout: float = Field(DEFAULT_TIMEOUT, description="Seconds until it is woken in any case.")

    def fields(self) -> dict[str, Any]:
        return {"from_": self.sender, "timeout": self.timeout}


class Ask(_Ending):
    """Ask one of the contacts that your task lists, and put the task aside until they answer. It is then offered
    again, with the answer. They see only this text. Asking the same again sends nothing twice."""

    route = routes.ask

    contact: Name = Field(description="Its name.")
    text: Words = Field(description="The whole question, in Markdown.")
    attachments: list[Line] = Field([], description="Ids of files to attach.")
    timeout: float = Field(DEFAULT_TIMEOUT, description="Seconds until it is woken without an answer.")


@taking(NewTask, but={"time_limit", "parent"})
class CreateTask(Tool):
    """Queue a job for later. It has no conversation, so it cannot answer anyone. One made within a task follows on
    from that task, for the same agent. Asking again in the same words, within a task or 24 hours, returns the first
    job."""

    task_token_is = "optional"
    for_agents_only = frozenset({"agent"})

    title: Line
    input: TypedJson = Field(None, description="Whatever the job needs, as JSON.")
    agent: Name | None = Field(None, description="Who is to do it, if not you. Not with `task_token`.")
    depends_on: list[Line] = Field([], description="Ids of tasks that must be done first. It gets their results.")
    requires: list[Label] = Field([], description="Checks that must pass before it can be completed.")

    async def run(self, session: Session) -> Page:
        hub, parent = await self.scope(session)
        body = self.fields()
        key = keys.derived(body) if parent else keys.for_a_day(body)
        job = Task.model_validate(await hub.call(routes.create_task(**body), key=key))
        later = f" It starts no sooner than {job.run_at:%Y-%m-%d %H:%M:%S %Z}." if job.run_at else ""
        return Page(f"Job {job.id} is {job.state}, for agent {job.agent}.{later}").ending(wording.reminder(parent))


async def _unfinished(session: Session) -> str:
    """Several processes may work as one agent, so a second claim cannot be refused."""
    running = (await session.hub.call(routes.tasks(state="running", limit=OPEN_TASKS_NAMED)))["items"]
    if not running:
        return ""
    return (
        f"Claimed earlier and NOT finished: {', '.join(task['id'] for task in running)}. If you claimed one of these, "
        "go back to it with its own task_token: send_reply if it has no answer yet, then complete_task."
    )
