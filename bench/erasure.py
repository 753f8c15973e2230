"""How the time and memory of an export and an erasure grow with the workspace, in a hub that serves."""

import json
import random
import re
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from email.message import EmailMessage
from functools import partial
from pathlib import Path

from bench import hub, postgres
from bench.hub import Hub
from bench.machine import CannotMeasure
from letterlock_connectors.email.incoming.parse import for_channel, read_mail
from letterlock_hub.channels.table import every_channel
from letterlock_hub.inbox import receiving
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_ops.home import open_hub
from letterlock_ops.settings import Settings

FEW, MANY = 500, 5_000
BATCH = 250
MOST_MEMORY_RATIO = 1.5
MOST_WAIT_RATIO = 2
LEAST_WAIT = 0.05
"""Below this, the longest wait is chance."""
PAUSE_SECONDS = 0.002
JOBS_BETWEEN_POLLS = 10
QUIET_SECONDS = 0.5

_REGULAR = "regular@customer.test"
"""Wrote every tenth mail. Everyone else wrote one."""

_Figures = dict[str, tuple[float, float]]


def run(scratch: Path) -> list[str]:
    rows, missed = [], []
    for database in ("SQLite", "PostgreSQL"):
        (few, shorter), (many, wait) = (_measure(scratch / f"{database}-{n}", database, n) for n in (FEW, MANY))
        if wait > MOST_WAIT_RATIO * max(shorter, LEAST_WAIT):
            missed.append(f"During an erasure on {database} a write waits {wait:.2f} s, and {shorter:.2f} s at a tenth")
        for what, (seconds, megabytes) in many.items():
            name, (fewer_seconds, fewer_megabytes) = f"{what}, {database}", few[what]
            memory = f"{fewer_megabytes:.0f} and {megabytes:.0f} MB"
            rows.append(f"| {name} | {fewer_seconds:.1f} s | {seconds:.1f} s | {memory} |")
            if megabytes > fewer_megabytes * MOST_MEMORY_RATIO:
                missed.append(f"{name} takes {memory}")
    print(f"\n| Work | {FEW:,} messages | {MANY:,} | Peak memory |\n|---|---|---|---|", *rows, sep="\n")
    return missed


def _measure(home: Path, database: str, count: int) -> tuple[_Figures, float]:
    """Also return the longest wait of a write during the erasures."""
    server = nullcontext() if database == "SQLite" else postgres.running(home.with_suffix(".data"))
    with server as url, hub.running(home, url) as running:
        _fill(Settings.model_validate({"home": home, "database_url": url, "vault_key": None}), count)
        running.finish_ledger()
        waits: list[float] = []
        figures = {
            "Export as mbox": _timed(running, lambda: _export_mbox(running, count)),
            "Export as JSON lines": _timed(running, lambda: _export_lines(running, count)),
            "Erase one mail's sender": _timed(running, lambda: waits.extend(_erase(running, _sender(1), 1))),
            "Erase a tenth": _timed(running, lambda: waits.extend(_erase(running, _REGULAR, count // 10))),
        }
        size = "" if url else f" ({(home / 'letterlock.db').stat().st_size / 1e6:.0f} MB)"
        print(f"{database}, {count:,} messages{size}: a write waited up to {max(waits):.3f} s.", flush=True)
        for file in () if url else home.glob("letterlock.db*"):
            if re.search(rb"ada1@|regular", file.read_bytes()):
                raise CannotMeasure(f"{file.name} still has an erased address.")
        return figures, max(waits)


def _timed(running: Hub, work: Callable[[], None]) -> tuple[float, float]:
    """Return its seconds, and the hub's peak in megabytes while it ran."""
    _let_the_indexes_catch_up(running)
    Path(f"/proc/{running.pid}/clear_refs").write_text("5")
    began = time.perf_counter()
    work()
    return time.perf_counter() - began, running.peak_megabytes()


def _let_the_indexes_catch_up(running: Hub) -> None:
    def ticks() -> int:
        return sum(map(int, Path(f"/proc/{running.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    running.call("GET", "/messages", params={"q": "order", "limit": 1})
    before, now = -1000, ticks()
    while now - before > 3:
        time.sleep(QUIET_SECONDS)
        before, now = now, ticks()


def _export_mbox(running: Hub, count: int) -> None:
    with running.http.stream("POST", "/exports", json={"format": "mbox"}) as answer:
        found = sum(line.startswith("X-Letterlock-Message:") for line in answer.iter_lines())
    _expect(found, count)


def _export_lines(running: Hub, count: int) -> None:
    with running.http.stream("POST", "/exports", json={"format": "jsonl"}) as answer:
        (end,) = (line for line in answer.iter_lines() if line.startswith('{"type":"end"'))
    _expect(json.loads(end)["data"]["counts"]["message"], count)


def _erase(running: Hub, address: str, count: int) -> list[float]:
    """Return the seconds of each job that was queued meanwhile."""
    erasure, waits = running.call("POST", "/erasures", json={"correspondent": address}), []
    while erasure["state"] != "done":
        began = time.perf_counter()
        running.call("POST", "/tasks", json={"agent": "triage"})
        waits.append(time.perf_counter() - began)
        time.sleep(PAUSE_SECONDS)
        if len(waits) % JOBS_BETWEEN_POLLS == 0:
            erasure = running.call("GET", f"/erasures/{erasure['id']}")
    _expect(erasure["counts"]["messages"], count)
    return waits


def _expect(found: int, count: int) -> None:
    if found != count:
        raise CannotMeasure(f"The hub dealt with {found} messages, and not {count}.")


def _fill(settings: Settings, count: int) -> None:
    opened, _ = open_hub(settings)
    with closing(opened.store):
        for first in range(0, count, BATCH):
            opened.store.submit_write(partial(_take_mails, keys=opened.vault, first=first)).result()


def _take_mails(tx: Transaction, keys: Vault, first: int) -> None:
    (channel,) = every_channel(tx)
    for number in range(first, first + BATCH):
        mail = for_channel(read_mail(_mail(number)), channel.settings, channel.account)
        receiving.receive(tx, keys, channel, channel.account, mail)


def _sender(number: int) -> str:
    return f"ada{number}@customer.test" if number % 10 else _REGULAR


def _mail(number: int) -> bytes:
    seeded = random.Random(number)
    head, text = f"From: {_sender(number)}\r\nSubject: Order\r\n", seeded.randbytes(860).hex(" ", 3)
    if number % 10:
        return f"{head}\r\n{text}".encode()
    (body := EmailMessage()).set_content(text)
    body.add_attachment(seeded.randbytes(20_000), "application", "pdf", filename="order.pdf")
    return head.encode() + body.as_bytes()
