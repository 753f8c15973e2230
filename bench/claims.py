"""What a claim costs in a full hub, and in an empty one."""

import operator
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import uvloop

from bench import copies, postgres
from bench.machine import CannotMeasure
from letterlock_client import models as wire
from letterlock_connectors.email.incoming.parse import for_channel, read_mail
from letterlock_hub import access
from letterlock_hub.channels.table import every_channel
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import receiving
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import jobs, leases, offers, waits
from letterlock_hub.tasks.table import tasks
from letterlock_ops.home import open_hub
from letterlock_ops.settings import Settings
from letterlock_service import claims, completing, setup
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.hub import Call

SET_ASIDE = 100_000
FINISHED = 1_000_000
FLOOD = 99_000
CLAIMS = 500
BATCH = 250
MOST_RATIO = 1.5

_MAILBOX = {"address": "help@hub.test", "verify_sender": False}


def run(scratch: Path) -> list[str]:
    print(f"Medians of {CLAIMS} claims, in milliseconds, the hubs taking turns.\n")
    print("| Database | The full hub has | Timed | Empty | Full | Ratio |\n|---|---|---|---|---|---|")
    missed = uvloop.run(_measure("SQLite", scratch, [None] * 3))
    with ExitStack() as stack:
        urls = [stack.enter_context(postgres.running(scratch / f"postgres-{number}")) for number in range(3)]
        return missed + uvloop.run(_measure("PostgreSQL", scratch, list(urls)))


async def _measure(database: str, scratch: Path, urls: list[str | None]) -> list[str]:
    fillings = {
        f"{SET_ASIDE:,} waiting and blocked": _fill_with_waits,
        f"{FINISHED:,} finished, and a flood": _fill_with_a_past,
    }
    with ExitStack() as stack:
        agents = []
        for number, (fill, url) in enumerate(zip([None, *fillings.values()], urls, strict=True)):
            agents.append(await open_agent(stack, scratch / f"{database}-{number}", url))
            hub = agents[-1].hub
            if fill:
                await fill(agents[-1])
            await sequencing.sequence_events(hub.store, hub.vault)
            await hub.store.write(copies.analyse)
        rounds = [
            [await claim_one(agent, wire.NewTask(), wire.ClaimRequest()) for agent in agents] for _ in range(CLAIMS)
        ]
    missed = []
    for number, filling in enumerate(fillings, 1):
        for index, timed in enumerate(("The claim, with its sync", "Its statements alone")):
            none, many = (median(each[hub_number][index] for each in rounds) * 1000 for hub_number in (0, number))
            print(f"| {database} | {filling} | {timed} | {none:.2f} | {many:.2f} | {many / none:.2f} |", flush=True)
            if many / none > MOST_RATIO:
                missed.append(f"a claim among {filling} on {database} costs {many / none:.1f} times as much")
    return missed


async def open_agent(stack: ExitStack, home: Path, url: str | None) -> Call:
    hub, owner = open_hub(Settings(home=home, database_url=url, vault_key=None))
    assert owner is not None
    stack.enter_context(closing(hub.store))
    channel = {"name": "help", "kind": "email", "agent": "worker", "allow": ["*"], "settings": _MAILBOX}
    wanted = wire.Setup.model_validate({"agents": [{"name": "worker"}], "channels": [channel]})
    applied = await (await hub.call_as(owner.token)).write(setup.apply, hub.vault, wanted)
    return await hub.call_as(applied.tokens[0].token)


async def _fill_with_waits(agent: Call) -> None:
    for _ in range(SET_ASIDE // 2 // BATCH):
        await agent.write(_set_aside)


async def _fill_with_a_past(agent: Call) -> None:
    """Copies of one finished job and its lease, and of one task that is blocked behind a running one."""

    def take_mail(tx: Transaction, caller: Caller, headers: str) -> None:
        (channel,) = every_channel(tx)
        mail = read_mail(f"From: ada@customer.test\r\n{headers}\r\n\r\nHello?".encode())
        receiving.receive(
            tx, agent.hub.vault, channel, channel.account, for_channel(mail, channel.settings, channel.account)
        )

    await agent.write(jobs.add, wire.NewTask(), None)
    done = await agent.write(claims.claim, wire.ClaimRequest())
    assert isinstance(done, wire.Claim)
    await completing.complete(await agent.hub.call_as(done.token), done.task.id, wire.Completion())
    await agent.write(take_mail, "Message-ID: <1@customer.test>")
    await agent.write(claims.claim, wire.ClaimRequest(lease=3600))
    await agent.write(take_mail, "In-Reply-To: <1@customer.test>")
    (blocked,) = (await agent.read(access.task_page, wire.TaskFilter(state="blocked"))).items
    write, numbered = agent.hub.store.write, copies.numbered
    await write(copies.of_row, tasks, done.task.id, FINISHED)
    await write(copies.of_row, leases.leases, done.lease, FINISHED, task_id=numbered, token_hash=numbered)
    await write(copies.of_row, tasks, blocked.id, FLOOD, turn=operator.add)


def _set_aside(tx: Transaction, agent: Caller) -> None:
    """Make pairs of one job that waits and one that is blocked behind it."""
    for _ in range(BATCH):
        jobs.add(tx, agent, wire.NewChain(tasks=[wire.NewTask(), wire.NewTask()]), None)
        (job,) = offers.offered(tx, agent, wire.ClaimRequest(), None, 1)
        leases.grant(tx, agent, job, wire.ClaimRequest())
        waits.begin(tx, job, None, wire.Wait(signal="never"), [])


async def claim_one(agent: Call, new: wire.NewTask, wanted: wire.ClaimRequest) -> tuple[float, float]:
    def timed_claim(tx: Transaction, caller: Caller) -> tuple[object, float]:
        began = time.perf_counter()
        return claims.claim(tx, caller, wanted), time.perf_counter() - began

    (job,), _ = await agent.write(jobs.add, new, None)
    began = time.perf_counter()
    claim, statements = await agent.write(timed_claim)
    whole = time.perf_counter() - began
    if not isinstance(claim, wire.Claim) or claim.task.id != job.id:
        raise CannotMeasure("A claim did not return the one task that was ready.")
    await completing.complete(await agent.hub.call_as(claim.token), job.id, wire.Completion())
    return whole, statements
