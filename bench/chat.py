"""The time from a chat message to its answer, beside an earlier release, with an agent that answers at once."""

import asyncio
import itertools
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from bench import effort, hub, release, targets, trips
from bench.machine import CannotMeasure
from bench.providers import Telegram

PAUSE_SECONDS = 0.3
"""Between an answer and the next message, so that each finds the hub idle."""
PATIENCE_SECONDS = 60
QUESTION, ANSWER = "Where is my order?", "It ships today, and should be with you on Friday."


@asynccontextmanager
async def _chatting(home: Path, python: str) -> AsyncIterator[Callable[[], Awaitable[float]]]:
    """Yield a function that has a new customer write, and returns the seconds until the answer came."""
    telegram, customers = Telegram(), itertools.count(1)

    async def ask() -> float:
        await asyncio.sleep(PAUSE_SECONDS)
        began = time.perf_counter()
        try:
            await asyncio.wait_for(telegram.ask(next(customers), QUESTION), PATIENCE_SECONDS)
        except TimeoutError:
            raise CannotMeasure(f"A chat message had no answer in {PATIENCE_SECONDS} s.") from None
        return time.perf_counter() - began

    async with telegram.running():
        with hub.running(home, python=python) as served:
            channel = {"name": "chat", "agent": "triage", "allow": ["*"], **telegram.channel}
            await asyncio.to_thread(served.call, "POST", "/channels", json=channel)
            with trips.agents(python, served.url, 1, served.agent_token, {QUESTION.split()[0]: ANSWER}):
                await ask()  # The first loads the connector.
                yield ask
                await asyncio.sleep(PAUSE_SECONDS)
                done = await asyncio.to_thread(served.call, "GET", "/tasks", params={"state": "done"})
    asked = range(1, next(customers))
    if any(telegram.texts_for(each) != [ANSWER] for each in asked) or len(done["items"]) != len(asked):
        raise CannotMeasure("Not every chat message had one answer, and one task that is done.")


async def _compare(scratch: Path) -> dict[str, list[float]]:
    builds = {release.VERSION: release.python(), "This build": sys.executable}
    seconds: dict[str, list[float]] = {build: [] for build in builds}
    async with AsyncExitStack() as stack:
        ask = {
            build: await stack.enter_async_context(_chatting(scratch / f"hub-{number}", python))
            for number, (build, python) in enumerate(builds.items())
        }
        for build in effort.in_turns(list(builds), effort.size(25, quick=7)):
            seconds[build].append(await ask[build]())
    return seconds


def run(scratch: Path) -> list[str]:
    print("| From a Telegram message to its answer | Median, ms | Slowest, ms |\n|---|---|---|")
    medians = []
    for build, seconds in asyncio.run(_compare(scratch)).items():
        medians.append(statistics.median(seconds))
        print(f"| {build} | {1000 * medians[-1]:.1f} | {1000 * max(seconds):.1f} |")
    return targets.judge("chat answer", medians[1] / medians[0])
