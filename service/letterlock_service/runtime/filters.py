"""Run users' own filters, found by entry point, outside any transaction.

Each call has a thread and a time limit. A filter that crashes, hangs or answers nonsense never lets anything through.
"""

import asyncio
import copy
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

import structlog

from letterlock_connectors.contract import File, Incoming
from letterlock_connectors.loading.plugins import FILTER_METHODS, Plugin, installed, load
from letterlock_hub.errors import CannotStart
from letterlock_hub.inbox.verdicts import FilterResult, Point

log = structlog.get_logger(__name__)

DEFAULT_SECONDS = 10.0
LONGEST_REASON = 500
# A thread cannot be ended from outside, so a filter that keeps hanging is not called until some come back.
MOST_HUNG_CALLS = 16

_METHODS: dict[Point, str] = dict(zip(("admission", "action", "completion"), FILTER_METHODS, strict=True))


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["allow", "hold", "block"]
    reason: str = ""
    """On an action or a completion, the agent can read it."""


@dataclass(frozen=True)
class ArrivingMessage:
    workspace: str
    channel: str
    mailbox: str
    message: Incoming


@dataclass(frozen=True)
class ProposedAction:
    workspace: str
    channel: str
    author: str
    task: str | None
    to: tuple[str, ...]
    cc: tuple[str, ...]
    """All who get a copy, those in `bcc` too, so that a filter on `to` and `cc` misses nobody."""
    subject: str
    text: str
    files: tuple[File, ...]
    choices: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    display_name: str = ""
    signature: str = ""


@dataclass(frozen=True)
class ProposedCompletion:
    workspace: str
    agent: str
    task: str
    conversation: str | None
    title: str
    input: Any
    result: Any
    no_reply: str | None
    answered: bool


class Filters:
    def __init__(self, plugins: Sequence[Plugin] | None = None, seconds: float = DEFAULT_SECONDS) -> None:
        """`plugins` is None on a node that asks no filter, as a worker is."""
        self.plugins, self.seconds = plugins, seconds
        self._hung: Counter[str] = Counter()
        named: dict[str, object] = {}
        for plugin in sorted(plugins or [], key=lambda each: each.entry.package):
            name = plugin.entry.name
            named[f"{name}.{plugin.entry.package}" if name in named else name] = plugin.instance
        self._methods = {
            point: {name: method for name in sorted(named) if (method := getattr(named[name], called, None))}
            for point, called in _METHODS.items()
        }

    @classmethod
    def installed(cls, seconds: float) -> "Filters":
        """Running without a filter that was meant to be there would let through what it stops."""
        found = [load(entry) for entry in installed(["filter"])]
        for plugin in found:
            if plugin.problem:
                raise CannotStart(f"{plugin.problem} Mend or uninstall it.")
            log.info("filter.loaded", filter=plugin.entry.name)
        return cls(found, seconds)

    def exist_for(self, point: Point) -> bool:
        return bool(self._methods[point])

    async def judge(self, point: Point, subject: object) -> list[FilterResult]:
        return await asyncio.gather(
            *(self._call(name, method, subject) for name, method in self._methods[point].items())
        )

    async def _call(self, name: str, method: Callable[[Any], Any], subject: object) -> FilterResult:
        if self._hung[name] >= MOST_HUNG_CALLS:
            return FilterResult(name, "failed", "too many of its calls have not returned")
        answer: Future[FilterResult] = Future()
        answer.set_running_or_notify_cancel()
        # Its own copy, so that it cannot change what is stored or what another filter sees.
        threading.Thread(target=_run, args=(name, method, copy.deepcopy(subject), answer), daemon=True).start()
        waiting = asyncio.wrap_future(answer)
        if (await asyncio.wait([waiting], timeout=self.seconds))[0]:
            return waiting.result()
        log.error("filter.hung", filter=name)
        self._hung[name] += 1
        waiting.add_done_callback(lambda _: self._hung.subtract([name]))
        return FilterResult(name, "failed", f"it gave no verdict in {self.seconds:g} seconds")


def _run(name: str, method: Callable[[Any], Any], subject: object, answer: Future[FilterResult]) -> None:
    try:
        verdict = method(subject)
        if inspect.iscoroutine(verdict):
            verdict = asyncio.run(verdict)
        if isinstance(verdict, Verdict) and verdict.outcome in ("allow", "hold", "block"):
            why = "".join(filter(str.isprintable, " ".join(verdict.reason.split())))[:LONGEST_REASON]
            filter_result = FilterResult(name, verdict.outcome, why)
        else:
            filter_result = FilterResult(name, "failed", "it returned no Verdict")
    except BaseException as error:  # Also `sys.exit`. Its text may quote a secret.
        log.exception("filter.crashed", filter=name)
        filter_result = FilterResult(name, "failed", f"it raised {type(error).__name__}")
    answer.set_result(filter_result)
