"""How the time and memory of `backup` and `restore` grow with the hub, and what encryption adds."""

import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path

import uvloop

from bench import postgres
from bench.machine import CannotMeasure
from letterlock_client import models as wire
from letterlock_connectors.email.incoming.parse import for_channel, read_mail
from letterlock_hub.channels.table import every_channel
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import receiving
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import leases
from letterlock_hub.vault import Vault
from letterlock_ops.home import open_hub
from letterlock_ops.settings import Settings
from letterlock_outbox.writing import drafts, submit
from letterlock_outbox.writing.screening import Review
from letterlock_service import claims, setup
from letterlock_service.runtime import sequencing

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
FEW, MANY = (max(1, round(40 * SCALE)) * each for each in (250, 2_500))
BATCH = 250
MOST_TIME_RATIO = 12
MOST_MEMORY_RATIO = 1.5

_MAILBOX = {"address": "help@hub.test", "verify_sender": False}
# A child's peak starts at its parent's size, so the command's parent must be small.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(scratch: Path) -> list[str]:
    few, many = (_measure(scratch / str(count), count) for count in (FEW, MANY))
    print(f"| Command | {FEW:,} messages | {MANY:,} | Time ratio | Peak memory |\n|---|---|---|---|---|")
    missed = []
    for name, (seconds, megabytes) in many.items():
        fewer_seconds, fewer_megabytes = few[name]
        memory = f"{fewer_megabytes:.0f} and {megabytes:.0f} MB"
        print(f"| {name} | {fewer_seconds:.1f} s | {seconds:.1f} s | {seconds / fewer_seconds:.1f} | {memory} |")
        if seconds > fewer_seconds * MOST_TIME_RATIO:
            missed.append(f"{name} takes {seconds / fewer_seconds:.1f} times as long for ten times as much")
        if megabytes > fewer_megabytes * MOST_MEMORY_RATIO:
            missed.append(f"{name} takes {memory}")
    return missed


def _measure(folder: Path, count: int) -> dict[str, tuple[float, float]]:
    folder.mkdir()
    home, file = folder / "home", folder / "hub.backup"
    subprocess.run([sys.executable, "-m", __name__, home, str(count)], check=True)
    key = {"LETTERLOCK_VAULT_KEY": (home / "vault.key").read_text()}
    figures = {}
    for label, options in (("", ()), (", plain", ("--plain",))):
        (spare := folder / "spare").mkdir()
        with postgres.running(spare / "postgres") as url:
            there = ("--home", spare / "node", "--database-url", url)
            backup = ("backup", str(file), "--replace", *options)
            figures[f"Backup, SQLite{label}"] = _timed(key, *backup, "--home", home)
            figures[f"Restore, SQLite{label}"] = _timed(key, "restore", file, "--home", spare / "new")
            shutil.rmtree(spare / "new")
            figures[f"Restore, PostgreSQL{label}"] = _timed(key, "restore", file, *there)
            figures[f"Backup, PostgreSQL{label}"] = _timed(key, *backup, *there)
        shutil.rmtree(spare)
    print(f"The backup of {count:,} messages has {file.stat().st_size / 1e6:,.0f} MB.\n", flush=True)
    shutil.rmtree(folder)
    return figures


def _timed(variables: dict[str, str], *arguments: str | Path) -> tuple[float, float]:
    """Return its seconds, and its peak in megabytes."""
    os.sync()
    began, words = time.perf_counter(), [sys.executable, "-c", _METER, sys.executable, "-m", "letterlock", *arguments]
    ran = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, check=False)
    if ran.returncode:
        raise CannotMeasure(f"`letterlock {arguments[0]}` failed: {ran.stderr.strip()}")
    return time.perf_counter() - began, int(ran.stdout.split()[-1]) * 1024 / 1e6


async def _fill(home: Path, count: int) -> None:
    hub, owner = open_hub(Settings(home=home, database_url=None, vault_key=None))
    assert owner is not None
    with closing(hub.store):
        channel = {"name": "help", "kind": "email", "agent": "worker", "allow": ["*"], "settings": _MAILBOX}
        wanted = wire.Setup.model_validate({"agents": [{"name": "worker"}], "channels": [channel]})
        applied = await (await hub.call_as(owner.token)).write(setup.apply, hub.vault, wanted)
        agent = await hub.call_as(applied.tokens[0].token)
        for first in range(0, count, BATCH):
            await agent.write(_take_mails, hub.vault, first)
            await sequencing.sequence_events(hub.store, hub.vault)


def _take_mails(tx: Transaction, agent: Caller, keys: Vault, first: int) -> None:
    """Every tenth has a file, and leaves a task running and a reply queued."""
    (channel,) = every_channel(tx)
    for number in range(first, first + BATCH):
        mail = read_mail(_mail(number))
        receiving.receive(tx, keys, channel, channel.account, for_channel(mail, channel.settings, channel.account))
        if number % 10 == 0:
            claim = claims.claim(tx, agent, wire.ClaimRequest())
            assert isinstance(claim, wire.Claim)
            reply = drafts.prepare(tx, leases.holder_of(agent, claim), wire.NewAction(text="It ships today."), "k")
            assert isinstance(reply, drafts.Prepared)
            submit.store(tx, keys, reply.draft, Review(reply.draft.action.content))


def _mail(number: int) -> bytes:
    seeded = random.Random(number)
    head, text = f"From: ada{number}@customer.test\r\nSubject: Order\r\n", seeded.randbytes(1300).hex(" ")
    if number % 10:
        return f"{head}\r\n{text}".encode()
    (body := EmailMessage()).set_content(text)
    body.add_attachment(seeded.randbytes(20_000), "application", "pdf", filename="order.pdf")
    return head.encode() + body.as_bytes()


if __name__ == "__main__":
    uvloop.run(_fill(Path(sys.argv[1]), int(sys.argv[2])))
