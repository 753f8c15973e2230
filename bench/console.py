"""What the console's pages cost with 10,000 messages, and with 1,000,000."""

import asyncio
import random
import re
import smtplib
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import uvloop

from bench import copies, postgres
from bench.machine import CannotMeasure
from letterlock import serve
from letterlock_client.connection import Connection
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from letterlock_ops import logs
from letterlock_ops.settings import Address, Settings
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.services import Services
from letterlock_workers.delivery import DeliveryWorker

SIZES = (10_000, 1_000_000)
ROUNDS = 50
MOST_RATIO = 3
WORDS_IN_A_MESSAGE = 50
RARE_WORD = "zeppelin"
RARE_CONVERSATIONS = 5
EXCHANGES_IN_THE_THREAD = 10
HELD = 10

_ANY_PORT = Address("127.0.0.1", 0)


def run(scratch: Path) -> list[str]:
    logs.configure("error")
    print(f"Medians of {ROUNDS} loads over HTTP, in milliseconds, the two hubs taking turns.\n")
    print(f"| Database | Page | {SIZES[0]:,} | {SIZES[1]:,} | Ratio |\n|---|---|---|---|---|")
    missed = uvloop.run(_measure("SQLite", scratch, [None] * len(SIZES)))
    with ExitStack() as stack:
        urls = [stack.enter_context(postgres.running(scratch / f"postgres-{size}")) for size in SIZES]
        return missed + uvloop.run(_measure("PostgreSQL", scratch, list(urls)))


@asynccontextmanager
async def _no_workers(_services: Services, _node: str, _listening: bool) -> AsyncIterator[None]:
    yield


async def _measure(database: str, scratch: Path, urls: list[str | None]) -> list[str]:
    async with AsyncExitStack() as stack:
        customers, hubs = stack.enter_context(LocalSmtpServer()), []
        for size, url in zip(SIZES, urls, strict=True):
            home = scratch / f"{database}-{size}"
            settings = Settings(home=home, database_url=url, vault_key=None, http=_ANY_PORT, smtp=_ANY_PORT)
            serving = await stack.enter_async_context(serve.running(settings, workers=_no_workers))
            pages = await _fill(serving, customers, size)
            browser = await stack.enter_async_context(httpx.AsyncClient(base_url=serving.url, trust_env=False))
            csrf = re.findall(r'name="csrf" value="(\w+)"', (await browser.get("/sign-in")).text)[0]
            await browser.post("/sign-in", data={"csrf": csrf, "token": serving.owner_token})
            hubs.append((browser, pages))
        missed = []
        for name in hubs[0][1]:
            rounds = [[await _load(browser, *pages[name]) for browser, pages in hubs] for _ in range(ROUNDS)]
            few, many = (median(each[hub] for each in rounds) * 1000 for hub in range(len(SIZES)))
            print(f"| {database} | {name} | {few:.1f} | {many:.1f} | {many / few:.2f} |", flush=True)
            if many / few > MOST_RATIO:
                missed.append(f"{name} on {database} takes {many / few:.1f} times as long, not {MOST_RATIO}")
    return missed


async def _load(browser: httpx.AsyncClient, path: str, sign: str, count: int) -> float:
    began = time.perf_counter()
    page = await browser.get(path)
    took = time.perf_counter() - began
    if page.text.count(sign) != count:
        raise CannotMeasure(f"{path} shows {page.text.count(sign)} of its {count} items.")
    return took


async def _fill(serving: serve.Serving, customers: LocalSmtpServer, size: int) -> dict[str, tuple[str, str, int]]:
    """Return each page's path, with something that it must hold, and how often."""
    hub, delivery_worker = serving.hub, DeliveryWorker(serving.hub.store, serving.hub.credentials, "bench")
    with Connection(serving.url, serving.owner_token or "") as owner:
        settings = {"address": "help@hub.test", "smtp": customers.url, "verify_sender": False}
        channel = {"name": "help", "kind": "email", "agent": "worker", "allow": ["*"], "settings": settings}
        applied = await asyncio.to_thread(owner.post, "/apply", {"agents": [{"name": "worker"}], "channels": [channel]})

        async def exchange(name: str, cites: str = "") -> str:
            conversation = await asyncio.to_thread(_exchange, serving, applied["tokens"][0]["token"], name, cites)
            await delivery_worker.drain()
            await sequencing.sequence_events(hub.store, hub.vault)
            return conversation

        await hub.store.write(copies.make, await exchange("first"), _texts(size // 2))
        for number in range(EXCHANGES_IN_THE_THREAD):
            thread = await exchange(f"thread-{number}", "thread-0" if number else "")
        await asyncio.to_thread(owner.patch, "/channels/help", {"policy": {"reply": "hold"}})
        for number in range(HELD):
            await exchange(f"held-{number}")
    await delivery_worker.stop()
    while not ((batch := await hub.searcher.step()) and batch.is_last):
        pass
    await hub.store.write(copies.analyse)
    return {
        "The first page": ("/", "Approve and send", HELD),
        "A thread": (f"/conversations/{thread}", 'class="bubble', 2 * EXCHANGES_IN_THE_THREAD),
        "A search for a rare word": (f"/search?q={RARE_WORD}", f"<mark>{RARE_WORD}", 2 * RARE_CONVERSATIONS),
        "The list of conversations": ("/conversations", "data-item", 50),
        "The board": ("/board", "data-item", 8),
    }


def _exchange(serving: serve.Serving, agent_token: str, name: str, cites: str) -> str:
    assert serving.smtp
    sender = f"{cites or name}@customer.test"
    headers = f"From: {sender}\r\nSubject: Order\r\nMessage-ID: <{name}@customer.test>\r\n"
    headers += f"In-Reply-To: <{cites}@customer.test>\r\n" if cites else ""
    with smtplib.SMTP(*serving.smtp, local_hostname="localhost") as smtp:
        smtp.sendmail(sender, ["help@hub.test"], f"{headers}\r\nWhere is order {name}?\r\n")
    with Connection(serving.url, agent_token) as agent:
        claim: dict[str, Any] = agent.post("/tasks/claim")
    with Connection(serving.url, claim["token"]) as task:
        task.post("/outbox", {"text": "It ships today."}, key="answer")
        return str(task.post(f"/tasks/{claim['task']['id']}/complete")["conversation"])


def _texts(count: int) -> list[str]:
    """Seeded, with the word frequencies of prose."""
    chance = random.Random(8)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = [" ".join(chance.choices(words, cum_weights=weights, k=WORDS_IN_A_MESSAGE)) for _ in range(count)]
    for number in chance.sample(range(count), RARE_CONVERSATIONS):
        texts[number] += f" {RARE_WORD}"
    return texts
