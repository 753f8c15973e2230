"""The hub's peak memory while several of the largest mails that it takes arrive at once, and are indexed."""

import base64
import random
import smtplib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

from bench import hub, postgres
from bench.machine import CannotMeasure
from letterlock_connectors.email.smtp_in.handler import ListenerLimits

SENDERS = 6
MAIL_BYTES = ListenerLimits().message_bytes
MOST_MEGABYTES = 300
TRIES = 100
RETRY_SECONDS = 0.5

_BODIES = {
    "an attachment": "Content-Type: application/pdf; name=scan.pdf\r\nContent-Transfer-Encoding: base64",
    "plain text": "Content-Type: text/plain",
}


def run(scratch: Path) -> list[str]:
    print(f"{SENDERS} mails of {MAIL_BYTES // 2**20} MiB at once, each time to a fresh hub.\n")
    print(
        "| Database | Each mail is | Memory before | Peak, until stored | Peak, until indexed |\n|---|---|---|---|---|"
    )
    misses = []
    for database, (number, body) in product(("SQLite", "PostgreSQL"), enumerate(_BODIES)):
        peaks = _measure(scratch / f"{database}-{number}", database, body)
        print(f"| {database} | {body} | {' | '.join(f'{peak:.0f} MB' for peak in peaks)} |", flush=True)
        if peaks[-1] > MOST_MEGABYTES:
            misses.append(f"large mails ({body}, {database}) took {peaks[-1]:.0f} MB, not under {MOST_MEGABYTES}")
    return misses


def _measure(home: Path, database: str, body: str) -> list[float]:
    with ExitStack() as stack:
        url = None if database == "SQLite" else stack.enter_context(postgres.running(home.with_suffix(".pg")))
        running = stack.enter_context(hub.running(home, url))
        peaks = [running.peak_megabytes()]
        mails = [_mail(seed, _BODIES[body]) for seed in range(SENDERS)]
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(partial(_deliver, running.smtp_port), mails))
        peaks.append(running.peak_megabytes())
        running.expect_new_tasks(SENDERS)
        running.finish_ledger()
        running.wait_until_quiet()
        return [*peaks, running.peak_megabytes()]


def _mail(seed: int, headers: str) -> bytes:
    head = f"From: ada@customer.test\r\nMessage-ID: <{seed}@customer.test>\r\n{headers}\r\n\r\n".encode()
    lines = (MAIL_BYTES - len(head)) // 78  # A line of base64 holds 57 bytes, and takes 78.
    return head + base64.encodebytes(random.Random(seed).randbytes(lines * 57)).replace(b"\n", b"\r\n")


def _deliver(port: int, mail: bytes) -> None:
    """Try again when the hub has no room, as a mail server would."""
    with smtplib.SMTP("127.0.0.1", port, local_hostname="customer.test", timeout=120) as smtp:
        for _ in range(TRIES):
            try:
                smtp.sendmail("ada@customer.test", [hub.MAILBOX], mail)
            except smtplib.SMTPDataError as error:
                if error.smtp_code != 452:
                    raise CannotMeasure(f"The hub answered a large mail with {error.smtp_code}.") from None
                time.sleep(RETRY_SECONDS)
            else:
                return
    raise CannotMeasure(f"The hub deferred a large mail {TRIES} times.")
