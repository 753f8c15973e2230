"""Claim a task, and learn what has been written to it since. Either waits if asked to."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic_core import to_json

from letterlock_client import models as wire
from letterlock_client.asking import with_answer
from letterlock_hub.channels import mailboxes
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import parties
from letterlock_hub.conversations.messages import LAST_POSITION, Message
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import NotFound
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import context
from letterlock_hub.people import recall
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import (
    asks,
    checks,
    confidences,
    corrections,
    endings,
    leases,
    links,
    matches,
    notes,
    offers,
    regrouping,
    responsible,
    sessions,
    spans,
    steps,
    task_messages,
    undo,
    waking,
)
from letterlock_hub.tasks.leases import Lease
from letterlock_hub.tasks.table import Task, newer_topic, tasks, topic
from letterlock_outbox.actions import answers, held, table
from letterlock_service import asking, schedules, serializers
from letterlock_service.connections import managing
from letterlock_service.files import previews
from letterlock_service.runtime.hub import STOPPING, Call

# A task that is due but was not to be had is locked by another transaction, which will end soon.
SHORTEST_WAIT_SECONDS = 0.01
SAFETY_NET_SECONDS = 5.0
UNSENT_IN_A_CLAIM = 20
BATCH_BYTES = 4 * 2**20
"""A batch ends with the claim that takes it past this."""
READ_AT_ONCE = 100

# The model would make a deep copy of each of its own defaults, which takes longer than all the rest of a job's claim.
_NO_SURROUNDINGS: dict[str, Any] = {
    name: [] for name in ("history", "files", "newer", "unsent", "earlier_conversations")
} | {"memory": {}}


@dataclass(frozen=True)
class NothingDue:
    next_due_in: float


class Granted(NamedTuple):
    lease: Lease
    claim: wire.Claim
    json: bytes
    """Of the claim. A batch needs its size, and so it is kept for the answer."""


async def wait_for_tasks(call: Call, wanted: wire.ClaimRequest, limit: int, gone: asyncio.Future[Any]) -> list[bytes]:
    """Return each claim as JSON. `gone` is done once the caller has left, who must then be given no task."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + wanted.wait
    store, caller = call.hub.store, call.caller
    ready = topic(caller.workspace_id, caller.name)

    def work(tx: Transaction, *, is_woken: bool = False) -> list[Granted] | NothingDue:
        tx.actor = caller.actor
        found = claim_many(tx, caller, wanted, limit, call.hub.round_robins[caller.principal_id], is_woken=is_woken)
        if isinstance(found, list):
            confidences.keep(tx, call.hub.vault, [each.lease for each in found], wanted)
        return found

    with store.wakeups.listen(STOPPING) as waiter, store.wakeups.in_line(ready, waiter, frozenset(wanted.titles or ())):
        gone.add_done_callback(lambda _: waiter.notify())
        while not (gone.done() or call.hub.stopping):
            found = await store.write(work)
            if isinstance(found, NothingDue):
                if (left := deadline - loop.time()) <= 0:
                    break
                seconds = min(left, SAFETY_NET_SECONDS, max(found.next_due_in, SHORTEST_WAIT_SECONDS))
                found = await store.write_piggybacked(ready, waiter, seconds, partial(work, is_woken=True)) or found
            if isinstance(found, list):
                return await _handed_over(call, found)
    return []


async def _handed_over(call: Call, found: list[Granted]) -> list[bytes]:
    for lease, each, _ in found:
        if lease.conversation_id or len(found) == 1:  # Most jobs of a batch are completed in one, by the agent.
            call.hub.remember(leases.holder_of(call.caller, each))
    # Side by side, so that no claim's lease runs out while the files of others are read.
    if with_files := [(lease, each) for lease, each, _ in found if previews.may_have_some(each)]:
        await asyncio.gather(*(previews.add_to(call, each, lease=lease.seconds) for lease, each in with_files))
    return [to_json(each) if each.files else json for _, each, json in found]


def claim(tx: Transaction, caller: Caller, wanted: wire.ClaimRequest) -> wire.Claim | NothingDue:
    return found[0].claim if isinstance(found := claim_many(tx, caller, wanted, 1), list) else found


