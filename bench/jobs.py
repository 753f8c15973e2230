"""Enqueue, claim and complete, beside pgqueuer: jobs a second, and how soon an idle queue starts one."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, ExitStack
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import uvloop

from bench import effort, hub, postgres, queues, targets
from bench.machine import CannotMeasure
from bench.queues import AT_ONCE, Queue, Started

IDLE_SECONDS = 0.05
DATABASES = ("SQLite", "PostgreSQL")

_Starts = asyncio.Queue[tuple[int, float]]


@dataclass
class Contender:
    name: str
    open: Callable[[Started], AbstractAsyncContextManager[Queue]]
    hub_cpu: Callable[[], float] = float
    database_cpu: Callable[[], float] = float
    rates: list[float] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)
    costs: list[list[float]] = field(default_factory=list)
    """For each round, the seconds of `cpu` that a job took."""

    def cpu(self) -> tuple[float, float, float]:
        return time.process_time(), self.hub_cpu(), self.database_cpu()


def run(scratch: Path) -> list[str]:
    jobs, idle_jobs = effort.size(4000, quick=2000), effort.size(40, quick=15)
    peer, *ours = compare(scratch, size=1, jobs=jobs, idle_jobs=idle_jobs)
    print("\n| Queue | Idle start, median | To pgqueuer |\n|---|---|---|")
    for each in (peer, *ours):
        print(
            f"| {each.name} | {median(each.delays) * 1000:.1f} ms | {median(each.delays) / median(peer.delays):.2f} |"
        )
    missed = []
    for database, each in zip(DATABASES, ours, strict=True):
        missed += targets.judge(f"jobs {database}", median(each.rates) / median(peer.rates))
        missed += targets.judge(f"idle start {database}", median(each.delays) / median(peer.delays))
    return missed


def compare(scratch: Path, *, size: int, jobs: int, idle_jobs: int = 0) -> list[Contender]:
    """Print the rates and the costs. Return pgqueuer, and then Letterlock on each of the `DATABASES`."""
    rounds = effort.size(5, quick=3)
    with ExitStack() as stack:
        theirs, own = (stack.enter_context(postgres.running(scratch / name)) for name in ("theirs", "ours"))
        their_cpu, own_cpu = (partial(postgres.cpu_seconds, scratch / name) for name in ("theirs", "ours"))
        peer = partial(queues.of_pgqueuer, theirs, size=size)
        contenders = [Contender(f"pgqueuer {version('pgqueuer')}", peer, database_cpu=their_cpu)]
        for database, url in zip(DATABASES, (None, own), strict=True):
            running = stack.enter_context(hub.running(scratch / f"on-{database.lower()}", url))
            opener = partial(queues.of_letterlock, running, size=size)
            contenders.append(Contender(f"Letterlock on {database}", opener, running.cpu_seconds))
        contenders[-1].database_cpu = own_cpu
        for contender in effort.in_turns(contenders, rounds):
            uvloop.run(one_round(contender, jobs, idle_jobs))
    print(f"{rounds} rounds of {jobs:,} jobs, from {AT_ONCE} producers that enqueue {size} a call.\n")
    print("| Queue | Jobs/s, median | Range | To pgqueuer | CPU for a job: the client | The hub | PostgreSQL |")
    print("|---|---|---|---|---|---|---|")
    for each in contenders:
        rate, costs = median(each.rates), map(median, zip(*each.costs, strict=True))
        print(
            f"| {each.name} | {rate:,.0f} | {min(each.rates):,.0f} to {max(each.rates):,.0f}"
            f" | {rate / median(contenders[0].rates):.2f} |",
            *(f"{cost * 1000:.3f} ms |" if cost else "|" for cost in costs),
        )
    return contenders


async def one_round(contender: Contender, jobs: int, idle_jobs: int = 0) -> None:
    starts = _Starts()
    async with contender.open(lambda number: starts.put_nowait((number, time.perf_counter()))) as queue:
        await _flood(queue, starts, jobs // 10)  # To warm up.
        before = contender.cpu()
        contender.rates.append(jobs / await _flood(queue, starts, jobs))
        contender.costs.append([(now - then) / jobs for now, then in zip(contender.cpu(), before, strict=True)])
        for number in range(idle_jobs):
            await asyncio.sleep(IDLE_SECONDS)
            began = time.perf_counter()
            await queue.enqueue(number)
            contender.delays.append((await starts.get())[1] - began)
        await _drained(queue)


async def _flood(queue: Queue, starts: _Starts, count: int) -> float:
    """Seconds until the last job is recorded as done."""
    numbers, began = iter(range(0, count, queue.size)), time.perf_counter()

    async def produce() -> None:
        for number in numbers:
            await queue.enqueue(number)

    await asyncio.gather(*(produce() for _ in range(AT_ONCE)))
    started = [(await starts.get())[0] for _ in range(count)]
    await _drained(queue)
    if sorted(started) != list(range(count)) or not starts.empty():
        raise CannotMeasure("A queue did not start each job once.")
    return time.perf_counter() - began


async def _drained(queue: Queue) -> None:
    while await queue.unfinished():  # noqa: ASYNC110  No queue announces this.
        await asyncio.sleep(0.005)
