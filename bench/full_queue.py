"""What a claim costs among jobs that are set for later, jobs behind locks, and schedules."""

import operator
import os
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import uvloop

from bench import copies, postgres
from bench.claims import claim_one, open_agent
from letterlock_client import models as wire
from letterlock_client.units import DAY
from letterlock_hub.schedules import configure
from letterlock_hub.schedules.table import schedules
from letterlock_hub.tasks import jobs
from letterlock_hub.tasks.table import tasks
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.hub import Call

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
FUTURE, LOCKED, SCHEDULES = (int(count * SCALE) for count in (1_000_000, 100_000, 10_000))
CLAIMS = max(50, int(500 * SCALE))
LOCKS = 10
PRIORITIES = 5
MOST_RATIO = 1.2

# The jobs for later have the same title, and the priorities 0 to 4.
_CASES = {
    "Any task": (wire.NewTask(title="charge", priority=PRIORITIES - 1), wire.ClaimRequest()),
    "Below five priorities": (wire.NewTask(title="charge", priority=-1), wire.ClaimRequest()),
    "Of two titles": (wire.NewTask(title="charge"), wire.ClaimRequest(titles=["charge", "refund"])),
}


def run(scratch: Path) -> list[str]:
    print(f"The full hub has {FUTURE:,} jobs for later, {LOCKED:,} behind locks and {SCHEDULES:,} schedules.")
    print(f"Medians of {CLAIMS} claims, in milliseconds, the hubs taking turns.\n")
    print("| Database | The claim | Timed | Empty | Full | Ratio |\n|---|---|---|---|---|---|")
    missed = uvloop.run(_measure("SQLite", scratch, [None] * 2))
    with ExitStack() as stack:
        urls = [stack.enter_context(postgres.running(scratch / f"postgres-{number}")) for number in range(2)]
        return missed + uvloop.run(_measure("PostgreSQL", scratch, list(urls)))


async def _measure(database: str, scratch: Path, urls: list[str | None]) -> list[str]:
    missed = []
    with ExitStack() as stack:
        agents = [await open_agent(stack, scratch / f"{database}-{number}", url) for number, url in enumerate(urls)]
        await _fill(agents[1])
        for agent in agents:
            await sequencing.sequence_events(agent.hub.store, agent.hub.vault)
            await agent.hub.store.write(copies.analyse)
        for case, (job, wanted) in _CASES.items():
            rounds = [[await claim_one(agent, job, wanted) for agent in agents] for _ in range(CLAIMS)]
            for index, timed in enumerate(("With its sync", "Its statements alone")):
                none, many = (median(each[number][index] for each in rounds) * 1000 for number in (0, 1))
                print(f"| {database} | {case} | {timed} | {none:.2f} | {many:.2f} | {many / none:.2f} |", flush=True)
                if index == 0 and many / none > MOST_RATIO:
                    missed.append(f"a claim ({case.lower()}) on {database} costs {many / none:.2f} times as much")
    return missed


async def _fill(agent: Call) -> None:
    async def add(**fields: Any) -> str:
        (job,), _ = await agent.write(jobs.add, wire.NewTask(title="charge", **fields), None)
        return job.id

    write = agent.hub.store.write
    for priority in range(PRIORITIES):
        later = await add(delay=DAY, expires_in=DAY, priority=priority)
        times = dict.fromkeys(("due_at", "run_at", "expires_at"), operator.add)
        await write(copies.of_row, tasks, later, FUTURE // PRIORITIES, **times)
    for lock in map(str, range(LOCKS)):
        await add(lock=lock, delay=DAY)
        await write(copies.of_row, tasks, await add(lock=lock), LOCKED // LOCKS, lock_turn=operator.add)
    schedule, _ = await agent.write(configure.add, wire.NewSchedule(title="charge", every=DAY), None)
    await write(copies.of_row, schedules, schedule.id, SCHEDULES, family_id=copies.numbered, next_at=operator.add)
