"""What a task token does with the memory of its sender."""

from dataclasses import replace

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import LeakDetected, NoMemory, NotFound, Refusal
from letterlock_hub.identity.caller import TASKS, Caller
from letterlock_hub.people import facts, recall
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import leases, task_messages
from letterlock_hub.tasks.table import tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.gate import remembered, screen
from letterlock_outbox.gate.findings import VAULT_SECRET, Finding
from letterlock_outbox.notifications import privacy
from letterlock_outbox.review import pausing
from letterlock_outbox.writing import notices, screening
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call

NOTHING_KEPT = "Nothing was remembered."
LONGEST_COINCIDENCE = 40
"""Characters of a fact that may be as true of this person as of another."""


@requires(TASKS)
def read(tx: Transaction, caller: Caller) -> wire.Memory:
    found = recall.required(tx, tasks.must_get(tx, caller.task_id))
    return wire.Memory(memory=found.memory, earlier_conversations=found.earlier)


@requires(TASKS)
def read_one(tx: Transaction, caller: Caller, key: str) -> wire.Remembered:
    if key not in (memory := read(tx, caller).memory):
        raise NotFound("fact")
    return wire.Remembered(key=key, value=memory[key])


@requires(TASKS)
async def remember(call: Call, key: str, new: wire.FactValue) -> wire.Remembered:
    """The gate reads it outside the write, as it does a reply."""
    await call.read(read)  # A task that has no memory is refused without waiting for the gate's index.
    await call.hub.indexer.catch_up(call.caller.workspace_id)
    finding = await call.read(_objection, call.hub.vault, f"{key}:\n\n{wire.fact_as_text(new.value)}")
    if refusal := await call.write(_store, call.hub.vault, key, new, finding):
        raise refusal.error
    return wire.Remembered(key=key, value=new.value)


@requires(TASKS)
def forget(tx: Transaction, caller: Caller, key: str) -> None:
    task, _ = leases.require_lease(tx, caller)
    if (fact := facts.kept_by(tx, task, recall.required(tx, task).sender).get(key)) is None:
        raise NotFound("fact")
    facts.forget(tx, fact)


def _objection(tx: Transaction, caller: Caller, keys: Vault, text: str) -> Finding | None:
    """What could not be said to the person now must not reach them later, when the gate may know less of its source."""
    recall.required(tx, task := tasks.must_get(tx, caller.task_id))
    conversation = conversations.must_get(tx, task.conversation_id)
    if (reply := privacy.as_reply(tx, task, conversation, task_messages.addressed(tx, task))) is None:
        raise NoMemory("This task's conversation cannot be answered.")
    finding = screen.screen(tx, keys, replace(reply, text=text, subject="", literal=True), [], caller.lease_id)
    if finding is None or finding.refuses:
        return finding
    words = finding.passage or ""
    is_of_a_fact = (finding.source_id or "").startswith("fct_")
    is_coincidence = is_of_a_fact and len(words) <= LONGEST_COINCIDENCE and not any(map(str.isdigit, words))
    return None if is_coincidence or finding.rule in ("untagged_reasoning", "machine_output") else finding


def _store(
    tx: Transaction, caller: Caller, keys: Vault, key: str, new: wire.FactValue, finding: Finding | None
) -> Refusal | None:
    task, conversation = leases.require_lease(tx, caller)
    sender = recall.required(tx, task).sender
    if finding is None:
        facts.remember(tx, task, sender, key, new.value, remembered.marks(task.workspace_id, key, new.value))
        return None
    ledger.record(tx, "task.fact_refused", task, rule=finding.rule)
    advice = "Remember only what the sender may be told."
    if finding.rule == VAULT_SECRET:  # Or a refusal would tell a guesser, at no cost, that the guess is right.
        pausing.escalate(tx, task, conversation, screening.ALARM)
        notices.after_attempt(tx, keys, task, conversation)
        advice = "The task has been escalated to a person, and this token is dead. Stop working on it."
    return Refusal(LeakDetected(f"{finding.detail} {advice}", finding.rule, None, outcome=NOTHING_KEPT))
