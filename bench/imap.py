"""Catching up on a mailbox takes time in step with its backlog, in flat memory. Its old mail costs almost nothing."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from bench import dovecot, hub
from bench.machine import CannotMeasure
from letterlock_client.units import DAY

SMALL, LARGE, OLD = 500, 5_000, 20_000
ROUNDS = 3
MAIL_BYTES = 4096
MOST_TIMES_AS_LONG = 12
MOST_MEGABYTES = 200
PATIENCE_SECONDS = 600


def run(scratch: Path) -> list[str]:
    cases = [(SMALL, 0), (LARGE, 0), (0, OLD)]
    results: dict[tuple[int, int], list[tuple[float, float]]] = {case: [] for case in cases}
    with dovecot.running(scratch / "dovecot") as server:
        for number in range(ROUNDS):
            for new, old in cases:
                name = f"round{number}-{new}-{old}"
                server.fill(name, _mails(new or old), time.time() - (400 * DAY if old else 0))
                results[new, old].append(_catch_up(scratch / name, server, name, new))

    print(f"{ROUNDS} rounds, each with a fresh hub on SQLite and a fresh mailbox on Dovecot {dovecot.version()}.\n")
    print("| The mailbox holds | Seconds, median | Range | Peak memory |\n|---|---|---|---|")
    seconds = {case: [taken for taken, _ in rounds] for case, rounds in results.items()}
    peaks = {case: max(peak for _, peak in rounds) for case, rounds in results.items()}
    for (new, old), taken in seconds.items():
        holds, spread = f"{new:,} new mails" if new else f"{old:,} old mails", f"{min(taken):.2f} to {max(taken):.2f}"
        print(f"| {holds} | {median(taken):.2f} | {spread} | {peaks[new, old]:.0f} MB |")
    ratio, peak = median(seconds[LARGE, 0]) / median(seconds[SMALL, 0]), max(peaks.values())
    print(f"\n{LARGE:,} take {ratio:.1f} times as long as {SMALL}.")
    targets = {
        f"the larger backlog took {ratio:.1f} times as long, not {MOST_TIMES_AS_LONG}": ratio <= MOST_TIMES_AS_LONG,
        f"reading a mailbox took {peak:.0f} MB, not under {MOST_MEGABYTES}": peak < MOST_MEGABYTES,
    }
    return [miss for miss, is_met in targets.items() if not is_met]


def _catch_up(home: Path, server: dovecot.Dovecot, username: str, new: int) -> tuple[float, float]:
    """Return the seconds from connecting the mailbox until all of it is read, and the hub's peak megabytes."""
    change = {
        "settings": {"imap": f"imap://127.0.0.1:{server.port}", "username": username},
        "secrets": {"password": dovecot.PASSWORD},
        "since": datetime.fromtimestamp(time.time() - DAY, UTC).isoformat(),
    }
    with hub.running(home) as running:
        os.sync()  # Writing the mailbox is not the hub's to pay for.
        started = time.perf_counter()
        running.call("PATCH", "/channels/support", json=change)
        while not _has_read(running, new):
            if time.perf_counter() - started > PATIENCE_SECONDS:
                raise CannotMeasure(f"The hub did not read the mailbox: {_health(running)['detail']}")
            time.sleep(0.02)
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
