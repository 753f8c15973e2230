"""What the console's pages cost with 10,000 messages, and with 1,000,000."""

import asyncio
import os
import random
import re
import smtplib
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import sqlalchemy as sa
import uvloop

from bench import copies, postgres
from bench.machine import CannotMeasure
from bench.pages import EXCHANGES_IN_THE_THREAD, HELD, RARE_CONVERSATIONS, Filled, Page, every_page
from letterlock import serve
from letterlock_client.connection import Connection
from letterlock_client.units import DAY
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from letterlock_hub.store import Statement, Transaction
from letterlock_ops import logs
from letterlock_ops.settings import Address, Settings
from letterlock_service.outcomes import summing
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.services import Services
from letterlock_workers.delivery import DeliveryWorker

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
SIZES = (max(2_000, round(10_000 * SCALE)), max(4_000, round(1_000_000 * SCALE)))
ROUNDS = 11
MOST_RATIO = 3
DAYS = 40
WORDS_IN_A_MESSAGE = 50
RARE = "zeppelin 🦩 東京 ?!? INV-1042 grace@rare.test"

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
            rounds = [[await _load(browser, pages[name]) for browser, pages in hubs] for _ in range(ROUNDS)]
            few, many = (median(each[hub] for each in rounds) * 1000 for hub in range(len(SIZES)))
            print(f"| {database} | {name} | {few:.1f} | {many:.1f} | {many / few:.2f} |", flush=True)
            if many / few > MOST_RATIO:
                missed.append(f"{name} on {database} takes {many / few:.1f} times as long, not {MOST_RATIO}")
    return missed


async def _load(browser: httpx.AsyncClient, page: Page) -> float:
    began = time.perf_counter()
    answer = await browser.get(page.path, headers={"Authorization": f"Bearer {page.token}"} if page.token else {})
    took = time.perf_counter() - began
    shown = answer.text.count(page.sign) if page.sign else 0
    if answer.status_code != 200 or not (shown if page.count is None else shown == page.count):
        raise CannotMeasure(f"{page.path} answers {answer.status_code}, with {shown} of its {page.count} items.")
    return took


async def _fill(serving: serve.Serving, customers: LocalSmtpServer, size: int) -> dict[str, Page]:
    hub, delivery_worker = serving.hub, DeliveryWorker(serving.hub.store, serving.hub.credentials, "bench")
    with Connection(serving.url, serving.owner_token or "") as owner:
        settings = {"address": "help@hub.test", "smtp": customers.url, "verify_sender": False}
        channel = {"name": "help", "kind": "email", "agent": "worker", "allow": ["*"], "settings": settings}
        wanted = {"agents": [{"name": "worker"}, {"name": "retired"}], "channels": [channel]}
        applied = await asyncio.to_thread(owner.post, "/apply", wanted)
        tokens = {each["name"]: each["token"] for each in applied["tokens"]}

        async def exchange(name: str, cites: str = "") -> str:
            conversation = await asyncio.to_thread(_exchange, serving, tokens["worker"], name, cites)
            await delivery_worker.drain()
            await sequencing.sequence_events(hub.store, hub.vault)
            return conversation

        await hub.store.write(copies.make, await exchange("first"), _texts(size // 2), DAYS * DAY)
        await hub.store.write(_retire_the_oldest)
        for number in range(EXCHANGES_IN_THE_THREAD):
            thread = await exchange(f"thread-{number}", "thread-0" if number else "")
        await asyncio.to_thread(owner.patch, "/channels/help", {"policy": {"reply": "hold"}})
        for number in range(HELD):
            await exchange(f"held-{number}")
        newest = {
            name: (await asyncio.to_thread(owner.get, f"/{name}", order="desc", limit=1))["items"][0]["id"]
            for name in ("messages", "tasks", "outbox")
        }
    await delivery_worker.stop()
    await hub.store.write(copies.analyse)
    await summing.catch_up(hub.store)
    while not ((batch := await hub.searcher.step()) and batch.is_last):
        pass
    await hub.store.write(copies.analyse)
    tasks = size // 2 + 1 + EXCHANGES_IN_THE_THREAD + HELD
    return every_page(Filled(tokens | {"owner": serving.owner_token or ""}, thread, newest, tasks))


def _retire_the_oldest(tx: Transaction) -> None:
    """An agent and a channel that have only a few old conversations, so that a filter must look far back."""
    oldest = f"(SELECT id FROM conversations ORDER BY id LIMIT {RARE_CONVERSATIONS})"
    for change in (
        f"conversations SET agent = 'retired', channel = 'retired' WHERE id IN {oldest}",
        f"tasks SET agent = 'retired' WHERE conversation_id IN {oldest}",
        f"messages SET channel = 'retired', sender_address = 'old@customer.test' WHERE conversation_id IN {oldest}",
    ):
        tx.run(Statement(sa.text(f"UPDATE {change}")))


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


def _texts(count: int) -> Iterator[str]:
    """Seeded, with the word frequencies of prose. Half have "apple", and the other half "pear"."""
    chance = random.Random(8)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    prose = chance.choices(words, cum_weights=weights, k=min(2_000_000, count * WORDS_IN_A_MESSAGE))
    rare = set(chance.sample(range(count), RARE_CONVERSATIONS))
    for number in range(count):
        start = chance.randrange(len(prose) - WORDS_IN_A_MESSAGE)
        text = " ".join(prose[start : start + WORDS_IN_A_MESSAGE])
        text = f"Kindly {text}, {('apple', 'pear')[number % 2]}? Regards!{' 👍 京東' * (number % 10 == 0)}"
        yield f"{text} {RARE}" if number in rare else text
