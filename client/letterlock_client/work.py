"""One claimed task, and everything that its holder can do. Only `reply`, `progress` and `ask` reach anyone."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from letterlock_client import files, jobs, keys, previews, routes
from letterlock_client.blocking import Blocking, blocking
from letterlock_client.calls import given, id_of
from letterlock_client.chat import Chats
from letterlock_client.claimed import Claimed
from letterlock_client.connection import AsyncConnection
from letterlock_client.endings import StepError
from letterlock_client.errors import ApiError
from letterlock_client.lease import Lease
from letterlock_client.long_work import LongWork
from letterlock_client.memory import Recalls, Remembers
from letterlock_client.models import Action, Check, Claim, NewTask, Note, RunEnd, Task
from letterlock_client.models.actions import Format
from letterlock_client.models.files import CONVERTING_SECONDS
from letterlock_client.models.tasks import Audience
from letterlock_client.overtaken import placeholder
from letterlock_client.prompt import Prompt
from letterlock_client.schedules import Reminds

if TYPE_CHECKING:
    import httpx

_CHANGING = (
    *("messages", "files", "history", "newer", "refused", "sent_back", "unsent", "calls", "connections", "contacts"),
    *("now", "actions", "answer", "notes", "checks", "schedules", "completion_kept", "is_last_attempt", "asks"),
    *("can_remember", "memory", "earlier_conversations"),
)


class AsyncWork(Claimed, LongWork, Reminds, Remembers, Chats):
    def __init__(self, agent: AsyncConnection, claim: Claim, lease_seconds: float) -> None:
        super().__init__(claim, Lease(agent, claim, lease_seconds))
        self._agent, self._hub = agent, self._lease.hub
        self._refused_before = len(claim.refused)
        self._replayed: set[str] = set()
        self._proposed: Any = None
        """The result last given to `complete`. If checks refused it, they are run on this."""

    def via(self, connection: str) -> "httpx.AsyncClient":
        """A client for that service, until the task ends. If a call is held, `raise_for_status` makes the task wait."""
        return self._lease.clients.asynchronous(self._via(connection))

    async def reply(
        self,
        text: str = "",
        *,
        attachments: Iterable[files.File] = (),
        choices: Sequence[str] | None = None,
        hold: str | None = None,
        format: Format | None = None,
        interim: bool = False,
        follow_up: bool = False,
        reply_all: bool | None = None,
        send_at: datetime | None = None,
        expires_in: float | None = None,
        anyway: bool = False,
        unsent_text: bool = False,
        key: str | None = None,
    ) -> Action:
        """Send Markdown to the task's conversation. If an earlier attempt has answered, return that action instead.

        `choices` become buttons, or a numbered list. `hold` says why a person must approve it first.
        If a sender has written again, this raises `newer_message`, and the work then shows the task as it now is.
        To send the same words after that, give `anyway`.
        """
        call = routes.create_action(
            text=text,
            attachments=await files.stored(self._hub, attachments),
            **given(choices=choices, hold=hold, format=format),
            interim=interim,
            follow_up=follow_up,
            reply_all=reply_all,
            send_at=send_at,
            expires_in=expires_in,
            anyway=anyway or None,
            unsent_text=unsent_text or None,
        )

        async def send(derived: str) -> list[Any]:
            try:
                action = await self._send(call, key, derived)
            except ApiError as error:
                await self._heed(error)
                raise
            if not interim:
                self._lease.refusal = None
            return [action]

        kind = "interim" if interim else "follow_up" if follow_up else "reply"
        return await self._say(kind, call, send)

    async def progress(self, text: str) -> Action:
        """Say how the work is going. It is never the answer, and in a chat it rewords the task's earlier one."""
        call = routes.create_action(text=text, interim=True, progress=True)

        async def send(derived: str) -> list[Any]:
            return [await self._hub.call(call, key=derived)]

        return await self._say("progress", call, send)

    async def cancel_reply(self, action: Action | str) -> Action:
        """Cancel one of `unsent`, or a reply of this task that has not left."""
        cancelled = Action.model_validate(await self._hub.call(routes.cancel_action(id_of(action))))
        self.claim.unsent = [each for each in self.claim.unsent if each.id != cancelled.id]
        return cancelled

    async def note(self, text: str, *, audience: Audience = "agent") -> Note:
        """Keep private text for operators and the conversation's tasks or, with `team`, for operators alone."""

        async def add(_: str) -> list[Any]:
            return [await self._hub.call(routes.add_note(self.task.id, text=text, audience=audience))]

        async def unreadable(id: str) -> Note:
            """A replay cannot fetch it, so it is described as it would be made now."""
            task = self.claim.task
            author = f"agent:{task.agent}"
            return Note(id=id, task=task.id, author=author, text=text, audience=audience, created_at=task.updated_at)

        kind, fetch = ("team note", unreadable) if audience == "team" else ("note", self._note)
        (note,) = await self._journal.once(kind, keys.derived("/notes", text), add, fetch)
        return Note.model_validate(note)

    async def create_task(
        self,
        title: str,
        input: Any = None,
        *,
        depends_on: Iterable[Task | str] | None = None,
        requires: Sequence[str] | None = None,
        time_limit: float | None = None,
        key: str | None = None,
        **more: Any,
    ) -> Task:
        """Queue a follow-on job for this agent. A later attempt that asks for the same gets the same job."""
        more |= {"title": title, "input": input, "time_limit": time_limit}
        return (await self._follow_on(jobs.one(depends_on=depends_on, requires=requires, **more), key))[0]

    async def chain(
        self,
        tasks: Iterable[NewTask | str],
        input: Any = None,
        *,
        requires: Sequence[str] | None = None,
        key: str | None = None,
        **more: Any,
    ) -> list[Task]:
        """Queue follow-on jobs that each depend on the one before: all of them, or none."""
        return await self._follow_on(jobs.chain(tasks, input=input, requires=requires, **more), key)

    async def check(self, name: str, passed: bool, evidence: Any = None) -> Check:
        """Record a check of this claim. It takes the agent's token, which a model never has."""
        call = routes.add_check(self.task.id, name, passed=passed, evidence=evidence, lease=self.claim.lease)
        return Check.model_validate(await self._agent.call(call))

    async def complete(self, result: Any = None, *, no_reply: str | None = None) -> Task:
        """A task made of messages needs a reply first, or the reason for none."""
        self._proposed = result
        return await self._lease.end(routes.complete_task, result=result, no_reply=no_reply)

    async def fail(self, error: str, *, retry: bool = True) -> Task:
        return await self._lease.end(routes.fail_task, error=error, retry=retry)

    async def release(self, delay: float = 0, *, back_off: bool = False) -> Task:
        """With `back_off` it never costs an attempt, and the hub chooses a delay that grows."""
        return await self._lease.end(routes.release_task, delay=delay, back_off=back_off or None)

    async def escalate(self, reason: str, *, pause: bool = True) -> Task:
        """Ask for a person. With `pause`, the conversation's other messages wait until one comes."""
        return await self._lease.end(routes.escalate_task, reason=reason, pause=None if pause else False)

    async def heartbeat(self) -> None:
        """Renew the lease. A `Worker` does this by itself."""
        await self._lease.renew()

    async def refresh(self) -> None:
        """Read the claim again, so that it and `prompt` show the task as it now is."""
        now = await self._lease.reread()
        for name in _CHANGING:
            setattr(self.claim, name, getattr(now, name))

    async def wait_for_files(self, seconds: float = CONVERTING_SECONDS) -> None:
        """Wait until `prompt` has the transcripts that the hub is still making. A `Worker` does this by itself."""
        deadline = time.monotonic() + seconds
        while previews.is_converting(self.claim) and (left := deadline - time.monotonic()) > 0:
            await self.heartbeat()
            self.claim.files = await self._lease.files(left)

    async def begin_run(self, prompt: Prompt, command: Sequence[str] = ()) -> str:
        """Open a manifest, which the replies that follow will name, and return its id."""
        call = routes.begin_run(self.task.id, lease=self.claim.lease, command=command, pieces=prompt.pieces)
        return str((await self._agent.call(call, key=uuid4().hex))["id"])

    async def finish_run(self, manifest: str, end: RunEnd) -> None:
        await self._agent.call(routes.finish_run(manifest, **dict(end)))

    async def _say(self, kind: str, call: routes.Call, send: Callable[[str], Awaitable[list[Any]]]) -> Action:
        try:
            (action,) = await self._journal.once(kind, keys.derived(call.path, call.fields), send, self._replay)
        except ApiError as error:
            # Raising would end the handler, and complete its task with steps left to do.
            if error.code == "overtaken" and await self._has_steps():
                return placeholder(self._lease, call.fields, error)
            raise
        return Action.model_validate(action)

    async def _has_steps(self) -> bool:
        """Only the hub knows of a step that an earlier attempt began and never finished."""
        return bool((await self._hub.call(routes.steps(self.task.id, limit=1)))["items"])

    async def _heed(self, error: ApiError) -> None:
        if error.code == "overtaken":
            self._lease.refusal = None
        elif error.code == "newer_message":
            self._lease.refusal = error
            if running := self._steps.running:
                running.refusal = error
            await self.refresh()
            await self.wait_for_files()

    async def _is_superseded(self) -> bool:
        """Whether a reply got `newer_message` under this lease, from any program, and none was accepted since."""
        if self.task.conversation is None:
            return False
        await self.refresh()
        if not (refused := self.claim.refused[self._refused_before :]):
            return False
        # A refused follow-up may leave the task with its earlier answer.
        since = [action for action in self.claim.actions if action.created_at >= refused[-1].at]
        return self.claim.answer is None or all(action.interim for action in since)

    async def _send(self, call: routes.Call, key: str | None, derived: str) -> Any:
        # A step's first reply goes under the step's key, which is how its undo finds it.
        running = self._steps.running
        first_of = running if running and not running.has_replied and key in (None, running.step.key) else None
        if first_of:
            first_of.has_replied, key = True, first_of.step.key
            if first_of.step.action:
                return await self._action(first_of.step.action)
        try:
            return await self._hub.call(call, key=key or derived)
        except ApiError as error:
            if first_of:
                first_of.has_replied = False
            # An answer that this run has passed already is not the one that it is giving now.
            answer = self.claim.answer
            if error.code != "already_replied" or answer is None or answer in self._replayed:
                raise
        earlier = await self._action(answer)
        if first_of and earlier["state"] == "retracted":  # The step was undone, and its task retried.
            return await self._send(routes.create_action(**call.fields | {"follow_up": True}), key, derived)
        return earlier

    async def _follow_on(self, call: routes.Call, key: str | None) -> list[Task]:
        async def create(derived: str) -> list[Any]:
            made = await self._hub.call(call, key=key or derived)
            return list(made.get("items", [made]))

        made = await self._journal.once(call.path, keys.derived(call.path, call.fields), create, self._task)
        return [Task.model_validate(each) for each in made]

    async def _action(self, id: str) -> Any:
        return await self._hub.call(routes.action(id))

    async def _replay(self, id: str) -> Any:
        """An earlier run's reply or, if that was sent back, its rewrite. None while the rewrite is owed."""
        action = await self._action(id)
        if action.get("sent_back"):
            return action["rewrite"] and await self._replay(action["rewrite"])
        self._replayed.add(id)
        return action

    async def _task(self, id: str) -> Any:
        return await self._hub.call(routes.task(id))

    async def _note(self, id: str) -> Note:
        notes = [note for note in self.claim.notes if note.task == self.claim.task.id]
        while not (found := [note for note in notes if note.id == id]):  # A claim holds only the latest.
            page = await self._hub.call(routes.notes(self.task.id, order="desc", after=min(note.id for note in notes)))
            notes = [Note.model_validate(item) for item in page["items"]]
        return found[0]