def claim_many(
    tx: Transaction,
    caller: Caller,
    wanted: wire.ClaimRequest,
    limit: int,
    round_robin: offers.RoundRobin | None = None,
    *,
    is_woken: bool = False,
) -> list[Granted] | NothingDue:
    """Checks the caller's token itself, since it may have been revoked during a long poll."""
    found: list[Granted] = []
    terms, size, usable = None, 0, []
    # Its lock is a write on PostgreSQL. So only a claim that is likely to find a task asks early, to save a trip.
    asked = workspaces.terms_holding(tx, caller) if is_woken else None
    with tx.in_sets(limit):
        for task in _offered(tx, caller, wanted, round_robin, limit):
            if terms is None:
                terms = (asked or workspaces.terms_holding(tx, caller))()  # Or a rotation would miss these leases.
                usable = managing.usable_by(tx, caller) if terms.may_have_connections else []
            lease, token = leases.grant(tx, caller, task, wanted)
            built = build_claim(tx, caller, task, lease, token, terms, usable)
            found.append(Granted(lease, built, json := to_json(built)))
            if (size := size + len(json)) >= BATCH_BYTES:
                break
    if not found:
        require_current = principals.require_current_later(tx, caller)
        seconds = offers.seconds_until_due(tx, caller, wanted)
        require_current()
        return NothingDue(seconds)
    return found


def _offered(
    tx: Transaction, caller: Caller, wanted: wire.ClaimRequest, round_robin: offers.RoundRobin | None, limit: int
) -> Iterator[Task]:
    """Each must be leased before the next is taken. They are read a part at a time, since large ones end the batch."""
    for left in range(limit, 0, -READ_AT_ONCE):
        part = offers.offered(tx, caller, wanted, round_robin, min(left, READ_AT_ONCE))
        for task in part:
            if task.conversation_id and task.characters <= task_messages.SHORT_CHARACTERS:
                task_messages.read_ahead(tx, task)
                conversations.read_ahead(tx, task.conversation_id)
                channels.read_ahead(tx, task.channel_id)
                principals.principals.read_ahead(tx, caller.principal_id)
        yield from part
        if len(part) < READ_AT_ONCE:
            return


def again(tx: Transaction, caller: Caller, task_id: str) -> wire.Claim:
    """The claim as it would read now, for a holder that was handed only its token."""
    if task_id != caller.task_id:
        raise NotFound("task")
    task, lease = tasks.must_get(tx, task_id), leases.leases.must_get(tx, caller.lease_id)
    timezone = workspaces.workspaces.must_get(tx, caller.workspace_id).timezone
    contacts = principals.principals.must_get(tx, caller.principal_id).contacts
    terms = workspaces.Terms(timezone, endings.agents_retry(tx, task), contacts)
    return build_claim(tx, caller, task, lease, "", terms, managing.usable_by(tx, caller), is_fresh=False)


async def wait_for_newer(call: Call, task_id: str, wanted: wire.Watch) -> list[wire.Message]:
    """Raises `LeaseLost` as soon as the lease has ended."""
    if task_id != call.caller.task_id:
        raise NotFound("task")
    loop = asyncio.get_running_loop()
    deadline = loop.time() + wanted.wait

    def look(tx: Transaction, _: Caller) -> list[wire.Message]:
        return [serializers.message(each) for each in corrections.newer(tx, tasks.must_get(tx, task_id))]

    with call.hub.store.wakeups.listen(STOPPING, newer_topic(call.caller.conversation_id or task_id)) as waiter:
        newer = first = await call.read(look)
        is_known = {message.id for message in first} == set(wanted.known)
        while is_known and newer == first and not call.hub.stopping and (left := deadline - loop.time()) > 0:
            await waiter.wait(min(left, SAFETY_NET_SECONDS))
            newer = await call.read(look)
    return newer


