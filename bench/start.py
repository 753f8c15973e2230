"""How soon a hub works, how long `letterlock reply` takes, and how much memory an idle mail hub keeps."""

import asyncio
import compileall
import os
import re
import smtplib
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx

from bench import effort, hub, release, targets
from bench.machine import CannotMeasure
from bench.providers import Mail

IDLE_SECONDS = 3.0
PATIENCE_SECONDS = 30.0
FIGURES = {
    "first start": "A first start, until the API has set up a channel, s",
    "first memory": "Idle memory after that start, MB",
    "announced": "A later start, until it says that it is ready, s",
    "serve": "The same, until a mail is taken and claimed, s",
    "first reply": "The first `letterlock reply`, s",
    "reply": "A later `letterlock reply`, s",
    "idle memory": "Idle memory after that start, MB",
}


def run(scratch: Path) -> list[str]:
    checkout = Path(__file__).parents[1]
    for package in (checkout / "letterlock", *checkout.glob("*/letterlock_*")):
        compileall.compile_dir(package, quiet=1)  # An installation has its bytecode, and a checkout may not.
    builds = asyncio.run(_measure(scratch))
    print(f"| Median | {release.VERSION} | This build | Ratio |\n|---|---|---|---|")
    missed = []
    for name, wording in FIGURES.items():
        old, new = (median(build.figures[name]) for build in builds)
        print(f"| {wording} | {old:.3g} | {new:.3g} | {new / old:.2f} |")
        missed += targets.judge(name, new / old) if name in targets.TARGETS else []
    return missed


async def _measure(scratch: Path) -> list["Build"]:
    async with (relay := Mail()).running([]):
        builds = [Build(release.python(), scratch / "old", relay), Build(sys.executable, scratch / "new", relay)]
        for build in builds:
            await asyncio.to_thread(build.start_first)
        for build in effort.in_turns(builds, effort.size(7, quick=3)):
            await asyncio.to_thread(build.start_again)
    return builds


class Build:
    def __init__(self, python: str, home: Path, relay: Mail) -> None:
        self._python, self._home, self._relay = python, home, relay
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(("LETTERLOCK_", "OTEL_"))}
        self._env["LETTERLOCK_HOME"] = str(home)
        self._agent_token = ""
        self.figures: defaultdict[str, list[float]] = defaultdict(list)

    def start_first(self) -> None:
        began = time.perf_counter()
        with hub.running(self._home, python=self._python) as served:
            self.figures["first start"].append(time.perf_counter() - began)
            served.call("PATCH", "/channels/support", json={"settings": self._relay.settings})
            self._agent_token = served.agent_token
            self._reply(served, *self._take_a_mail(served))
            self.figures["first memory"].append(_idle_megabytes(served))

    def start_again(self) -> None:
        with httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False) as http:
            began = time.perf_counter()
            with self._serving(http) as served:
                self.figures["announced"].append(time.perf_counter() - began)
                taken = self._take_a_mail(served)
                self.figures["serve"].append(time.perf_counter() - began)
                self.figures["first reply"].append(self._reply(served, *taken))
                if len(self.figures["idle memory"]) < effort.size(3, quick=1):
                    self.figures["idle memory"].append(_idle_megabytes(served))
                self.figures["reply"].append(self._reply(served, *self._take_a_mail(served)))

    @contextmanager
    def _serving(self, http: httpx.Client) -> Iterator[hub.Hub]:
        """The client is made beforehand, since that takes time."""
        with hub.started(self._home, None, hub.SERVE, self._python) as (pid, printed):
            ((url, smtp_port),) = re.findall(r"API at (\S+), SMTP at \S+:(\d+)", printed)
            http.base_url = httpx.URL(f"{url}/v1")
            yield hub.Hub(pid, int(smtp_port), http)

    def _take_a_mail(self, served: hub.Hub) -> tuple[int, str, str]:
        """Return the customer's number, and the id and the token of the claimed task."""
        sender = f"{(customer := len(self._relay.answers))}@customer.test"
        question = f"Where is my order {customer}?"
        headers = f"From: {sender}\r\nTo: {hub.MAILBOX}\r\nSubject: My order\r\nMessage-ID: <question.{sender}>\r\n"
        with smtplib.SMTP("127.0.0.1", served.smtp_port, "customer.test", PATIENCE_SECONDS) as smtp:
            smtp.sendmail(sender, hub.MAILBOX, f"{headers}Content-Type: text/plain; charset=utf-8\r\n\r\n{question}")
        claim = served.call("POST", "/tasks/claim", json={"wait": 10}, headers=_bearer(self._agent_token))
        if [message["text"].strip() for message in claim["messages"]] != [question]:
            raise CannotMeasure("The agent claimed something other than the mail.")
        return customer, claim["task"]["id"], claim["token"]

    def _reply(self, served: hub.Hub, customer: int, task: str, token: str) -> float:
        """Return the command's seconds."""
        env = self._env | {"LETTERLOCK_URL": served.url, "LETTERLOCK_TOKEN": token}
        command = [self._python, "-m", "letterlock", "reply", answer := "It leaves our warehouse today."]
        began = time.perf_counter()
        ended = subprocess.run(command, cwd=self._home.parent, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - began
        if ended.returncode:
            raise CannotMeasure(f"`letterlock reply` failed: {ended.stderr.strip()}")
        while not self._relay.answers[customer] and time.perf_counter() < began + PATIENCE_SECONDS:
            time.sleep(0.01)
        if [answer in text for text in self._relay.texts_for(customer)] != [True]:
            raise CannotMeasure("The relay did not get the reply once.")
        served.call("POST", f"/tasks/{task}/complete", headers=_bearer(token))
        return seconds


def _idle_megabytes(served: hub.Hub) -> float:
    time.sleep(IDLE_SECONDS)
    return float(sum(each.memory_info().rss for each in served.processes()) / 1e6)


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
