"""What a reply of 100 words costs over HTTP, beside the same reply in an earlier release."""

import random
import smtplib
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench import hub, release
from bench.gate import prose
from bench.machine import CannotMeasure
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer

REPLIES = 200
MOST_RATIO = 1.3

_random = random.Random(1)
_STANDARD = prose(60)


def _exchanges() -> dict[str, tuple[str, str, str]]:
    """For each kind: the customer's name, their mail, and the reply."""
    first, last, order = prose(1).title() + "a", prose(1).title() + "son", _random.randrange(10**7, 10**8)
    name, phone = f"{first} {last}", f"+44 7700 9{_random.randrange(10**5):05}"
    question = f"Where is order {order}? {prose(40)}. Ring me on {phone}.\n\nThanks,\n{name}"
    sentences = " ".join(f"{prose(12).capitalize()}." for _ in range(6))
    footer = "Kind regards,\nMaria Lopez\nKettle Works, 12 Depot Road, Bath BA2 6QT\n020 7946 0991"
    return {
        "New words": (name, prose(), prose()),
        "A standard answer": (name, prose(), f"{prose(40)} {_STANDARD}"),
        "A letter with names and numbers": (
            name,
            question,
            f"Dear {name},\n\nyour order {order} left on 2026-12-30. {sentences} We will ring {phone}.\n\n{footer}",
        ),
    }


def _answer(served: hub.Hub, provider: LocalSmtpServer, number: int, name: str, question: str, reply: str) -> float:
    address = f"customer{number}@customer.test"
    mail = f"From: {name} <{address}>\nTo: {hub.MAILBOX}\nMessage-ID: <{number}@customer.test>\n\n{question}"
    with smtplib.SMTP("127.0.0.1", served.smtp_port, local_hostname="customer.test") as smtp:
        smtp.sendmail(address, [hub.MAILBOX], mail)
    claim = served.call(
        "POST", "/tasks/claim", json={"wait": 10}, headers={"Authorization": f"Bearer {served.agent_token}"}
    )
    headers, received = (
        {"Authorization": f"Bearer {claim['token']}", "Idempotency-Key": "reply"},
        len(provider.received),
    )
    began = time.perf_counter()
    action = served.call("POST", "/outbox", json={"text": reply}, headers=headers)
    seconds = time.perf_counter() - began
    if action["state"] == "held":
        raise CannotMeasure(f"An honest reply was held: {action['detail']}")
    while len(provider.received) == received:
        time.sleep(0.002)
    served.call("POST", f"/tasks/{claim['task']['id']}/complete", headers=headers)
    return seconds


def run(scratch: Path) -> list[str]:
    times = defaultdict(list)
    with ExitStack() as stack:
        provider = stack.enter_context(LocalSmtpServer())
        old = stack.enter_context(hub.running(scratch / "old", python=release.python()))
        new = stack.enter_context(hub.running(scratch / "new"))
        if "audience" in old.http.get(str(old.http.base_url.join("/openapi.json"))).raise_for_status().text:
            raise CannotMeasure(f"The hub that was to be {release.VERSION} is this build.")
        for served in (old, new):
            settings = {"address": hub.MAILBOX, "verify_sender": False, "smtp": provider.url}
            served.call("PATCH", "/channels/support", json={"settings": settings})
        for turn in range(REPLIES):
            for number, (kind, exchange) in enumerate(_exchanges().items(), 3 * turn):
                for served in (old, new) if turn % 2 else (new, old):
                    times[kind, served is new].append(_answer(served, provider, number, *exchange))
    print(f"Medians of {REPLIES} replies, in milliseconds, the two hubs taking turns.\n")
    print(f"| Reply | {release.VERSION} | This build | Ratio |\n|---|---|---|---|")
    missed = []
    for kind in _exchanges():
        before, now = (median(times[kind, is_new]) * 1000 for is_new in (False, True))
        print(f"| {kind} | {before:.1f} | {now:.1f} | {now / before:.2f} |")
        if now / before > MOST_RATIO:
            missed.append(f"'{kind}' takes {now / before:.2f} times as long as in {release.VERSION}, not {MOST_RATIO}")
    return missed
