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
from letterlock_connectors.email.mime.body import MAX_HTML_BYTES
from letterlock_connectors.email.smtp_in.handler import ListenerLimits

SENDERS = 6
MAIL_BYTES = ListenerLimits().message_bytes
HEADER_BYTES = 1024
MOST_MEGABYTES = 300
TRIES = 100
RETRY_SECONDS = 0.5

_PLAIN = b"Content-Type: text/plain; charset=utf-8\r\n\r\n"


def _base64(rng: random.Random, size: int) -> bytes:
    return base64.encodebytes(rng.randbytes(size // 78 * 57)).replace(b"\n", b"\r\n")  # A line takes 78 for 57.


def _attachment(rng: random.Random, size: int) -> bytes:
    head = b"Content-Type: application/pdf; name=scan.pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    return head + _base64(rng, size)


def _plain(rng: random.Random, size: int) -> bytes:
    return _PLAIN + _base64(rng, size)


def _with_an_emoji(rng: random.Random, size: int) -> bytes:
    return _plain(rng, size) + "Thanks \N{GRINNING FACE}\r\n".encode()


def _chinese(rng: random.Random, size: int) -> bytes:
    lines = ["".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(25)) + "\r\n" for _ in range(10_000)]
    return _PLAIN + "".join(rng.choices(lines, k=size // 77)).encode()


def _html(rng: random.Random, size: int) -> bytes:
    """Nearly as much markup as the hub converts. The rest is an embedded image."""
    words = _base64(rng, MAX_HTML_BYTES * 9 // 10).replace(b"\r\n", b"<br>\r\n")
    page = "<p>\N{GRINNING FACE}".encode() + words + b'<img src="data:image/png;base64,'
    return b"Content-Type: text/html; charset=utf-8\r\n\r\n" + page + _base64(rng, size - len(page)) + b'">\r\n'


_BODIES = {
    "an attachment": _attachment,
    "plain text": _plain,
    "plain text with one emoji": _with_an_emoji,
    "Chinese text": _chinese,
    "HTML with an embedded image": _html,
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
        mails = [_mail(seed, body) for seed in range(SENDERS)]
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(partial(_deliver, running.smtp_port), mails))
        peaks.append(running.peak_megabytes())
        running.expect_new_tasks(SENDERS)
        running.finish_ledger()
        running.wait_until_quiet()
        return [*peaks, running.peak_megabytes()]


def _mail(seed: int, body: str) -> bytes:
    head = f"From: ada@customer.test\r\nMessage-ID: <{seed}@customer.test>\r\n".encode()
    return head + _BODIES[body](random.Random(seed), MAIL_BYTES - HEADER_BYTES)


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
