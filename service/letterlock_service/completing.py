"""Complete tasks. A single completion is a batch of one, and each item of a batch is refused or accepted alone."""

import asyncio
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from letterlock_client.models import BatchCompletion, Completion
from letterlock_hub.errors import Blocked, ContractUnmet, HubError, LeaseLost, NotFound, ReplyOwed, Unavailable
from letterlock_hub.identity import tokens, workspaces
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import verdicts
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import checks, endings, leases, links
from letterlock_hub.tasks.leases import Held, Lease
from letterlock_hub.tasks.table import Task
from letterlock_hub.validation import invalid
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import answers
from letterlock_outbox.review import pausing
from letterlock_outbox.via import pushes
from letterlock_outbox.writing import notices, unsent_calls
from letterlock_service.runtime.filters import MOST_HUNG_CALLS, ProposedCompletion
from letterlock_service.runtime.hub import Call

Outcome = Task | HubError

PATIENCE_SECONDS = 0.1
"""How long a completion that the filters have judged waits for the others of its batch."""


@dataclass
class _Item:
    token_hash: str
    how: Completion
    filter_results: list[FilterResult] | None = None
    """None if the filters have not seen the completion."""


async def complete(call: Call, task_id: str, how: Completion) -> Task:
    if task_id != call.caller.task_id:
        raise NotFound("task")
    (outcome,) = await _complete(call, [_Item(call.caller.token_hash, how)])
    if isinstance(outcome, HubError):
        raise outcome
    return outcome


async def complete_batch(call: Call, given: list[BatchCompletion]) -> list[Outcome]:
    checked = [_checked(each) for each in given]
    outcomes = iter(await _complete(call, [each for each in checked if isinstance(each, _Item)]))
    return [next(outcomes) if isinstance(each, _Item) else each for each in checked]


def _checked(given: BatchCompletion) -> _Item | HubError:
    try:
        return _Item(tokens.fingerprint(given.token), Completion(result=given.result, no_reply=given.no_reply))
    except ValidationError as error:
        return invalid(error.errors())


async def _complete(call: Call, items: list[_Item]) -> list[Outcome]:
    filters, room = call.hub.filters, asyncio.Semaphore(MOST_HUNG_CALLS)  # Each call of a filter takes a thread.

    async def judge(item: _Item, proposed: ProposedCompletion | None) -> None:
        async with room:
            item.filter_results = await filters.judge("completion", proposed) if proposed else None

    if not filters.exist_for("completion"):
        for item in items:
            item.filter_results = []
        return await call.write(_end_all, call.hub.vault, items)
    judging = list(map(asyncio.create_task, map(judge, items, await call.write(_propose_all, items))))
    waiting, outcomes = dict(zip(judging, items, strict=True)), dict[asyncio.Task[None], Outcome]()
    try:
        while waiting:
            await asyncio.wait(waiting, timeout=PATIENCE_SECONDS)
            if judged := {each: waiting.pop(each) for each in list(waiting) if each.done()}:
                await asyncio.gather(*judged)
                outcomes |= zip(judged, await call.write(_end_all, call.hub.vault, list(judged.values())), strict=True)
    finally:
        for each in waiting:
            each.cancel()
    return [outcomes[each] for each in judging]


def _propose_all(tx: Transaction, caller: Caller, items: list[_Item]) -> list[ProposedCompletion | None]:
    held = leases.lock_held(tx, caller, [item.token_hash for item in items])
    return [_propose(tx, held[item.token_hash], item.how) if item.token_hash in held else None for item in items]


def _propose(tx: Transaction, held: Held, how: Completion) -> ProposedCompletion | None:
    """Return None if the lease has ended, since this may be a repeat, or if it is refused anyway."""
    lease, task, _ = held
    if not (task and task.is_held_by(lease.id, tx.now)):
        return None
    answered, how = answers.answer_to(tx, task) is not None, _or_as_proposed(how, lease)
    try:
        endings.reason_to_complete(task, how, answered=answered)
    except ReplyOwed:
        return None
    if pushes.owed(tx, task) or checks.unmet(tx, task, lease):
        return None
    workspace = workspaces.name_of(tx, task.workspace_id)
    about = (workspace, task.agent, task.id, task.conversation_id, task.title, task.input)
    return ProposedCompletion(*about, how.result, how.no_reply, answered or task.overtaken)


def _end_all(tx: Transaction, caller: Caller, keys: Vault, items: list[_Item]) -> list[Outcome]:
    held = leases.lock_held(tx, caller, [item.token_hash for item in items])
    links.lock_all_needing(tx, [each.task for each in held.values() if each.task])
    for _, task, _ in held.values():
        if task and task.conversation_id:
            answers.read_ahead(tx, task)
    unknown = LeaseLost if caller.task_id else partial(NotFound, "task")
    with tx.in_sets(len(items)):
        return [_end(tx, keys, own, item) if (own := held.get(item.token_hash)) else unknown() for item in items]


def _end(tx: Transaction, keys: Vault, held: Held, item: _Item) -> Outcome:
    """A refusal is returned, since raising it would roll back its own record and the other items."""
    lease, task, conversation = held
    if not (task and task.is_held_by(lease.id, tx.now)):
        return leases.answer_of(lease, task, "complete") or LeaseLost()
    answered, how = answers.answer_to(tx, task) is not None, _or_as_proposed(item.how, lease)
    try:
        endings.reason_to_complete(task, how, answered=answered)
    except ReplyOwed as owed:
        return owed
    if push_owed := pushes.owed(tx, task):
        return push_owed
    if unmet := checks.unmet(tx, task, lease):
        leases.leases.update(tx, lease, proposed=how.model_dump())
        return ContractUnmet(unmet)
    if item.filter_results is None:
        return Unavailable("A check passed while this call was under way. Repeat it.")
    verdicts.record(tx, task, "completion", item.filter_results)
    if (objection := verdicts.deciding(item.filter_results)) is None:
        if task.asks:  # An answer to an earlier question may have woken it.
            unsent_calls.cancel_questions(tx, task, "cancelled")
        endings.complete(tx, task, conversation, how, answered=answered)
    elif objection.outcome == "block":
        return Blocked(f"{objection.explanation} The task is still yours: mend that, or fail or escalate it.")
    else:
        pausing.escalate(tx, task, conversation, objection.explanation)
        notices.after_attempt(tx, keys, task, conversation)
    leases.close(tx, lease, "complete", task)
    return task


def _or_as_proposed(how: Completion, lease: Lease) -> Completion:
    """The checks run after the agent's completion was refused. Whoever ran them completes the task in its words."""
    return Completion.model_validate(lease.proposed | how.model_dump(exclude_none=True)) if lease.proposed else how
