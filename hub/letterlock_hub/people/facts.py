"""What an agent remembers of a person.

A fact belongs to the address and the task from which it was learnt. So unlinking an address takes nothing of another's
with it, and erasing a task leaves nothing of what was said there.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import MOST_FACTS, FactFilter, Page
from letterlock_hub import ledger
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import LimitReached
from letterlock_hub.ids import new_id
from letterlock_hub.people import addresses
from letterlock_hub.store import Statement, Table, Transaction, among, packed, paging, param
from letterlock_hub.tasks.table import Task, tasks

MARKS_AT_ONCE = 2000


@dataclass
class Fact:
    id: str
    workspace_id: str
    conversation_id: str
    task_id: str
    agent: str
    sender: str
    key: str
    author: str
    updated_at: float
    value: Any


@dataclass
class Mark:
    """A digest of some of a fact's words, by which the gate finds the fact from a reply."""

    mark_id: str
    fact_id: str


facts = Table(
    "facts",
    Fact,
    sa.Index("facts_once", "workspace_id", "sender", "agent", "key", unique=True),
    sa.Index("facts_of_workspace", "workspace_id", "id"),
    sa.Index("facts_of_conversation", "conversation_id", "id"),
    sa.Index("facts_of_task", "task_id", "id"),
)
marks = Table("fact_marks", Mark, sa.Index("fact_marks_of_fact", "fact_id"), key=["mark_id", "fact_id"])

_c = facts.c
_IN_WORKSPACE = _c.workspace_id == param("workspace")
# Release 0.1.0 erases a task without its facts.
OF_PERSON = (_IN_WORKSPACE, _c.sender.in_(addresses.SAME_PERSON), sa.exists().where(tasks.c.id == _c.task_id))
_OF_PERSON = facts.query(_IN_WORKSPACE, _c.sender.in_(addresses.SAME_PERSON))
_OF_TASK = facts.query(_c.task_id == param("task"), order_by=[_c.id])
_OF_AGENT = facts.query(_IN_WORKSPACE, _c.agent == param("agent"))
_SENDERS = Statement(sa.select(_c.sender).where(_IN_WORKSPACE).distinct())
_ANY = facts.query(_IN_WORKSPACE, limit=1)
_MARKED = Statement(sa.select(marks.c.fact_id).where(among(marks.c.mark_id, "ids")))
_UNMARK = Statement(sa.delete(marks.sql).where(marks.c.fact_id == param("fact")))


def of_person(tx: Transaction, workspace_id: str, sender: str) -> list[Fact]:
    """Of every agent."""
    return sorted(tx.all(_OF_PERSON, workspace=workspace_id, sender=sender), key=lambda fact: (fact.agent, fact.key))


def of_task(tx: Transaction, task: Task) -> list[Fact]:
    return tx.all(_OF_TASK, task=task.id) if task.conversation_id else []


def of_addresses(tx: Transaction, workspace_id: str, wanted: Collection[str]) -> list[Fact]:
    """By addresses in lower case, in any scope."""
    senders = [
        each for (each,) in tx.tuples(_SENDERS, workspace=workspace_id) if addresses.bare(each).lower() in wanted
    ]
    return [fact for each in senders for fact in of_person(tx, workspace_id, each) if fact.sender == each]


def exist_in(tx: Transaction, workspace_id: str) -> bool:
    return tx.first(_ANY, workspace=workspace_id) is not None


def marked(tx: Transaction, wanted: Collection[str]) -> list[Fact]:
    ordered = sorted(wanted)
    lots = (ordered[start : start + MARKS_AT_ONCE] for start in range(0, len(ordered), MARKS_AT_ONCE))
    return facts.get_all(tx, {fact_id for lot in lots for (fact_id,) in tx.tuples(_MARKED, ids=packed(lot))})


def find(tx: Transaction, workspace_id: str, fact_id: str) -> Fact:
    return paging.find(tx, facts, "fact", _c.id == fact_id, paging.broad(_c.workspace_id == workspace_id))


