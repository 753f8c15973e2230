"""A real `letterlock serve` with its default settings, one agent and one mailbox."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from bench.machine import CannotMeasure

DOMAIN = "hub.test"
MAILBOX = f"help@{DOMAIN}"
QUIET_SECONDS, QUIET_CPU_SECONDS = 1.5, 0.05
SERVE = ("serve", "--http", "127.0.0.1:0", "--smtp", "127.0.0.1:0")


@dataclass
class Hub:
    pid: int
    smtp_port: int
    http: httpx.Client
    agent_token: str = ""
    _last_task: str | None = None

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.http.request(method, path, **options).raise_for_status().json()

    def finish_ledger(self) -> None:
        """Reading the ledger does the numbering that the hub would otherwise do a moment later."""
        self.call("GET", "/events", params={"limit": 1})

    def expect_new_tasks(self, count: int) -> None:
        """A mail that was taken for a duplicate, ignored, or joined to another was cheaper than it should be."""
        found: list[Any] = []
        while True:
            after = {"after": self._last_task} if self._last_task else {}
            if not (page := self.call("GET", "/tasks", params={"state": "ready", **after})["items"]):
                break
            found += page
            self._last_task = page[-1]["id"]
        if (distinct := len({task["conversation"] for task in found})) != count:
            raise CannotMeasure(f"{count} mails became {distinct} tasks that are ready.")

    def expect_a_claim(self) -> None:
        claim = self.http.post("/tasks/claim", headers={"Authorization": f"Bearer {self.agent_token}"})
        if claim.status_code != 200 or len(claim.json()["messages"]) != 1:
            raise CannotMeasure("The agent could not claim a task of one mail.")

    @property
    def url(self) -> str:
        return str(self.http.base_url).removesuffix("/v1/")

    @property
    def owner_token(self) -> str:
        return self.http.headers["Authorization"].removeprefix("Bearer ")

    def processes(self) -> list[psutil.Process]:
        own = psutil.Process(self.pid)
        return [own, *own.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:4]) for each in self.processes())

    def wait_until_quiet(self) -> None:
        """Until the indexes have caught up. They look for work once a second."""
        before, after = -1.0, self.cpu_seconds()
        while after - before > QUIET_CPU_SECONDS:
            time.sleep(QUIET_SECONDS)
            before, after = after, self.cpu_seconds()

    def peak_megabytes(self) -> float:
        statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in self.processes())
        return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) * 1024 / 1e6


@contextmanager
def running(
    home: Path, database_url: str | None = None, *, python: str = sys.executable, **variables: str
) -> Iterator[Hub]:
    with started(home, database_url, SERVE, python, **variables) as (pid, printed):
        (token,) = re.findall(r"LETTERLOCK_TOKEN=(\S+)", printed)
        with reaching(pid, printed, token) as hub:
            hub.agent_token = hub.call("POST", "/agents", json={"name": "triage"})["token"]
            channel = {"name": "support", "kind": "email", "agent": "triage", "allow": ["*"]}
            hub.call("POST", "/channels", json=channel | {"settings": {"address": MAILBOX, "verify_sender": False}})
            yield hub


@contextmanager
def reaching(pid: int, printed: str, token: str) -> Iterator[Hub]:
    ((url, smtp_port),) = re.findall(r"API at (\S+), SMTP at \S+:(\d+)", printed)
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=60, trust_env=False) as http:
        yield Hub(pid, int(smtp_port), http)


@contextmanager
def started(
    home: Path, database_url: str | None, arguments: Sequence[str], python: str, **variables: str
) -> Iterator[tuple[int, str]]:
    """Yield the id of a node's process, and what it printed until it was ready."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("LETTERLOCK_", "OTEL_"))}
    env |= {"LETTERLOCK_HOME": str(home), "LETTERLOCK_DATABASE_URL": database_url or "", **variables}
    command, log = [python, "-m", "letterlock", *arguments], home.with_suffix(".log")
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=home.parent, env=env, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        try:
            yield process.pid, _announced(process, log)
        finally:
            process.terminate()


def _announced(process: subprocess.Popen[str], log: Path) -> str:
    printed = ""
    for line in process.stdout or ():
        printed += line
        if " is ready" in line:
            return printed
    raise CannotMeasure(f"The hub did not start: {log.read_text().strip()}")
