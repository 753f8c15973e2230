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

from bench import hub, postgres, release, trips
from campaign.servers import Redis
from letterlock_hub.vault import new_key

TRIPS = 600
LONE_TRIPS = 20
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
    print(f"{TRIPS} trips by mail on PostgreSQL. CPU is that of the nodes, the database and Redis together.\n")
    print("| Hub | CPU a trip | To one node | A lone trip, median | Statements a second, idle |\n|---|---|---|---|---|")
    cpu = {}
    for number, (name, setup) in enumerate(SETUPS.items()):
        (folder := scratch / str(number)).mkdir()
        cpu[name], lone, statements = asyncio.run(_measure(folder, setup))
        figures = f"{cpu[name] * 1000:.1f} ms | {cpu[name] / cpu[ONE]:.2f} | {lone * 1000:.0f} ms | {statements:.0f}"
        print(f"| {name} | {figures} |", flush=True)
    ratio = cpu[FOUR] / cpu[ONE]
    return [f"a trip on four nodes takes {ratio:.2f} times the CPU, not {MOST_RATIO}"] if ratio > MOST_RATIO else []


async def _measure(folder: Path, setup: Setup) -> tuple[float, float, float]:
    async with _running(folder, setup) as (load, url, cpu_seconds):
        await load.measure(load.mail, TRIPS // 6)
        before = cpu_seconds()
        await load.measure(load.mail, TRIPS)
        cpu, lone = (cpu_seconds() - before) / TRIPS, []
        for _ in range(LONE_TRIPS):
            await asyncio.sleep(0.13)
            lone.append(await load.alone(load.mail))
        return cpu, median(lone), await asyncio.to_thread(_idle_statements, url, folder / "postgres" / "log")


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

        load = await stack.enter_async_context(trips.loaded(servers, 2 * TRIPS + LONE_TRIPS, python=python))
        yield load, url, cpu_seconds


def _idle_statements(url: str, log: Path) -> float:
    """The agents' long polls count too."""
    time.sleep(3)
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("ALTER SYSTEM SET log_statement = 'all'")
        database.execute("SELECT pg_reload_conf()")
    time.sleep(IDLE_SECONDS)
    return log.read_text().count(" LOG:  execute ") / IDLE_SECONDS
