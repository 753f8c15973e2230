"""Each feature through each interface, at its usual size and at ten times that, with the slowest first."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

import httpx

from bench import doubling, hub
from bench.feature_cases import FEATURES, Case, Scene, nothing
from bench.machine import CannotMeasure
from letterlock_client import Client
from letterlock_connectors.telegram.testing import LocalTelegram

SIZES = (1, 10)
ROUNDS = 3
MOST_GROWTH = 12
ANSWERING = "Answer a chat after 10 messages"
_NUMBERS = count(1)
_DOUBLER = r"""
newest=$(sed -n 's/.*What is \([0-9]*\) doubled.*/\1/p' | sort -n | tail -1)
"$0" -m letterlock reply "It is $((2 * newest))."
"""


class Interfaces:
    """Each method makes one case's call, and returns what the user sees."""

    def __init__(self, served: hub.Hub, stack: ExitStack) -> None:
        self._url, self._http, self._stack, self._clients = served.url, served.http, stack, dict[str, Client]()
        self._browser = stack.enter_context(httpx.Client(base_url=served.url, trust_env=False))
        csrf = re.findall(r'name="csrf" value="(\w+)"', self._browser.get("/sign-in").text)[0]
        self._browser.post("/sign-in", data={"csrf": csrf, "token": served.owner_token})

    def of(self, case: Case) -> dict[str, Callable[[Case], str]]:
        ways = {"HTTP": self.http, "Client": self.client, "MCP": self.mcp, "CLI": self.cli, "Console": self.console}
        lacking = {"Client": not case.is_json, "MCP": not case.tool, "CLI": not case.command, "Console": not case.page}
        return {name: way for name, way in ways.items() if not lacking.get(name)}

    def http(self, case: Case) -> str:
        headers = {"Authorization": f"Bearer {case.token}", "Idempotency-Key": os.urandom(8).hex()}
        return self._http.request(case.call.method, case.call.path, headers=headers, **case.call.parts).text

    def client(self, case: Case) -> str:
        if case.token not in self._clients:
            self._clients[case.token] = self._stack.enter_context(Client(self._url, case.token))
        method, path, fields = case.call
        if method == "GET":
            return json.dumps(self._clients[case.token].request(method, f"{path}?{httpx.QueryParams(fields)}"))
        return json.dumps(self._clients[case.token].request(method, path, fields, key=os.urandom(8).hex()))

    def mcp(self, case: Case) -> str:
        params = {"name": case.tool, "arguments": case.arguments}
        headers = {"Authorization": f"Bearer {case.token}", "Accept": "application/json, text/event-stream"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        result = self._http.post(f"{self._url}/mcp", json=body, headers=headers).json()["result"]
        if result.get("isError"):
            raise CannotMeasure(f"{case.tool} failed: {result['content']}")
        return str(result["content"][0]["text"])

    def cli(self, case: Case) -> str:
        env = {"PATH": os.defpath, "LETTERLOCK_URL": self._url, "LETTERLOCK_TOKEN": case.token}
        command = [sys.executable, "-m", "letterlock", *case.command]
        ended = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return ended.stdout + ended.stderr

    def console(self, case: Case) -> str:
        return self._browser.get(case.page).text


def run(scratch: Path) -> list[str]:
    with ExitStack() as stack:
        served, telegram = stack.enter_context(hub.running(scratch / "home")), stack.enter_context(LocalTelegram())
        interfaces, times = Interfaces(served, stack), dict[tuple[str, str], list[float]]()
        served.call(
            "POST",
            "/channels",
            json={"name": "chat", "agent": "triage", "allow": ["*"], **telegram.channel()},
        )
        for size in SIZES:
            scene = Scene(served, telegram, size)
            if size == SIZES[0]:
                least = _timed(interfaces, nothing, scene)
            for feature in FEATURES:
                for way, seconds in _timed(interfaces, feature, scene).items():
                    times.setdefault((feature.__doc__ or "", way), []).append(seconds)
            for way, seconds in _answered(served, telegram, scene.close(telegram)).items():
                times.setdefault((ANSWERING, way), []).append(seconds)
        least |= dict.fromkeys(("Runner", "Built-in agent"), least["HTTP"])
    print(f"Medians of {ROUNDS}, in milliseconds. The cheapest call takes", end=" ")
    print(", ".join(f"{seconds * 1000:.1f} by {way}" for way, seconds in least.items()), end=".\n\n")
    print(
        "| Feature, at its usual size | Interface | Usual | Ten times | Beyond the cheapest call |\n" + "|---" * 5 + "|"
    )
    for (name, way), (small, large) in sorted(times.items(), key=lambda row: least[row[0][1]] - row[1][1]):
        print(f"| {name} | {way} | {small * 1000:.1f} | {large * 1000:.1f} | {(large - least[way]) * 1000:.1f} |")
    return [
        f"'{name}' by {way} takes {large / small:.0f} times as long at ten times the size"
        for (name, way), (small, large) in times.items()
        if large > MOST_GROWTH * small
    ]


def _timed(interfaces: Interfaces, feature: Callable[[Scene], Case], scene: Scene) -> dict[str, float]:
    """A round before the timed ones loads whatever the feature needs."""
    times = dict[str, list[float]]()
    for way, use in interfaces.of(feature(scene)).items():
        for _ in range(ROUNDS + 1):
            case = feature(scene)
            began = perf_counter()
            seen = use(case)
            times.setdefault(way, []).append(perf_counter() - began)
            if not re.search(case.shows, seen):
                raise CannotMeasure(f"'{feature.__doc__}' by {way} gave: {seen[:500]}")
    return {way: median(each[1:]) for way, each in times.items()}


def _answered(served: hub.Hub, telegram: LocalTelegram, chat: int) -> dict[str, float]:
    env = {"PATH": os.defpath, "LETTERLOCK_URL": served.url, "LETTERLOCK_TOKEN": served.agent_token}
    env["LETTERLOCK_OWNER_TOKEN"] = served.owner_token  # So that the agent can add its model's connection.
    times = dict[str, list[float]]()
    with doubling.model() as model_url:
        ways = {
            "Runner": ["--", "sh", "-c", _DOUBLER, sys.executable],
            "Built-in agent": ["--model-url", model_url, "--model=scripted"],
        }
        for way, arguments in ways.items():
            command = [sys.executable, "-m", "letterlock", "run", *arguments]
            with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as runner:
                try:
                    for _ in range(ROUNDS + 1):
                        sleep(1)  # Telegram allows a chat one message a second.
                        began = perf_counter()
                        doubling.ask(telegram, next(_NUMBERS), chat)
                        times.setdefault(way, []).append(perf_counter() - began)
                finally:
                    sleep(0.5)  # So that it completes its last task.
                    runner.terminate()
    return {way: median(each[1:]) for way, each in times.items()}
