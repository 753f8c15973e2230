"""What several nodes cost beside one, and what Redis gains them: CPU a trip, a lone trip's time, and idle queries."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil
import psycopg

from bench import effort, hub, postgres, release, trips
from campaign.servers import Redis
from letterlock_hub.vault import new_key

ROUNDS, TRIPS = 4, 150
LONE_TRIPS = 15
IDLE_SECONDS = 10
MOST_RATIO = 1.2
ONE, FOUR = "One node", "Four nodes"


@dataclass(frozen=True)
class Setup:
    is_spread: bool = True
    """Two servers and two workers."""
    has_redis: bool = True
    is_release: bool = False


SETUPS = {
    ONE: Setup(is_spread=False, has_redis=False),
    FOUR: Setup(),
    "Four nodes without Redis": Setup(has_redis=False),
    f"Four nodes of {release.VERSION}, with each job on arq": Setup(is_release=True),
}


def run(scratch: Path) -> list[str]:
    print(f"{ROUNDS} rounds of {TRIPS} trips by mail. CPU is that of the nodes, PostgreSQL and Redis together.\n")
    print("| Hub | CPU a trip | To one node | A lone trip, median | Statements a second, idle |\n|---|---|---|---|---|")
    for number in range(len(SETUPS)):
        (scratch / str(number)).mkdir()
    found = asyncio.run(_measure(scratch))
    for name, (cpu, lone, statements) in found.items():
        print(f"| {name} | {cpu * 1000:.1f} ms | {cpu / found[ONE][0]:.2f} | {lone * 1000:.0f} ms | {statements:.0f} |")
    ratio = found[FOUR][0] / found[ONE][0]
    return [f"a trip on four nodes takes {ratio:.2f} times the CPU, not {MOST_RATIO}"] if ratio > MOST_RATIO else []


async def _measure(scratch: Path) -> dict[str, tuple[float, float, float]]:
    folders = {name: scratch / str(number) for number, name in enumerate(SETUPS)}
    cpu, lone = dict.fromkeys(SETUPS, 0.0), {name: list[float]() for name in SETUPS}
    async with AsyncExitStack() as stack:
        hubs = {name: await stack.enter_async_context(_running(folders[name], SETUPS[name])) for name in SETUPS}
        for load, _, _ in hubs.values():
            await load.measure(load.mail, TRIPS // 3)
        for name in effort.in_turns(list(SETUPS), ROUNDS):
            load, _, cpu_seconds = hubs[name]
            before = cpu_seconds()
            await load.measure(load.mail, TRIPS)
            cpu[name] += (cpu_seconds() - before) / (ROUNDS * TRIPS)
        for name in effort.in_turns(list(SETUPS), LONE_TRIPS):
            await asyncio.sleep(0.13)
            lone[name].append(await hubs[name][0].alone(hubs[name][0].mail))
        logs = ((hubs[name][1], folders[name] / "postgres" / "log") for name in SETUPS)
        idle = await asyncio.gather(*(asyncio.to_thread(_idle_statements, *each) for each in logs))
    return {name: (cpu[name], median(lone[name]), count) for name, count in zip(SETUPS, idle, strict=True)}


@asynccontextmanager
async def _running(folder: Path, setup: Setup) -> AsyncIterator[tuple[trips.Load, str, Callable[[], float]]]:
    python = release.python() if setup.is_release else sys.executable
    async with AsyncExitStack() as stack:
        url = stack.enter_context(postgres.running(folder / "postgres"))
        variables, others = {"LETTERLOCK_VAULT_KEY": new_key()}, []
        if setup.has_redis:
            await (redis := Redis(folder, folder / "redis.log")).start()
            stack.push_async_callback(redis.stop)
            variables["LETTERLOCK_REDIS_URL"] = f"redis://127.0.0.1:{redis.port}"
            others += redis.pids()
        servers = [stack.enter_context(hub.running(folder / "first", url, python=python, **variables))]
        if setup.is_spread:
            second = stack.enter_context(hub.started(folder / "second", url, hub.SERVE, python, **variables))
            servers.append(stack.enter_context(hub.reaching(*second, servers[0].owner_token)))
            for name in ("third", "fourth"):
                others.append(stack.enter_context(hub.started(folder / name, url, ["worker"], python, **variables))[0])
            await asyncio.sleep(1.5)  # Without Redis, the servers see the workers only at their next poll.

        def cpu_seconds() -> float:
            nodes = sum(each.cpu_seconds() for each in servers)
            beside = sum(sum(psutil.Process(pid).cpu_times()[:4]) for pid in others)
            return nodes + beside + postgres.cpu_seconds(folder / "postgres")

        load = await stack.enter_async_context(trips.loaded(servers, (ROUNDS + 1) * TRIPS + LONE_TRIPS, python=python))
        yield load, url, cpu_seconds


def _idle_statements(url: str, log: Path) -> float:
    """The agents' long polls count too."""
    time.sleep(3)
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("ALTER SYSTEM SET log_statement = 'all'")
        database.execute("SELECT pg_reload_conf()")
    time.sleep(IDLE_SECONDS)
    return log.read_text().count(" LOG:  execute ") / IDLE_SECONDS
