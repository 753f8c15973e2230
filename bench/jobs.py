"""Enqueue, claim and complete, beside two other queues: jobs a second, and how soon an idle queue starts one."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import uvloop

from bench import hub, postgres, queues
from bench.machine import CannotMeasure
from bench.queues import AT_ONCE, Queue, Started

ROUNDS = 5
JOBS = 2000
WARM_UP_JOBS = 200
IDLE_JOBS = 40
IDLE_SECONDS = 0.05

Opener = Callable[[Started], AbstractAsyncContextManager[Queue]]


def run(scratch: Path) -> list[str]:
    slow, quick = (f"{name} {version(name)}" for name in ("procrastinate", "pgqueuer"))
    ours = on_sqlite, on_postgres = "Letterlock on SQLite", "Letterlock on PostgreSQL"
    with ExitStack() as stack:
        theirs, own = (stack.enter_context(postgres.running(scratch / name)) for name in ("theirs", "ours"))
        contenders: dict[str, Opener] = {
            slow: partial(queues.of_procrastinate, theirs),
            quick: partial(queues.of_pgqueuer, theirs),
            on_sqlite: partial(queues.of_letterlock, stack.enter_context(hub.running(scratch / "on-sqlite"))),
            on_postgres: partial(queues.of_letterlock, stack.enter_context(hub.running(scratch / "on-postgres", own))),
        }
        rates, delays = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
        for name in in_turns(list(contenders)):
            rate, idle = uvloop.run(_round(contenders[name]))
            rates[name].append(rate)
            delays[name] += idle
    rate_of, delay_of = ({name: median(each) for name, each in found.items()} for found in (rates, delays))
    print(f"{ROUNDS} rounds of {JOBS:,} jobs, {AT_ONCE} at once, and of {IDLE_JOBS} jobs one by one.\n")
    print("| Queue | Jobs/s, median | Range | To procrastinate | To pgqueuer | Idle start, median | To pgqueuer |")
    print("|---|---|---|---|---|---|---|")
    for name in contenders:
        rate, delay = rate_of[name], delay_of[name]
        print(
            f"| {name} | {rate:,.0f} | {min(rates[name]):,.0f} to {max(rates[name]):,.0f} | {rate / rate_of[slow]:.2f}"
            f" | {rate / rate_of[quick]:.2f} | {delay * 1000:.1f} ms | {delay / delay_of[quick]:.2f} |"
        )
    return [
        *(
            f"{name} does {rate_of[name] / rate_of[slow]:.2f} times procrastinate's jobs, not {least}"
            for name, least in zip(ours, (2, 1), strict=True)
            if rate_of[name] < least * rate_of[slow]
        ),
        *(f"{name} starts a job later than pgqueuer" for name in ours if delay_of[name] > delay_of[quick]),
    ]


def in_turns(names: list[str]) -> list[str]:
    """Each name once in every round, and none always first."""
    return [names[(number + place) % len(names)] for number in range(ROUNDS) for place in range(len(names))]


async def _round(opener: Opener) -> tuple[float, list[float]]:
    starts = asyncio.Queue[tuple[int, float]]()
    async with opener(lambda number: starts.put_nowait((number, time.perf_counter()))) as queue:
        await flood(queue, starts, WARM_UP_JOBS)
        rate, delays = JOBS / await flood(queue, starts, JOBS), []
        for number in range(IDLE_JOBS):
            await asyncio.sleep(IDLE_SECONDS)
            began = time.perf_counter()
            await queue.enqueue(number)
            delays.append((await starts.get())[1] - began)
        await _drained(queue)
    return rate, delays


async def flood(queue: Queue, starts: asyncio.Queue[tuple[int, float]], count: int) -> float:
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
