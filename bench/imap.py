"""How fast a hub catches up on a mailbox's backlog, beside an earlier release. Old mail costs almost nothing."""

import os
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import dovecot, effort, hub, release, targets
from bench.machine import CannotMeasure
from letterlock_client.units import DAY

THIS_BUILD = "This build"
OLD = 20_000
MAIL_BYTES = 4096
MOST_MEGABYTES = 200
PATIENCE_SECONDS = 600


class Case(NamedTuple):
    build: str
    new: int = 0
    old: int = 0


def run(scratch: Path) -> list[str]:
    rounds, backlog = effort.size(2, quick=1), effort.size(5_000, quick=2_500)
    ours, former = Case(THIS_BUILD, backlog), Case(release.VERSION, backlog)
    cases = [former, ours, *effort.size([Case(THIS_BUILD, old=OLD)], quick=[])]
    results: dict[Case, list[tuple[float, float]]] = {case: [] for case in cases}
    with dovecot.running(scratch / "dovecot") as server:
        for number, case in enumerate(effort.in_turns(cases, rounds)):
            name, python = f"turn{number}", sys.executable if case.build == THIS_BUILD else release.python()
            server.fill(name, _mails(case.new or case.old), time.time() - (400 * DAY if case.old else 0))
            results[case].append(_catch_up(scratch / name, python, server, name, case.new))

    print(f"Rounds: {rounds}, each with a fresh hub on SQLite and a fresh mailbox on Dovecot {dovecot.version()}.\n")
    print("| Hub | The mailbox holds | Seconds, median | Range | Peak memory |\n|---|---|---|---|---|")
    seconds = {case: [taken for taken, _ in each] for case, each in results.items()}
    peaks = {case: max(peak for _, peak in each) for case, each in results.items()}
    for case, taken in seconds.items():
        holds = f"{case.new:,} new mails" if case.new else f"{case.old:,} old mails"
        spread = f"{min(taken):.2f} to {max(taken):.2f}"
        print(f"| {case.build} | {holds} | {median(taken):.2f} | {spread} | {peaks[case]:.0f} MB |")
    peak = max(each for case, each in peaks.items() if case != former)
    misses = [f"reading a mailbox took {peak:.0f} MB, not under {MOST_MEGABYTES}"] * (peak >= MOST_MEGABYTES)
    return misses + targets.judge("imap", median(seconds[former]) / median(seconds[ours]))


def _catch_up(home: Path, python: str, server: dovecot.Dovecot, username: str, new: int) -> tuple[float, float]:
    """Return the seconds from connecting the mailbox until all of it is read, and the hub's peak megabytes."""
    change = {
        "settings": {"imap": f"imap://127.0.0.1:{server.port}", "username": username},
        "secrets": {"password": dovecot.PASSWORD},
        "since": datetime.fromtimestamp(time.time() - DAY, UTC).isoformat(),
    }
    with hub.running(home, python=python) as running:
        os.sync()  # Writing the mailbox is not the hub's to pay for.
        started = time.perf_counter()
        running.call("PATCH", "/channels/support", json=change)
        while not _has_read(running, new):
            if time.perf_counter() - started > PATIENCE_SECONDS:
                raise CannotMeasure(f"The hub did not read the mailbox: {_health(running)['detail']}")
            time.sleep(0.05)
        seconds, peak = time.perf_counter() - started, running.peak_megabytes()
        running.expect_new_tasks(new)
    return seconds, peak


def _has_read(running: hub.Hub, new: int) -> bool:
    if not new:
        return _health(running)["status"] == "ok"
    newest = running.call("GET", "/tasks", params={"order": "desc", "limit": 1})["items"]
    return bool(newest) and newest[0]["title"] == f"Order {new - 1}"


def _health(running: hub.Hub) -> dict[str, str]:
    return dict(running.call("GET", "/channels/support")["health"])


def _mails(count: int) -> Iterator[bytes]:
    body = ("Where is my order? " * 4 + "\n") * (MAIL_BYTES // 77)
    for number in range(count):
        headers = f"From: ada@customer.test\nTo: {hub.MAILBOX}\nMessage-ID: <{number}@customer.test>"
        yield f"{headers}\nSubject: Order {number}\n\n{body}".encode()