def listing(tx: Transaction, workspace_id: str, wanted: FactFilter) -> Page[Any]:
    where = [_c.workspace_id == workspace_id, *paging.matching([(_c.agent, wanted.agent)])]
    if wanted.address is not None:
        senders = addresses.same_person(tx, workspace_id, addresses.parse(tx, workspace_id, wanted.address, "address"))
        where.append(_c.sender.in_([sa.literal(each) for each in sorted(senders)]))
    return paging.page(tx, facts, wanted, *where)


def kept_by(tx: Transaction, task: Task, sender: str) -> dict[str, Fact]:
    """What a locked task's agent keeps of a person, which nobody else changes until the commit."""
    addresses.lock(tx, task.workspace_id)
    return {fact.key: fact for fact in of_person(tx, task.workspace_id, sender) if fact.agent == task.agent}


def remember(tx: Transaction, task: Task, sender: str, key: str, value: Any, its_marks: Iterable[str]) -> Fact:
    assert task.conversation_id
    kept = kept_by(tx, task, sender)
    if (old := kept.get(key)) is None and len(kept) >= MOST_FACTS:
        raise LimitReached(f"An agent keeps at most {MOST_FACTS} facts of one person. Forget one first.")
    fact_id, whose = old.id if old else new_id("fct"), (task.workspace_id, task.conversation_id, task.id, task.agent)
    if old:
        facts.delete(tx, old)
    fact = facts.insert(tx, Fact(fact_id, *whose, sender, key, tx.actor, tx.now, value))
    _mark(tx, fact, its_marks)
    ledger.record(tx, "fact.remembered", fact, task=task.id, agent=task.agent)
    return fact


def edit(tx: Transaction, fact: Fact, value: Any, its_marks: Iterable[str]) -> None:
    facts.update(tx, fact, value=value, author=tx.actor, updated_at=tx.now)
    _mark(tx, fact, its_marks)
    ledger.record(tx, "fact.edited", fact)


def forget(tx: Transaction, fact: Fact, reason: str | None = None) -> None:
    _remove(tx, fact)
    ledger.record(tx, "fact.forgotten", fact, reason=reason)


def erase(tx: Transaction, fact: Fact, erasure_id: str | None = None) -> None:
    _remove(tx, fact)
    ledger.record(tx, "fact.erased", fact, erasure=erasure_id)


def keep_newest(tx: Transaction, rivals: Iterable[Fact]) -> list[Fact]:
    """Of one person's facts that have come to one agent, forget all but the newest under each key."""
    kept: dict[str, Fact] = {}
    for fact in sorted(rivals, key=lambda each: (each.updated_at, each.id), reverse=True):
        if kept.setdefault(fact.key, fact) is not fact:
            forget(tx, fact, "newer_fact")
    return list(kept.values())


def hand_over(tx: Transaction, workspace_id: str, agent: str, heir: str, channel_id: str | None) -> None:
    """With a channel, only what was learnt there."""
    addresses.lock(tx, workspace_id)
    for fact in tx.all(_OF_AGENT, workspace=workspace_id, agent=agent):
        source = conversations.get(tx, fact.conversation_id)
        if channel_id in (None, source and source.channel_id):
            same = (each for each in of_person(tx, workspace_id, fact.sender) if each.key == fact.key)
            if keep_newest(tx, [fact, *(each for each in same if each.agent == heir)]) == [fact]:
                facts.update(tx, fact, agent=heir)
                ledger.record(tx, "fact.assigned", fact, agent=heir)


def forget_all_of(tx: Transaction, workspace_id: str, agent: str) -> None:
    """Or a later agent of the same name would inherit them."""
    addresses.lock(tx, workspace_id)
    for fact in tx.all(_OF_AGENT, workspace=workspace_id, agent=agent):
        forget(tx, fact, "agent_gone")


def _remove(tx: Transaction, fact: Fact) -> None:
    tx.run(_UNMARK, fact=fact.id)
    facts.delete(tx, fact)


def _mark(tx: Transaction, fact: Fact, its_marks: Iterable[str]) -> None:
    tx.run(_UNMARK, fact=fact.id)
    for mark in sorted(set(its_marks)):
        marks.insert(tx, Mark(mark, fact.id))
