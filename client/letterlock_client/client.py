"""An agent's or an operator's typed calls. The URL and the token default to `LETTERLOCK_URL` and `LETTERLOCK_TOKEN`."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from letterlock_client import files, jobs, keys, results, retention, routes
from letterlock_client import models as wire
from letterlock_client.batching import Batcher
from letterlock_client.blocking import Blocking, background_loop, blocking
from letterlock_client.calls import given, id_of
from letterlock_client.connection import AsyncConnection
from letterlock_client.schedules import KeepsSchedules
from letterlock_client.work import AsyncWork, Work

PATIENCE_SECONDS = 30.0

_Answer = TypeVar("_Answer", bound=wire.Answer)


class AsyncClient(files.ReadsFiles, KeepsSchedules):
    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = PATIENCE_SECONDS) -> None:
        """While the hub is away, a call is repeated for `patience` seconds. That never makes a second job or send."""
        self._hub = AsyncConnection(url, token, patience=patience)
        self._creations = Batcher(self._hub, routes.create_each, abreast=2)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._hub.close()

    async def me(self) -> wire.Identity:
        return await self._ask(wire.Identity, routes.me())

    async def claim(
        self,
        *,
        wait: float = 0,
        lease: float = 60,
        requires: Sequence[str] = (),
        secrets: Sequence[str] = (),
        instructions: str = "",
        titles: Sequence[str] | None = None,
    ) -> AsyncWork | None:
        """Nothing renews this lease but `heartbeat`. For that and more, use a `Worker`."""
        terms = jobs.terms(lease=lease, requires=requires, secrets=secrets, instructions=instructions)
        call = routes.claim_task(wait=wait, titles=jobs.names(titles), **terms)
        found = await self._hub.poll(wire.Claim, call, wait=wait)
        return AsyncWork(self._hub, found, lease) if found else None

    async def create_task(
        self,
        title: str,
        input: Any = None,
        *,
        agent: str | None = None,
        depends_on: Iterable[wire.Task | str] | None = None,
        requires: Sequence[str] | None = None,
        parent: str | None = None,
        time_limit: float | None = None,
        run_at: datetime | str | None = None,
        delay: float | None = None,
        priority: int | None = None,
        expires_in: float | None = None,
        retry: Sequence[float] | None = None,
        lock: str | None = None,
        key: str | None = None,
        **more: Any,
    ) -> wire.Task:
        """Queue a job, with any field of `NewTask`. With your own `key`, even a rerun makes no second job."""
        more |= {"title": title, "input": input, "agent": agent, "parent": parent, "time_limit": time_limit}
        more |= {"run_at": run_at, "delay": delay, "priority": priority, "expires_in": expires_in}
        more |= {"retry": retry, "lock": lock}
        call = jobs.one(depends_on=depends_on, requires=requires, **more)
        return await jobs.create(self._hub, self._creations, call, key or keys.fresh())

    async def create_tasks(
        self,
        tasks: Iterable[jobs.Job],
        *,
        agent: str | None = None,
        requires: Sequence[str] | None = None,
        key: str | None = None,
        **more: Any,
    ) -> list[wire.Task]:
        """Queue up to 1,000 jobs: all of them, or none. The other arguments apply to each job that sets none."""
        if not (batch := jobs.several(tasks, agent=agent, requires=requires, **more)):
            return []
        return (await self._once(wire.Batch[wire.Task], routes.create_tasks(tasks=batch), key)).items

    async def result(self, task: wire.Task | str, timeout: float | None = None) -> Any:
        """Wait for the task's result, through any restart of the hub. Raises `TaskFailed` or `TimeoutError`."""
        return results.of(await results.ended(self._hub, id_of(task), timeout))

    async def chain(
        self,
        tasks: Iterable[wire.NewTask | str],
        input: Any = None,
        *,
        agent: str | None = None,
        requires: Sequence[str] | None = None,
        key: str | None = None,
        **more: Any,
    ) -> list[wire.Task]:
        """Queue jobs that each depend on the one before: all of them, or none. A string is a title."""
        call = jobs.chain(tasks, input=input, agent=agent, requires=requires, **more)
        return (await self._once(wire.Page[wire.Task], call, key)).items

    async def link(self, task: str, depends_on: str) -> wire.Task:
        """Hold a job back until another task is done."""
        return await self._ask(wire.Task, routes.link(task, depends_on))

    async def unlink(self, task: str, depends_on: str) -> wire.Task:
        return await self._ask(wire.Task, routes.unlink(task, depends_on))

    async def signal(self, task: str, name: str, payload: Any = None, *, key: str | None = None) -> wire.Task:
        """Wake the task if it waits for this signal. Otherwise the signal is kept until it does."""
        return await self._once(wire.Task, routes.signal(task, name, payload=payload), key)

    async def check(
        self, task: str, name: str, passed: bool, evidence: Any = None, *, lease: str | None = None
    ) -> wire.Check:
        """Record a check of a running task. With the claim's `lease`, it cannot land on a later claim."""
        return await self._ask(wire.Check, routes.add_check(task, name, passed=passed, evidence=evidence, lease=lease))

    async def send(
        self,
        text: str = "",
        *,
        conversation: str | None = None,
        channel: str | None = None,
        to: Sequence[str] = (),
        cc: Sequence[str] = (),
        bcc: Sequence[str] = (),
        subject: str | None = None,
        attachments: Iterable[files.File] = (),
        choices: Sequence[str] | None = None,
        hold: str | None = None,
        format: wire.Format | None = None,
        send_at: datetime | None = None,
        key: str | None = None,
    ) -> wire.Action:
        """Write in a conversation, or open one. With a `key` of your own, a rerun of your program sends nothing."""
        to, cc, bcc = ([each] if isinstance(each, str) else each for each in (to, cc, bcc))
        where = {"conversation": conversation, "channel": channel, "to": to, "subject": subject}
        stored = await files.stored(self._hub, attachments)
        how = given(choices=choices, hold=hold, format=format, cc=cc or None, bcc=bcc or None)
        call = routes.create_action(text=text, attachments=stored, send_at=send_at, **where, **how)
        return await self._once(wire.Action, call, key)

    async def task(self, task: str) -> wire.Task:
        return await self._ask(wire.Task, routes.task(task))

    async def action(self, action: str) -> wire.Action:
        return await self._ask(wire.Action, routes.action(action))

    async def retry(self, task: str) -> wire.Task:
        return await self._ask(wire.Task, routes.retry_task(task))

    async def cancel(self, task: str) -> wire.Task:
        return await self._ask(wire.Task, routes.cancel_task(task))

    async def assign(self, task: str, agent: str) -> wire.Task:
        return await self._ask(wire.Task, routes.assign_task(task, agent=agent))

    async def approve(self, action: wire.Action) -> wire.Action:
        """Let a held action go, if it still reads as this one does."""
        return await self._ask(wire.Action, routes.approve_action(action.id, digest=action.digest))

    async def reject(self, action: wire.Action, reason: str | None = None, *, retry: bool = False) -> wire.Action:
        """With `retry`, send it back to its agent, if it is still as it was read. The reason is then the guidance."""
        back = {"retry": True, "digest": action.digest} if retry else {}
        return await self._ask(wire.Action, routes.reject_action(action.id, reason=reason, **back))

    async def cancel_reply(self, action: wire.Action | str) -> wire.Action:
        """Cancel an action that is held or queued."""
        return await self._ask(wire.Action, routes.cancel_action(id_of(action)))

    async def call(self, call: str) -> wire.Call:
        """A call through a connection. For an operator, one that was held has its body and its answer."""
        return await self._ask(wire.Call, routes.call(call))

    async def calls(self, /, **filters: Any) -> wire.Page[wire.Call]:
        return await self._ask(wire.Page[wire.Call], routes.calls(**filters))

    async def approve_call(self, call: wire.Call) -> wire.Call:
        return await self._ask(wire.Call, routes.approve_call(call.id, digest=call.digest))

    async def reject_call(self, call: wire.Call, reason: str | None = None) -> wire.Call:
        return await self._ask(wire.Call, routes.reject_call(call.id, reason=reason))

    async def cancel_call(self, call: wire.Call | wire.HeldCall | str) -> wire.Call:
        """Withdraw a call that is held, or approved and not yet made."""
        return await self._ask(wire.Call, routes.cancel_call(id_of(call)))

    async def resolve_call(self, call: wire.Call | str, outcome: str) -> wire.Call:
        """Settle an `unknown` call as `sent`, `resend` or `drop`."""
        return await self._ask(wire.Call, routes.resolve_call(id_of(call), outcome=outcome))

    async def link_code(self, operator: str, /, **fields: Any) -> wire.LinkCode:
        """A code that the operator sends to a bot, to be notified and to decide in that chat. It takes `kinds`."""
        return await self._ask(wire.LinkCode, routes.link_code(operator, **fields))

    async def tasks(self, /, **filters: Any) -> wire.Page[wire.Task]:
        """Each list takes the filters of its route, and `after`, `limit` and `order`."""
        return await self._ask(wire.Page[wire.Task], routes.tasks(**filters))

    async def steps(self, task: str, /, **paging: Any) -> wire.Page[wire.Step]:
        return await self._ask(wire.Page[wire.Step], routes.steps(task, **paging))

    async def checks(self, task: str, /, **paging: Any) -> wire.Page[wire.Check]:
        return await self._ask(wire.Page[wire.Check], routes.checks(task, **paging))

    async def conversations(self, /, **filters: Any) -> wire.Page[wire.Conversation]:
        return await self._ask(wire.Page[wire.Conversation], routes.conversations(**filters))

    async def messages(self, /, **filters: Any) -> wire.Page[wire.Message]:
        return await self._ask(wire.Page[wire.Message], routes.messages(**filters))

    async def actions(self, /, **filters: Any) -> wire.Page[wire.Action]:
        return await self._ask(wire.Page[wire.Action], routes.actions(**filters))

    async def attention(self, /, **filters: Any) -> wire.Page[wire.AttentionItem]:
        return await self._ask(wire.Page[wire.AttentionItem], routes.attention(**filters))

    async def dismiss_all(self, kind: str, *, through: wire.AttentionItem | str | None = None) -> int:
        """Hide every attention item of a kind, or those up to the item `through`. Return how many there were."""
        newest = through.id if isinstance(through, wire.AttentionItem) else through
        return (await self._ask(wire.Dismissed, routes.dismiss_all(kind=kind, through=newest))).dismissed

    async def admit(self, message: wire.Message | str, *, remember: bool = False, group: bool = False) -> wire.Message:
        """Release a message that is quarantined or set aside. `remember` also takes its sender's later messages.

        `group` takes all that people write to the group which it came through.
        """
        return await self._ask(wire.Message, routes.admit_message(id_of(message), remember=remember, group=group))

    async def assign_answer(self, message: wire.Message | str, ask: str) -> wire.Message:
        return await self._ask(wire.Message, routes.assign_message(id_of(message), ask=ask))

    async def events(self, /, **filters: Any) -> wire.Page[wire.Event]:
        return await self._ask(wire.Page[wire.Event], routes.events(**filters))

    async def erase(
        self,
        correspondent: str | Sequence[str] | None = None,
        *,
        conversation: str | None = None,
        job: str | None = None,
        older_than: float | None = None,
        deleted_workspace: str | None = None,
        keep_shared: bool = False,
        whole_shared: bool = False,
        compact: bool = True,
        dry_run: bool = False,
        wait: bool = True,
    ) -> wire.Erasure:
        """Erase one of `correspondent`, `conversation`, `job`, `older_than` and `deleted_workspace`, for good.

        `wait` awaits its end, unless all that it still waits for is a copy in the hub's home.
        """
        body = given(correspondent=correspondent, conversation=conversation, job=job, older_than=older_than)
        body |= given(deleted_workspace=deleted_workspace, whole_shared=whole_shared or None)
        body |= {"keep_shared": keep_shared, "compact": compact, "dry_run": dry_run}
        erasure = wire.Erasure.model_validate(await self._hub.call(routes.erase(**body), wait=retention.SEARCH_SECONDS))
        pauses = retention.pauses()
        while wait and erasure.id and not retention.is_settled(erasure.state, erasure.reason):
            await asyncio.sleep(next(pauses))
            erasure = await self.erasure(erasure.id)
        return erasure

    async def erasure(self, erasure: str) -> wire.Erasure:
        return await self._ask(wire.Erasure, routes.erasure(erasure))

    async def retention(self) -> wire.Retention:
        return await self._ask(wire.Retention, routes.retention())

    async def set_retention(self, max_age: float | None) -> wire.Retention:
        """In seconds. None keeps everything."""
        return await self._ask(wire.Retention, routes.set_retention(max_age=max_age))

    async def export(
        self,
        path: str | Path,
        *,
        format: wire.ExportFormat | None = None,
        conversation: str | None = None,
        correspondent: str | Sequence[str] | None = None,
        full: bool = False,
    ) -> int:
        """Write a new file, and return its size. The default format goes by its ending, `.mbox` or `.jsonl`."""
        chosen = format or retention.format_of(Path(path))
        call = routes.export(format=chosen, conversation=conversation, correspondent=correspondent, full=full or None)
        with retention.whole_or_not_at_all(Path(path)) as file:
            return await self._hub.stream_to(file, call.path, call.fields, wait=retention.SEARCH_SECONDS)

    async def request(self, method: str, path: str, body: Any = None, *, key: str | None = None) -> Any:
        """Any other route under /v1, in plain JSON."""
        return await self._hub.request(method, path, body, key=key or keys.fresh())

    async def _ask(self, answer: type[_Answer], call: routes.Call) -> _Answer:
        return await self._hub.ask(answer, call)

    async def _once(self, answer: type[_Answer], call: routes.Call, key: str | None) -> _Answer:
        """The key lets the call be repeated while the hub is away."""
        return await self._hub.ask(answer, call, key=key or keys.fresh())


