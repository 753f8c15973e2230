"""Steps and waits: what lets a handler start from the top, and still go on from where it stopped."""

import inspect
import random
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from letterlock_client import asking, files, jobs, routes
from letterlock_client.calls import given
from letterlock_client.endings import StepError, Suspended
from letterlock_client.journal import Journal
from letterlock_client.lease import Lease
from letterlock_client.models import Claim, Task, Waking
from letterlock_client.steps import Steps


class LongWork:
    def __init__(self, claim: Claim, lease: Lease) -> None:
        self.claim, self._lease = claim, lease
        self._steps = Steps(lease, claim.steps)
        self._journal = Journal(self._steps)

    async def step(self, name: str, fn: Callable[[str], Any], *, undo: str | None = None, input: Any = None) -> Any:
        """Call `fn` with an idempotency key, unless an earlier attempt has. Return its result as stored, in JSON."""
        with self._steps.using(name):
            if name in self._steps.results:
                return self._steps.results[name]
            step = await self._steps.begin(name, undo, input)
            if step.finished_at:
                return step.result
            with self._steps.inside(step):
                if inspect.isawaitable(result := fn(step.key)):
                    result = await result
            return await self._steps.finish(name, result)

    async def now(self, name: str) -> datetime:
        """The time at which the task first came here."""
        return datetime.fromisoformat(await self._value(name, datetime.now(UTC)))

    async def random(self, name: str) -> float:
        """From 0 up to 1, and the same on every attempt. Not for secrets."""
        return float(await self._value(name, random.random()))

    async def uuid(self, name: str) -> UUID:
        return UUID(await self._value(name, uuid4()))

    async def sleep(self, name: str, seconds: float) -> None:
        await self._wait(name, routes.wait, {"timeout": seconds})

    async def wait(
        self,
        name: str,
        *,
        signal: str | None = None,
        message: bool = False,
        tasks: Iterable[Task | str] | None = None,
        call: str | None = None,
        timeout: float | None = None,
    ) -> Waking:
        """Raise `Suspended` the first time. Once the task is woken, return what came first."""
        how = given(signal=signal, message=message, tasks=jobs.ids(tasks), call=call, timeout=timeout)
        if how.get("tasks") == []:  # All of none have ended, but the hub would take it for a sleep.
            return Waking.model_validate(await self._value(name, Waking(kind="tasks")))
        return await self._wait(name, routes.wait, how)

    async def expect(self, name: str, sender: str, *, timeout: float | None = None) -> Waking:
        """As `wait`, for one verified mail from an address, `*@domain` or `*@*.domain`."""
        return await self._wait(name, routes.expect, {"from_": sender, "timeout": timeout})

    async def ask(
        self,
        name: str,
        contact: str,
        text: str,
        *,
        attachments: Iterable[files.File] = (),
        timeout: float | None = None,
    ) -> Waking:
        """As `wait`, for a contact's answer to a question that is sent once. The result's `answer` has the text."""
        stored = [] if name in self._steps.results else await files.stored(self._lease.hub, attachments)
        how = {"contact": contact, "text": text, "attachments": stored, "timeout": timeout}
        return asking.with_answer(await self._wait(name, routes.ask, how), self.claim)

    async def _value(self, name: str, fresh: Any) -> Any:
        with self._steps.using(name):
            if name in self._steps.results:
                return self._steps.results[name]
            if self.claim.task.conversation and not self._steps.results:  # The hub lets a burst of lines end first.
                await self._steps.begin(name, None, None)
            return await self._steps.finish(name, fresh)

    async def _wait(self, name: str, route: routes.Route, how: dict[str, Any]) -> Waking:
        if running := self._steps.running:
            raise StepError(f"The wait {name!r} is inside the step {running.step.name!r}. Wait between steps.")
        with self._steps.using(name):
            if name in self._steps.results:
                self._journal.passed(name)
                return Waking.model_validate(self._steps.results[name])
            if self._lease.refusal:  # It might wait for the answer to a question that was never sent.
                raise self._lease.refusal
            await self._journal.store(name)
            await self._lease.end(route, **how, step=name)
        raise Suspended(name)
