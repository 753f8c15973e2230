"""One campaign in one mode: traffic under faults, a calm in which the hub finishes, and the audit."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from datetime import datetime
from pathlib import Path

from bench.machine import CannotMeasure
from campaign import faults
from campaign.audit import Audit
from campaign.marks import notice_in
from campaign.people import Customer
from campaign.records import REVIEWED, REVIEWER, Claimed, Doubt, Json, Place
from campaign.reviewer import Reviewer
from campaign.stage import Plan, Stage

PROGRESS_SECONDS = 15
START_SECONDS = 120
STALL_SECONDS = 400
"""Longer than any receiver's backoff."""

_CUSTOMERS = {"email": 8, REVIEWED: 1, "slack": 4, "discord": 4, "telegram": 4, "teams": 3, "imessage": 3}
_UNFINISHED = {"/tasks": ("blocked", "ready", "running"), "/outbox": ("held", "queued", "sending")}


async def run(plan: Plan, folder: Path) -> Json:
    stage, began = Stage(plan, folder), time.monotonic()
    async with AsyncExitStack() as stack:
        try:
            await asyncio.wait_for(stage.build(stack), START_SECONDS)
        except TimeoutError:
            raise CannotMeasure(f"The hub did not get ready. Its logs are in {folder}.") from None
        async with asyncio.TaskGroup() as tasks:
            helpers = [tasks.create_task(Reviewer(stage).run()), tasks.create_task(_watch(stage, began))]
            await _storm(stage)
            await _calm(stage)
            for helper in helpers:
                helper.cancel()
        claimed = await _ask(stage)
        await stage.stop_nodes()
        claimed.unverified = [str(fault) for fault in (await stage.command("verify"))["faults"]]
        for post in stage.providers.posts():
            (stage.seen.notifications if post.place.person == REVIEWER else stage.seen.posts).append(post)
        result: Json = _result(stage, claimed) | {"seconds": round(time.monotonic() - began)}
        if any(result["findings"].values()):
            await stage.keep_evidence()
    return result


async def _storm(stage: Stage) -> None:
    """Customers write until there have been enough messages, and every fault has struck."""
    crowd = 1 if stage.plan.messages < 2000 else 2
    places = [Place(name, person + 1) for name, count in _CUSTOMERS.items() for person in range(count * crowd)]
    customers, enough = [Customer(stage, place) for place in places], asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        for customer in customers:
            tasks.create_task(customer.run(enough))
        for customer in customers:  # Discord cannot give a first direct message from its history.
            await customer.is_known.wait()
        await faults.deal(stage)
        while len(stage.seen.said) < stage.plan.messages:
            await asyncio.sleep(0.1)
        enough.set()


async def _calm(stage: Stage) -> None:
    """Wait until nothing is left to do, or nothing has changed for too long. The audit judges what is left."""
    before, changed = None, time.monotonic()
    while time.monotonic() - changed < stage.plan.patience:
        left = [
            item["id"]
            for path, states in _UNFINISHED.items()
            for state in states
            for item in await stage.api.everything(stage.owner, path, f"state={state}")
        ]
        if stage.awaited and not left:  # A task may have failed, or its agent died before saying that it was done.
            for message in await stage.api.everything(stage.owner, "/messages", "direction=in"):
                stage.tell("worked", message["text"])
        now = left, len(stage.awaited)
        if now == before == ([], 0):  # Twice, since the lists are not one snapshot.
            return
        if now != before:
            before, changed = now, time.monotonic()
        await asyncio.sleep(1)


async def _watch(stage: Stage, began: float) -> None:
    plan, seen = stage.plan, stage.seen
    before, changed = (0, 0), began
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        now, behind = time.monotonic(), Counter(seen.places[mark.conversation].channel for mark in stage.awaited)
        print(
            f"{now - began:5.0f} s: {len(seen.said):,} of {plan.messages:,} messages, {len(seen.faults):,} of "
            f"{plan.faults:,} faults, {len(seen.accepted):,} replies; waiting for an agent: {dict(behind)}",
            flush=True,
        )
        if (progress := (len(seen.accepted), len(seen.faults))) != before:
            before, changed = progress, now
        elif now - changed > STALL_SECONDS:
            raise CannotMeasure(f"The hub has taken no reply for {STALL_SECONDS} seconds.")


async def _ask(stage: Stage) -> Claimed:
    async def read(path: str, query: str = "") -> list[Json]:
        return await stage.api.everything(stage.owner, path, query)

    def at(event: Json) -> float:
        return datetime.fromisoformat(event["at"]).timestamp()

    claimed = Claimed(await read("/messages", "direction=in"), await read("/outbox"), await read("/tasks"))
    claimed.events = await read("/events")
    claimed.attention = {item["subject"] for item in await read("/attention")}
    tries = (each for each in claimed.events if each["type"] == "action.sending")
    tried = {(each["subject"], each["data"]["try_number"]): at(each) for each in tries}
    listed = {action["id"] for action in claimed.actions}  # Which notifications are not.
    for event in (each for each in claimed.events if each["type"] == "action.unknown" and each["subject"] in listed):
        action, data = event["subject"], event["data"]
        claimed.doubts.append(Doubt(action, tried[action, data["try_number"]], at(event), data.get("reason")))
    return claimed


def _result(stage: Stage, claimed: Claimed) -> Json:
    seen, audit = stage.seen, Audit(stage.seen, claimed)
    causes = [audit.cause_of(doubt) for doubt in audit.left_unknown()]
    return {
        "mode": stage.plan.mode,
        "seed": stage.plan.seed,
        "disk": "tmpfs" if stage.disk.is_mounted else "RLIMIT_FSIZE",
        "messages": Counter(seen.places[mark.conversation].channel for mark in seen.said),
        "corrections": Counter(seen.places[mark.conversation].channel for mark in seen.corrections),
        "stops": audit.listening.stops(),
        "excused": audit.listening.excuses(),
        "notices": Counter(kind for post in seen.posts if (kind := notice_in(post.text))),
        "faults": Counter(fault.kind for fault in seen.faults),
        "posts": Counter(post.place.channel for post in seen.posts),
        "reviews": {"approved": len(seen.approved), "rejected": len(seen.rejected)},
        "decided by button": Counter(
            event["data"]["channel"] for event in claimed.events if event["type"] == "action.decided_in_chat"
        ),
        "refusals": stage.refusals,
        "actions": Counter(action["state"] for action in claimed.actions),
        "ever in doubt": Counter(doubt.reason for doubt in claimed.doubts),
        "left unknown": Counter(cause.kind if cause else "no fault" for cause in causes),
        "findings": audit.findings(),
        "timeline": seen.faults,
    }
