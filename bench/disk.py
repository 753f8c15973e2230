"""The disk that a mail of 4 kB takes on SQLite once both indexes have it, beside the earlier release."""

import smtplib
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench import effort, hub, release, targets
from bench.letters import Letter, Writer
from bench.machine import CannotMeasure

MAIL_BYTES = 4096
"""Of the text, as in the benchmark of ingest. The headers come on top."""
CONNECTIONS = 10


def run(scratch: Path) -> list[str]:
    count, writer = effort.size(4000, quick=1000), Writer(seed=2)
    letters = [writer.letter(MAIL_BYTES) for _ in range(count)]
    print(f"All the files of a stopped hub's home after {count:,} mails, in kB a mail.\n")
    print("| Hub | Database | Search index | All files |\n|---|---|---|---|")
    totals = []
    for name, python in (("This build", sys.executable), (release.VERSION, release.python())):
        home = scratch / name.replace(" ", "-")
        with hub.running(home, python=python) as running:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                lots = (letters[first::CONNECTIONS] for first in range(CONNECTIONS))
                list(pool.map(_send, [running.smtp_port] * CONNECTIONS, lots))
            running.expect_new_tasks(count)
            _expect_indexed(running, letters[-1])
        sizes = {each.name: each.stat().st_size / count / 1000 for each in home.rglob("*") if each.is_file()}
        totals.append(sum(sizes.values()))
        print(f"| {name} | {sizes['letterlock.db']:.1f} | {sizes['letterlock.db-search']:.1f} | {totals[-1]:.1f} |")
        _expect_all_in_the_search_index(home)
    return targets.judge("disk", totals[0] / totals[1])


def _send(port: int, letters: list[Letter]) -> None:
    with smtplib.SMTP("127.0.0.1", port, "customer.test") as server:
        for name, address, text in letters:
            headers = [
                f"From: {name} <{address}>",
                f"To: {hub.MAILBOX}",
                "Subject: Where is my order?",
                "Date: Mon, 2 Nov 2026 09:00:00 +0000",
                f"Message-ID: <{address}>",
                "Content-Type: text/plain; charset=utf-8",
            ]
            server.sendmail(address, [hub.MAILBOX], "\r\n".join([*headers, "", *text.splitlines()]).encode())


def _expect_indexed(running: hub.Hub, letter: Letter) -> None:
    """A search waits for one index, and a reply for the other."""
    if not running.call("GET", "/messages", params={"q": letter.address})["items"]:
        raise CannotMeasure("A search did not find the last mail.")
    claim = running.call("POST", "/tasks/claim", headers={"Authorization": f"Bearer {running.agent_token}"})
    headers = {"Authorization": f"Bearer {claim['token']}", "Idempotency-Key": "quote"}
    if running.call("POST", "/outbox", json={"text": letter.text[500:620]}, headers=headers)["state"] != "held":
        raise CannotMeasure("The gate did not hold a quotation of the last mail.")


def _expect_all_in_the_search_index(home: Path) -> None:
    """A search that finds the index far behind does without it."""
    with closing(sqlite3.connect(home / "letterlock.db")) as database:
        (last,) = database.execute("SELECT max(position) FROM events WHERE type = 'message.received'").fetchone()
    with closing(sqlite3.connect(home / "letterlock.db-search")) as index:
        reached, is_built = index.execute("SELECT position, built_through IS NULL FROM mark").fetchone()
    if reached < last or not is_built:
        raise CannotMeasure("The search index had not caught up.")