class Work(Claimed, Recalls, Blocking[AsyncWork]):
    def __init__(self, inner: AsyncWork, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(inner, loop)
        self.claim, self._lease = inner.claim, inner._lease

    def via(self, connection: str) -> "httpx.Client":
        """As `AsyncWork.via`."""
        return self._lease.clients.blocking(self._via(connection))

    def step(self, name: str, fn: Callable[[str], Any], *, undo: str | None = None, input: Any = None) -> Any:
        """As `AsyncWork.step`. `fn` runs in the caller's thread."""
        steps = self._inner._steps
        with steps.using(name):
            if name in steps.results:
                return steps.results[name]
            step = self._wait_for(steps.begin(name, undo, input))
            if step.finished_at:
                return step.result
            with steps.inside(step):
                if inspect.iscoroutine(result := fn(step.key)):
                    result.close()
                    raise StepError(f"The step {name!r} returned a coroutine. Define the handler with `async def`.")
            return self._wait_for(steps.finish(name, result))

    now = blocking(AsyncWork.now)
    random = blocking(AsyncWork.random)
    uuid = blocking(AsyncWork.uuid)
    sleep = blocking(AsyncWork.sleep)
    wait = blocking(AsyncWork.wait)
    expect = blocking(AsyncWork.expect)
    ask = blocking(AsyncWork.ask)
    reply = blocking(AsyncWork.reply)
    progress = blocking(AsyncWork.progress)
    cancel_reply = blocking(AsyncWork.cancel_reply)
    note = blocking(AsyncWork.note)
    chat_messages = blocking(AsyncWork.chat_messages)
    download = blocking(AsyncWork.download)
    read = blocking(AsyncWork.read)
    image = blocking(AsyncWork.image)
    create_task = blocking(AsyncWork.create_task)  # type: ignore[arg-type]  # `**more` could hold a `self`.
    chain = blocking(AsyncWork.chain)  # type: ignore[arg-type]
    create_schedule = blocking(AsyncWork.create_schedule)  # type: ignore[arg-type]
    cancel_schedule = blocking(AsyncWork.cancel_schedule)
    remember, forget = blocking(AsyncWork.remember), blocking(AsyncWork.forget)
    check = blocking(AsyncWork.check)
    complete = blocking(AsyncWork.complete)
    fail = blocking(AsyncWork.fail)
    release = blocking(AsyncWork.release)
    escalate = blocking(AsyncWork.escalate)
    heartbeat = blocking(AsyncWork.heartbeat)
    refresh = blocking(AsyncWork.refresh)
    wait_for_files = blocking(AsyncWork.wait_for_files)
    begin_run = blocking(AsyncWork.begin_run)
    finish_run = blocking(AsyncWork.finish_run)
