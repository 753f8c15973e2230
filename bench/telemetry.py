"""What tracing costs, whatever the collector does, and what a scrape costs in a full hub."""

import os
import smtplib
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import uvloop

from bench import copies, hub, postgres
from bench.machine import CannotMeasure
from letterlock_client import models as wire
from letterlock_hub.tasks import jobs
from letterlock_hub.tasks.table import tasks
from letterlock_ops.home import open_hub
from letterlock_ops.settings import Settings
from letterlock_ops.telemetry import readings
from letterlock_service import claims, completing, setup

ROUNDS = 7
MAILS = 200
FINISHED = 1_000_000
BACKLOG = 100_000
SCRAPES = 21
MOST_RATIO = 1.25
"""Of the time with a collector that is away, to that with one that is well."""
MOST_SCRAPE_RATIO = 3.0


def run(scratch: Path) -> list[str]:
    missed = _tracing(scratch)
    print(f"\nMedians of {SCRAPES} readings for /metrics, in milliseconds.\n")
    print(f"| Database | One task | {FINISHED:,} finished | And {BACKLOG:,} ready |\n|---|---|---|---|")
    missed += uvloop.run(_scrapes("SQLite", scratch, None))
    with postgres.running(scratch / "postgres") as url:
        return missed + uvloop.run(_scrapes("PostgreSQL", scratch, url))


class _Collector(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    exports = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        _Collector.exports += 1
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def _collectors() -> Iterator[dict[str, str]]:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Collector) as well,
        socket.create_server(("127.0.0.1", 0)) as hanging,
        socket.socket() as refusing,
    ):
        refusing.bind(("127.0.0.1", 0))
        threading.Thread(target=well.serve_forever, daemon=True).start()
        sockets = {"Well": well.socket, "Hanging": hanging, "Refusing": refusing}
        try:
            yield {"None": ""} | {name: f"http://127.0.0.1:{each.getsockname()[1]}" for name, each in sockets.items()}
        finally:
            well.shutdown()


def _tracing(scratch: Path) -> list[str]:
    with ExitStack() as stack:
        endpoints = stack.enter_context(_collectors())
        stops = {name: stack.enter_context(ExitStack()) for name in endpoints}
        hubs = {
            name: stops[name].enter_context(hub.running(scratch / name, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint))
            for name, endpoint in endpoints.items()
        }
        rounds = [{name: _work(running, number) for name, running in hubs.items()} for number in range(ROUNDS + 1)][1:]
        if not _Collector.exports:
            raise CannotMeasure("The collector that is well got no spans.")
        print(f"Medians of {ROUNDS} rounds of {MAILS} mails, each received, claimed and completed.\n")
        print("| Collector | Time a mail | The hub's CPU a mail | Peak memory | Stop |\n|---|---|---|---|---|")
        seconds = {name: median(each[name][0] for each in rounds) for name in hubs}
        for name, running in hubs.items():
            cpu, peak = median(each[name][1] for each in rounds), running.peak_megabytes()
            began = time.perf_counter()
            stops[name].close()
            stop = time.perf_counter() - began
            print(f"| {name} | {seconds[name] * 1000:.1f} ms | {cpu * 1000:.1f} ms | {peak:.0f} MB | {stop:.1f} s |")
    return [
        f"work with a {name.lower()} collector takes {ratio:.2f} times as long"
        for name in ("Hanging", "Refusing")
        if (ratio := seconds[name] / seconds["Well"]) > MOST_RATIO
    ]


def _work(running: hub.Hub, round_number: int) -> tuple[float, float]:
    """Seconds for each mail, and the hub's CPU seconds."""
    began, cpu = time.perf_counter(), _cpu_seconds(running.pid)
    with smtplib.SMTP("127.0.0.1", running.smtp_port, "customer.test") as smtp:
        for number in range(MAILS):
            mail = f"From: ada@customer.test\r\nMessage-ID: <{round_number}.{number}@customer.test>\r\n\r\nHello?"
            smtp.sendmail("ada@customer.test", hub.MAILBOX, mail)
            claim = running.call("POST", "/tasks/claim", headers={"Authorization": f"Bearer {running.agent_token}"})
            holder = {"Authorization": f"Bearer {claim['token']}"}
            running.call("POST", f"/tasks/{claim['task']['id']}/complete", json={"no_reply": "A test."}, headers=holder)
    return (time.perf_counter() - began) / MAILS, (_cpu_seconds(running.pid) - cpu) / MAILS


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


async def _scrapes(database: str, scratch: Path, url: str | None) -> list[str]:
    opened, owner = open_hub(Settings(home=scratch / database, database_url=url, vault_key=None))
    assert owner is not None
    with closing(opened.store) as store:
        wanted = wire.Setup.model_validate({"agents": [{"name": "worker"}]})
        applied = await (await opened.call_as(owner.token)).write(setup.apply, opened.vault, wanted)
        agent = await opened.call_as(applied.tokens[0].token)
        await agent.write(jobs.add, wire.NewTask(), None)
        done = await agent.write(claims.claim, wire.ClaimRequest())
        assert isinstance(done, wire.Claim)
        await completing.complete(await opened.call_as(done.token), done.task.id, wire.Completion())
        (ready,), _ = await agent.write(jobs.add, wire.NewTask(), None)

        async def timed(expected: int) -> float:
            """The slower of a reading of the hub and one of the workspace."""
            await store.write(copies.analyse)
            times: dict[str | None, list[float]] = {None: [], agent.caller.workspace_id: []}
            for scope in [*times] * SCRAPES:
                began = time.perf_counter()
                reading = await store.read(readings.read, scope, None)
                times[scope].append((time.perf_counter() - began) * 1000)
                if reading.tasks.total() != expected:
                    raise CannotMeasure(f"A reading found {reading.tasks.total()} open tasks, not {expected}.")
            return max(map(median, times.values()))

        empty = await timed(1)
        await store.write(copies.of_row, tasks, done.task.id, FINISHED)
        full = await timed(1)
        await store.write(copies.of_row, tasks, ready.id, BACKLOG)
        print(f"| {database} | {empty:.1f} | {full:.1f} | {await timed(BACKLOG + 1):.0f} |", flush=True)
    miss = f"a scrape among {FINISHED:,} finished tasks on {database} costs {full / empty:.1f} times as much"
    return [miss] if full / empty > MOST_SCRAPE_RATIO else []
