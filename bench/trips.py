"""Whole trips a second, beside an earlier release: a customer writes, an agent answers, and the answer arrives."""

import asyncio
import json
import random
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from bench import effort, hub, postgres, release, targets
from bench.machine import CannotMeasure
from bench.providers import Mail, Provider, Telegram

AGENTS = 8
WORDS_IN, WORDS_OUT = 200, 100
IN_FLIGHT = 100
"""Customers who wait for an answer at any moment. So many keep a hub busy while `settle` holds some of them back."""
WARM_UP = 40
"""Trips that are not timed. A hub builds its routes, and PostgreSQL its plans, when they are first used."""
SLOW_RELAY_SECONDS = 0.2
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Measured:
    trips: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    """Of all the hub's processes. The database's own server is left out."""

    def __add__(self, other: "Measured") -> "Measured":
        return Measured(self.trips + other.trips, self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    @property
    def rate(self) -> float:
        return self.trips / self.seconds

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_seconds / self.trips


class Load:
    """Customers and agents for the nodes of one hub. Each customer writes once, and so opens a conversation."""

    def __init__(self, nodes: Sequence[hub.Hub], most_trips: int, *, is_release: bool) -> None:
        self.nodes, self.mail, self.chat, self._is_release = nodes, Mail(), Telegram(), is_release
        prose, customers = _Prose(), range(1, most_trips + 2 * WARM_UP + 1)
        self._questions = {each: f"Q{each} {prose.of(WORDS_IN - 1)}" for each in customers}
        self.answers = {f"Q{each}": prose.of(WORDS_OUT) for each in customers}
        self._customers = iter(customers)
        self._warm: set[Provider] = set()
        self._last_task: dict[str, str] = {}

    async def measure(self, provider: Provider, trips: int) -> Measured:
        if provider not in self._warm:
            self._warm.add(provider)
            await self.measure(provider, WARM_UP)
        customers = [next(self._customers) for _ in range(trips)]
        waiting, answered_at = iter(customers), []

        async def one_after_another() -> None:
            for customer in waiting:
                await provider.ask(customer, self._questions[customer])
                answered_at.append(time.perf_counter())

        cpu, began = self._cpu_seconds(), time.perf_counter()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await asyncio.gather(*(one_after_another() for _ in range(IN_FLIGHT)))
                await self._all_tasks_end()
        except TimeoutError:
            raise CannotMeasure(f"Of {trips} trips, {len(answered_at)} ended in {PATIENCE_SECONDS} s.") from None
        seconds, cpu = time.perf_counter() - began, self._cpu_seconds() - cpu
        if self._is_release:  # It rests until the first messages have settled, which says nothing of its rate.
            all_taken = max(provider.taken_at.get(each, answered_at[0]) for each in customers[:IN_FLIGHT])
            seconds -= max(0, answered_at[0] - all_taken)
        await asyncio.to_thread(self._check, provider, customers)
        return Measured(trips, seconds, cpu)

    async def alone(self, provider: Provider) -> float:
        """Seconds until one customer has their answer."""
        customer, began = next(self._customers), time.perf_counter()
        await asyncio.wait_for(provider.ask(customer, self._questions[customer]), PATIENCE_SECONDS)
        seconds = time.perf_counter() - began
        await self._all_tasks_end()
        await asyncio.to_thread(self._check, provider, [customer])
        return seconds

    def _cpu_seconds(self) -> float:
        return sum(node.cpu_seconds() for node in self.nodes)

    async def _all_tasks_end(self) -> None:
        def is_busy(path: str, state: str) -> bool:
            return bool(self.nodes[0].call("GET", path, params={"state": state, "limit": 1})["items"])

        for open_work in (("/tasks", "running"), ("/outbox", "sending")):
            while await asyncio.to_thread(is_busy, *open_work):  # noqa: ASYNC110  # Only the hub knows.
                await asyncio.sleep(0.005)
        await asyncio.to_thread(self.nodes[0].finish_ledger)

    def _check(self, provider: Provider, customers: list[int]) -> None:
        for customer in customers:
            texts = [" ".join(each.split()) for each in provider.texts_for(customer)]
            if len(texts) != 1 or self.answers[f"Q{customer}"] not in texts[0]:
                raise CannotMeasure(f"Customer {customer} got {len(texts)} messages, and not just their answer.")
        done = 0
        while page := self.nodes[0].call("GET", "/tasks", params={"state": "done", **self._last_task})["items"]:
            done, self._last_task = done + len(page), {"after": page[-1]["id"]}
        if done != len(customers):
            raise CannotMeasure(f"{len(customers)} trips left {done} tasks done.")


@asynccontextmanager
async def loaded(nodes: Sequence[hub.Hub], most_trips: int, *, python: str = sys.executable) -> AsyncIterator[Load]:
    """The first node must come from `hub.running`. Mail and agents are spread over all the nodes."""
    load, first = Load(nodes, most_trips, is_release=python != sys.executable), nodes[0]
    async with load.mail.running([node.smtp_port for node in nodes]), load.chat.running():
        chat = {"name": "chat", "agent": "triage", "allow": ["*"], **load.chat.channel}
        await asyncio.to_thread(first.call, "PATCH", "/channels/support", json={"settings": load.mail.settings})
        await asyncio.to_thread(first.call, "POST", "/channels", json=chat)
        with ExitStack() as stack:
            for node in nodes:
                stack.enter_context(agents(python, node.url, AGENTS // len(nodes), first.agent_token, load.answers))
            yield load


@contextmanager
def agents(python: str, url: str, count: int, token: str, answers: dict[str, str]) -> Iterator[None]:
    command = [python, "-P", str(Path(__file__).with_name("trip_agents.py")), url, str(count)]
    with subprocess.Popen(command, cwd="/", stdin=subprocess.PIPE, text=True) as process:
        try:
            print(token, json.dumps(answers), sep="\n", file=process.stdin, flush=True)
            yield
        finally:
            process.kill()


class _Prose:
    """Sentences of made-up words, which are as unequally common as those of a language."""

    def __init__(self) -> None:
        self._random = chance = random.Random(1)
        self._words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(20_000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def of(self, count: int) -> str:
        words = self._random.choices(self._words, cum_weights=self._weights, k=count)
        return " ".join(f"{' '.join(words[at : at + 12]).capitalize()}." for at in range(0, count, 12))


async def _compare(scratch: Path, database: str) -> dict[str, list[Measured]]:
    """For each row, the release's figures and then this build's."""
    trips, rounds = effort.size((200, 2), quick=(120, 1))
    rows = [(f"trips mail {database}", rounds), (f"trips chat {database}", rounds)]
    rows += [("slow relay", 1)] if database == "SQLite" else []
    async with AsyncExitStack() as stack:
        loads = []
        for build, python in (("old", release.python()), ("new", sys.executable)):
            name = f"{build}-{database}"
            url = stack.enter_context(postgres.running(scratch / f"{name}-data")) if database != "SQLite" else None
            served = stack.enter_context(hub.running(scratch / name, url, python=python))
            loads.append(await stack.enter_async_context(loaded([served], 3 * rounds * trips, python=python)))
        found = {row: [Measured(), Measured()] for row, _ in rows}
        for row, turns in rows:
            for load in effort.in_turns(loads, turns):
                load.mail.relay_seconds = SLOW_RELAY_SECONDS if row == "slow relay" else 0
                found[row][loads.index(load)] += await load.measure(load.chat if "chat" in row else load.mail, trips)
    return found


def run(scratch: Path) -> list[str]:
    print(f"{AGENTS} agents answer {WORDS_IN} words with {WORDS_OUT}, while {IN_FLIGHT} customers wait.\n")
    old = release.VERSION
    print(f"| Work | {old} | This build | Ratio | Hub's CPU a trip in {old}, ms | In this build |\n{'|---' * 6}|")
    missed = []
    for database in ("SQLite", "PostgreSQL"):
        for row, (before, now) in asyncio.run(_compare(scratch, database)).items():
            rates = f"{before.rate:.0f} | {now.rate:.0f} | {now.rate / before.rate:.2f}"
            print(f"| {targets.TARGETS[row].work} | {rates} | {before.cpu_ms:.1f} | {now.cpu_ms:.1f} |", flush=True)
            missed += targets.judge(row, now.rate / before.rate)
    return missed