def build_claim(
    tx: Transaction,
    caller: Caller,
    task: Task,
    lease: Lease,
    token: str,
    terms: workspaces.Terms,
    usable: list[wire.UsableConnection],
    *,
    is_fresh: bool = True,
) -> wire.Claim:
    own = task_messages.of_task(tx, task) if task.conversation_id else matches.of_task(tx, task)
    woken_by = waking.woken_by(tx, task)
    if is_fresh and task.conversation_id and regrouping.is_mixed(tx, task, own) and not answers.of_task(tx, task):
        own = regrouping.sort_out(tx, task, own)
    conversation = conversations.must_get(tx, task.conversation_id) if task.conversation_id else None
    if not is_fresh:
        responsible.as_of_now(tx, [task])
    elif conversation:
        responsible.refresh_from(tx, task, conversation, task_messages.addressed(tx, task, own))
    if is_fresh:
        asks.mark_read(tx, task)
    if is_fresh and tx.tracer:
        spans.claimed(tx, task, [message.traceparent for message in own])
    has_a_past = task.claims > 1 or not is_fresh
    # A model reads this, whichever token claimed it.
    holder = caller.as_task(caller.token_hash, caller.lease_id, task.id, task.conversation_id)
    answer = answers.answer_to(tx, task) if has_a_past else None
    sent_back = answers.sent_back(tx, task) if answers.to_rewrite(tx, task) else []
    built = wire.Claim(
        task=serializers.task(task),
        token=token,
        lease=lease.id,
        is_last_attempt=endings.is_last_attempt(task, terms.retry),
        completion_kept=bool(lease.proposed),
        messages=[serializers.message(message) for message in own],
        **_surroundings(tx, holder, task, conversation, own, is_woken=woken_by is not None),
        expected=list(map(serializers.message, matches.of_task(tx, task))) if woken_by and task.conversation_id else [],
        refused=corrections.refused(task),
        sent_back=[serializers.sent_back(action) for action in sent_back],
        schedules=schedules.for_claim(tx, task, has_a_past=has_a_past),
        connections=usable,
        contacts=asking.usable(tx, task, terms.contacts),
        asks=asking.of_task(tx, task),
        now=datetime.fromtimestamp(tx.now, ZoneInfo(terms.timezone)),
        timezone=terms.timezone,
        actions=[serializers.action(tx, holder, action) for action in answers.of_task(tx, task)] if has_a_past else [],
        answer=answer.id if answer else None,
        checks=[serializers.check(check) for check in checks.latest(tx, task)] if has_a_past else [],
        steps=steps.results(tx, task),
        calls=held.summaries(tx, task),
        woken_by=woken_by,
        dependencies=links.outcomes(tx, task.depends_on),
        requires=checks.required(task, lease),
        to_undo=[serializers.step(step) for step in undo.carried(tx, task)],
        traceparent=spans.of_attempt(tx, task),
    )
    if woken_by and woken_by.ask:
        built.woken_by = with_answer(woken_by, built)
    return built


def _surroundings(
    tx: Transaction,
    holder: Caller,
    task: Task,
    conversation: Conversation | None,
    own: list[Message],
    *,
    is_woken: bool,
) -> dict[str, Any]:
    """What a claim says of the task's conversation, and the notes."""
    noted = [serializers.note(note) for note in notes.latest_for_agents(tx, task)]
    if conversation is None:
        return _NO_SURROUNDINGS | {"notes": noted}
    channel = channels.get(tx, task.channel_id)
    mailbox = None if conversation.mailbox == conversation.channel_id else conversation.mailbox
    addressed = task_messages.addressed(tx, task, own)
    asked = own or addressed
    readers = task_messages.readers(tx, conversation, task, own)
    found: dict[str, Any] = {
        "medium": channel and channel.kind,
        "address": mailbox or (asked and asked[-1].reply.get("sender")) or None,
        "signature": (channel and mailboxes.letterhead(tx, channel, holder.principal_id).signature) or None,
    }
    if isinstance(recalled := recall.of_messages(tx, task, conversation, channel, addressed), recall.Recalled):
        found |= {"can_remember": True, "memory": recalled.memory, "earlier_conversations": recalled.earlier}
    found["session"] = sessions.of(conversation, task, readers, has_memory="memory" in found)
    if conversation.position == 1 and not task.edited:
        return found | {"history": [], "notes": noted}
    sight = parties.sight(tx, conversation, readers)
    # Later messages that nobody has read are their own task's to answer, but a task that has waited must know of them.
    shown = [*sight.conditions, *task_messages.since_new(task.history_from)]
    history = task_messages.history(tx, conversation.id, task.id, LAST_POSITION if is_woken else task.newest, shown)
    history = context.completed(tx, own, history)
    unsent = [
        each
        for each in table.unsent_in(tx, conversation.id)
        if each.is_reply and each.task_id != task.id and sight.shows_reply(each.task_id, each.to)
    ]
    return found | {
        "history": [serializers.message(message) for message in history],
        "newer": [serializers.message(message) for message in corrections.newer(tx, task, channel)],
        "notes": [*map(serializers.note, notes.handed_on(tx, task, sight)), *noted],
        "unsent": [serializers.action(tx, holder, action) for action in unsent[-UNSENT_IN_A_CLAIM:]],
    }