class Client(Blocking[AsyncClient]):
    """As `AsyncClient`, without `await`. Any number of threads may share one."""

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = PATIENCE_SECONDS) -> None:
        super().__init__(AsyncClient(url, token, patience=patience), background_loop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def claim(
        self,
        *,
        wait: float = 0,
        lease: float = 60,
        requires: Sequence[str] = (),
        secrets: Sequence[str] = (),
        instructions: str = "",
        titles: Sequence[str] | None = None,
    ) -> Work | None:
        """Nothing renews this lease but `heartbeat`. For that and more, use a `Worker`."""
        claiming = self._inner.claim(
            wait=wait, lease=lease, requires=requires, secrets=secrets, instructions=instructions, titles=titles
        )
        work = self._wait_for(claiming)
        return Work(work, self._loop) if work else None

    close = blocking(AsyncClient.close)
    me = blocking(AsyncClient.me)
    create_task = blocking(AsyncClient.create_task)  # type: ignore[arg-type]  # `**more` could hold a `self`.
    create_tasks = blocking(AsyncClient.create_tasks)  # type: ignore[arg-type]
    result = blocking(AsyncClient.result)
    chain = blocking(AsyncClient.chain)  # type: ignore[arg-type]
    link = blocking(AsyncClient.link)
    unlink = blocking(AsyncClient.unlink)
    signal = blocking(AsyncClient.signal)
    check = blocking(AsyncClient.check)
    send = blocking(AsyncClient.send)
    task = blocking(AsyncClient.task)
    action = blocking(AsyncClient.action)
    download = blocking(AsyncClient.download)
    read = blocking(AsyncClient.read)
    image = blocking(AsyncClient.image)
    retry = blocking(AsyncClient.retry)
    cancel = blocking(AsyncClient.cancel)
    assign = blocking(AsyncClient.assign)
    approve = blocking(AsyncClient.approve)
    reject = blocking(AsyncClient.reject)
    cancel_reply = blocking(AsyncClient.cancel_reply)
    call = blocking(AsyncClient.call)
    calls = blocking(AsyncClient.calls)
    approve_call = blocking(AsyncClient.approve_call)
    reject_call = blocking(AsyncClient.reject_call)
    cancel_call = blocking(AsyncClient.cancel_call)
    resolve_call = blocking(AsyncClient.resolve_call)
    create_schedule = blocking(AsyncClient.create_schedule)  # type: ignore[arg-type]
    schedules = blocking(AsyncClient.schedules)
    schedule = blocking(AsyncClient.schedule)
    change_schedule = blocking(AsyncClient.change_schedule)
    pause_schedule = blocking(AsyncClient.pause_schedule)
    resume_schedule = blocking(AsyncClient.resume_schedule)
    run_schedule = blocking(AsyncClient.run_schedule)
    delete_schedule = blocking(AsyncClient.delete_schedule)
    link_code = blocking(AsyncClient.link_code)
    tasks = blocking(AsyncClient.tasks)
    steps = blocking(AsyncClient.steps)
    checks = blocking(AsyncClient.checks)
    conversations = blocking(AsyncClient.conversations)
    messages = blocking(AsyncClient.messages)
    actions = blocking(AsyncClient.actions)
    attention = blocking(AsyncClient.attention)
    dismiss_all = blocking(AsyncClient.dismiss_all)
    assign_answer = blocking(AsyncClient.assign_answer)
    admit = blocking(AsyncClient.admit)
    events = blocking(AsyncClient.events)
    erase = blocking(AsyncClient.erase)
    erasure = blocking(AsyncClient.erasure)
    retention = blocking(AsyncClient.retention)
    set_retention = blocking(AsyncClient.set_retention)
    export = blocking(AsyncClient.export)
    request = blocking(AsyncClient.request)
