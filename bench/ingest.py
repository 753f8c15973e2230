"""Mails a second, from SMTP to tasks that can be claimed, beside Postfix on the same disk in the same minutes."""

import itertools
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench import effort, hub, postfix, postgres, targets
from bench.machine import call, program

WARM_UP_MAILS = 300
MAIL_BYTES = 4096
CONNECTIONS = 20
MOST_MEGABYTES = 150

_batches = itertools.count()


@dataclass
class Contender:
    name: str
    port: int
    finish: Callable[[int], None] = lambda _: None
    """Timed: waits for the work that follows the last 250."""
    check: Callable[[int], None] = lambda _: None
    ours: hub.Hub | None = None
    rates: list[float] = field(default_factory=list)

    def take(self, mails: int) -> float:
        os.sync()  # What another left unwritten is not this one's to pay for.
        started = time.perf_counter()
        _send(self.port, mails)
        self.finish(mails)
        seconds = time.perf_counter() - started
        self.check(mails)
        return mails / seconds


def run(scratch: Path) -> list[str]:
    rounds, mails = effort.size(3, quick=1), effort.size(3000, quick=2500)
    with ExitStack() as stack:
        peer = stack.enter_context(postfix.running(scratch / "postfix"))
        database_url = stack.enter_context(postgres.running(scratch / "postgres"))
        hubs = {
            "SQLite": stack.enter_context(hub.running(scratch / "on-sqlite")),
            "PostgreSQL": stack.enter_context(hub.running(scratch / "on-postgres", database_url)),
        }
        name = f"Postfix {postfix.version()}"
        maildir = Contender(f"{name}, delivered to a maildir", peer.maildir_port, finish=peer.wait_for_delivery)
        held = Contender(f"{name}, into its hold queue", peer.hold_port, check=peer.expect_held)
        ours = {database: _letterlock(database, running) for database, running in hubs.items()}
        contenders = [*effort.size([held], quick=[]), maildir, *ours.values()]
        for contender in contenders:
            contender.take(WARM_UP_MAILS)
        for contender in effort.in_turns(contenders, rounds):
            contender.rates.append(contender.take(mails))
        for running in hubs.values():
            running.expect_a_claim()
        print(f"Rounds: {rounds}, each of {mails:,} mails of {MAIL_BYTES:,} bytes, over {CONNECTIONS} connections.\n")
        _report(contenders, maildir_rate := median(maildir.rates))
        peak = hubs["SQLite"].peak_megabytes()
    misses = [f"ingest on SQLite took {peak:.0f} MB, not under {MOST_MEGABYTES}"] * (peak >= MOST_MEGABYTES)
    for database, contender in ours.items():
        misses += targets.judge(f"ingest {database}", median(contender.rates) / maildir_rate)
    return misses


def _letterlock(database: str, running: hub.Hub) -> Contender:
    def check(mails: int) -> None:
        running.expect_new_tasks(mails)
        running.wait_until_quiet()  # Its indexing is not the next one's to pay for.

    return Contender(f"Letterlock on {database}", running.smtp_port, lambda _: running.finish_ledger(), check, running)


def _send(port: int, mails: int) -> None:
    # The client's name ends each Message-ID, which keeps one batch's mails apart from another's.
    client = f"batch{next(_batches)}.customer.test"
    load = ("-d", "-s", CONNECTIONS, "-m", mails, "-l", MAIL_BYTES)
    envelope = ("-M", client, "-f", "ada@customer.test", "-t", hub.MAILBOX, "-S", "Where is my order?")
    call(program("smtp-source", "postfix"), *load, *envelope, f"127.0.0.1:{port}")


def _report(contenders: list[Contender], maildir_rate: float) -> None:
    print("| Server | Mails/s, median | Range | Ratio to maildir | Peak memory |\n|---|---|---|---|---|")
    for each in contenders:
        rate, spread = median(each.rates), f"{min(each.rates):,.0f} to {max(each.rates):,.0f}"
        memory = f"{each.ours.peak_megabytes():.0f} MB" if each.ours else "not measured"
        print(f"| {each.name} | {rate:,.0f} | {spread} | {rate / maildir_rate:.2f} | {memory} |")
