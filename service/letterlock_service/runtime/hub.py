"""An open hub, and one caller's use of it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from letterlock_hub.errors import HubError, Unauthenticated
from letterlock_hub.identity import principals, sign_ins, tokens
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import leases, offers
from letterlock_service.runtime.services import Services

STOPPING = "stopping"
LARGE_BODIES_AT_ONCE = 4
CALLERS_REMEMBERED = 2000

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Request = Callable[Concatenate[Transaction, Caller, Arguments], Result]


@dataclass
class Hub(Services):
    stopping: bool = False
    scanning: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Large actions pass the gate one at a time, so that they cannot take every reader."""
    unpacking: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    """Actions whose documents are being read. More would wait in threads that others need."""
    long_read: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Counts of outcomes, and searches without the index, run one at a time for the same reason."""
    callers: dict[str, Caller] = field(default_factory=dict)
    """The token cache, by the tokens' hashes. `letterlock.api.lean` has its gain."""
    round_robins: defaultdict[str, offers.RoundRobin] = field(default_factory=lambda: defaultdict(offers.RoundRobin))
    """By agent."""
    polls: dict[asyncio.Future[Any], tuple[str | None, str]] = field(default_factory=dict)
    """What ends each waiting claim that has a name, with its agent and that name."""
    large_bodies: defaultdict[str, asyncio.Semaphore] = field(
        default_factory=lambda: defaultdict(lambda: asyncio.Semaphore(LARGE_BODIES_AT_ONCE))
    )
    """By agent or operator: how many large bodies may be read at once. The rest wait, which slows their senders."""

    async def call_as(self, token: str, traceparent: str | None = None, *, from_cache: bool = False) -> "Call":
        """A cached token may have been revoked since. `Call.write` checks that, and `Call.read` does not."""
        if not (caller := self.callers.get(tokens.fingerprint(token)) if from_cache else None):
            try:
                self.remember(caller := await self.store.read_briefly(authenticate, token))
            except Unauthenticated:  # Or each of its calls would be carried out in the writer, and then undone.
                self.callers.pop(tokens.fingerprint(token), None)
                raise
        await self.traffic.results.seen_by(caller)
        return Call(self, caller, traceparent)

    def remember(self, caller: Caller) -> None:
        self.callers.pop(caller.token_hash, None)
        self.callers[caller.token_hash] = caller
        if len(self.callers) > CALLERS_REMEMBERED:
            del self.callers[next(iter(self.callers))]

    def stop_waiting(self) -> None:
        """End the long polls, so that the server can stop."""
        self.stopping = True
        self.store.wakeups.publish([STOPPING])


@dataclass(frozen=True)
class Call:
    hub: Hub
    caller: Caller
    traceparent: str | None = None
    """The caller's own span, validated."""

    async def read(
        self, request: Request[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        def work(tx: Transaction) -> Result:
            if self.caller.role == "task":
                leases.require_alive(tx, self.caller)
            return request(tx, self.caller, *args, **kwargs)

        return await self.hub.store.read(work)

    async def write(
        self, request: Request[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """A rule that takes a task token checks the lease itself, under the task's lock."""

        def work(tx: Transaction) -> Result:
            tx.actor, tx.traceparent = self.caller.actor, self.traceparent
            if self.caller.role == "task":
                return request(tx, self.caller, *args, **kwargs)
            # The token is looked up first. Reading the answer last saves a round trip, and undoes the request.
            require_current = principals.require_current_later(tx, self.caller)
            try:
                result = request(tx, self.caller, *args, **kwargs)
            except HubError:
                require_current()
                raise
            require_current()
            return result

        return await self.hub.store.write(work)


def authenticate(tx: Transaction, token: str) -> Caller:
    """A task token is recognised even when it is dead, so that it can be told so."""
    recognise = leases.authenticate if token.startswith(tokens.PREFIXES["task"]) else principals.authenticate
    if (caller := recognise(tx, tokens.fingerprint(token))) is None:
        raise Unauthenticated
    return caller


def sign_in_as_operator(tx: Transaction, link: str, token: str) -> str:
    """Return the cookie for a one-time link or, without one, for a token."""
    caller = sign_ins.use_up(tx, link, "link") if link else authenticate(tx, token)
    if not caller.is_operator:
        raise Unauthenticated
    return sign_ins.issue(tx, caller, "cookie")[0]
