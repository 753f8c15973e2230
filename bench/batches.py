"""Jobs a second in batches, through the Python client, beside pgqueuer with batches of the same size."""

import asyncio
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import uvloop

from bench import hub, postgres, queues
from bench.jobs import Opener, flood, in_turns

JOBS = 10_000
WARM_UP_JOBS = 1000
SIZE = 100


def run(scratch: Path) -> list[str]:
    peer = f"pgqueuer {version('pgqueuer')}"
    with ExitStack() as stack:
        theirs, own = (stack.enter_context(postgres.running(scratch / name)) for name in ("theirs", "ours"))
        contenders: dict[str, Opener] = {peer: partial(queues.of_pgqueuer, theirs, size=SIZE)}
        for name, url in {"SQLite": None, "PostgreSQL": own}.items():
            running = stack.enter_context(hub.running(scratch / f"on-{name.lower()}", url))
            contenders[f"Letterlock on {name}"] = partial(queues.of_the_client, running, size=SIZE)
        rates = defaultdict[str, list[float]](list)
        for name in in_turns(list(contenders)):
            rates[name].append(uvloop.run(_round(contenders[name])))
    print(f"{len(rates[peer])} rounds of {JOBS:,} jobs, in batches of {SIZE}.\n")
    print("| Queue | Jobs/s, median | Range | To pgqueuer |")
    print("|---|---|---|---|")
    for name, found in rates.items():
        rate = median(found)
        print(f"| {name} | {rate:,.0f} | {min(found):,.0f} to {max(found):,.0f} | {rate / median(rates[peer]):.2f} |")
    return []


async def _round(opener: Opener) -> float:
    starts = asyncio.Queue[tuple[int, float]]()
    async with opener(lambda number: starts.put_nowait((number, 0))) as queue:
        await flood(queue, starts, WARM_UP_JOBS)
        return JOBS / await flood(queue, starts, JOBS)
