"""How soon `letterlock up` answers on the local Telegram, and with how much memory and CPU, beside `serve`."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench import doubling
from bench.machine import CannotMeasure
from letterlock_connectors.telegram.testing import LocalTelegram

LAUNCHES = 5
ANSWERS = 20
MOST_MEGABYTES = 200
MOST_SECONDS = 3
MOST_CPU_MS = 50


def run(scratch: Path) -> list[str]:
    with LocalTelegram() as telegram, doubling.model() as model_url:
        options = ["--channel=telegram", f"--setting=api_url={telegram.url}", f"--model-url={model_url}"]
        with _started(scratch / "up", "up", "--json", *options, TELEGRAM_BOT_TOKEN=telegram.token) as first:
            telegram.say(json.loads(_line(first, "code"))["code"])
            doubling.until(lambda: bool(telegram.posted), "The bot did not confirm the pairing.")
        with _started(scratch / "serve", "serve", "--smtp=off") as hub:
            _line(hub, "is ready")
        return _measure(scratch, telegram)


def _measure(scratch: Path, telegram: LocalTelegram) -> list[str]:
    ready, ready_cpu, first, first_cpu = [], [], [], []
    for launch in range(LAUNCHES):
        began = time.monotonic()
        with _started(scratch / "serve", "serve", "--smtp=off") as hub:
            _line(hub, "is ready")
            ready.append(time.monotonic() - began)
            ready_cpu.append(_cpu_seconds(hub.pid))
            alone = _peak_megabytes(hub.pid)
        began = time.monotonic()
        with _started(scratch / "up", "up") as up:
            doubling.ask(telegram, launch)
            first.append(time.monotonic() - began)
            first_cpu.append(_cpu_seconds(up.pid))
    with _started(scratch / "up", "up") as up:
        doubling.ask(telegram, LAUNCHES)
        before = _cpu_seconds(up.pid)
        for number in range(ANSWERS):
            doubling.ask(telegram, 100 + number)
        cpu_ms, megabytes = (_cpu_seconds(up.pid) - before) / ANSWERS * 1000, _peak_megabytes(up.pid)
    if (extra := len(telegram.posted) - (2 + LAUNCHES + ANSWERS)) != 0:
        raise CannotMeasure(f"The bot posted {extra} messages more than it was asked for.")
    print("| Command | From launch, median | Range | CPU until then | Peak memory | CPU for an answer |")
    print("|---|---|---|---|---|---|")
    print(f"| `serve`, until it is ready | {_times(ready, ready_cpu)} | {alone:.0f} MB | |")
    print(f"| `up`, until its first answer | {_times(first, first_cpu)} | {megabytes:.0f} MB | {cpu_ms:.0f} ms |")
    targets = {
        f"`up` holds under {MOST_MEGABYTES} MB": megabytes < MOST_MEGABYTES,
        f"`up` answers within {MOST_SECONDS} s of a second launch": median(first) <= MOST_SECONDS,
        f"`up` spends at most {MOST_CPU_MS} ms of CPU on an answer": cpu_ms <= MOST_CPU_MS,
    }
    return [target for target, is_met in targets.items() if not is_met]


def _times(seconds: list[float], cpu: list[float]) -> str:
    return f"{median(seconds):.2f} s | {min(seconds):.2f} to {max(seconds):.2f} s | {median(cpu):.2f} s"


@contextmanager
def _started(home: Path, *arguments: str, **variables: str) -> Iterator[subprocess.Popen[str]]:
    ours = ("LETTERLOCK_", "OTEL_", "MODEL_API_KEY", "TELEGRAM_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | variables
    env |= {"LETTERLOCK_HOME": str(home), "LETTERLOCK_HTTP": "127.0.0.1:0", "LETTERLOCK_LOG_LEVEL": "warning"}
    command = [sys.executable, "-m", "letterlock", *arguments]
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def _line(process: subprocess.Popen[str], words: str) -> str:
    if (line := next((each for each in process.stdout or () if words in each), None)) is None:
        raise CannotMeasure("The hub did not start.")
    return line


def _family(pid: int) -> list[Path]:
    """The folders in /proc of a process and all that descend from it."""
    children = (child for each in Path(f"/proc/{pid}/task").glob("*/children") for child in each.read_text().split())
    return [Path(f"/proc/{pid}"), *(each for child in children for each in _family(int(child)))]


def _cpu_seconds(pid: int) -> float:
    """With that of children that have ended."""
    fields = ((each / "stat").read_text().rpartition(")")[2].split()[11:15] for each in _family(pid))
    return sum(int(ticks) for some in fields for ticks in some) / os.sysconf("SC_CLK_TCK")


def _peak_megabytes(pid: int) -> float:
    found = (re.findall(r"VmHWM:\s+(\d+)", (each / "status").read_text()) for each in _family(pid))
    return sum(int(kibibytes) for some in found for kibibytes in some) * 1024 / 1e6
