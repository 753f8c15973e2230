"""Spans, which hold what the ledger may: ids, codes, counts, and the names of agents, channels and models.

A message, a task and an action each store the `traceparent` that their further spans go under. So a trace crosses
restarts and nodes, and no span is ever open in memory: whichever transaction ends a stage records all of it.
"""

import hashlib
from collections.abc import Mapping, Sequence

from letterlock_hub.ledger import Subject
from letterlock_hub.store import Transaction
from letterlock_hub.store.spans import Span, Stage

Facts = Mapping[str, str | int | None]


def trace_id(traceparent: str) -> str:
    return traceparent[3:35]


def span_id(traceparent: str) -> str:
    return traceparent[36:52]


def is_sampled(traceparent: str) -> bool:
    return bool(int(traceparent[53:], 16) & 1)


def under(parent: str, key: str) -> str:
    """Name a child that any node can name again from the same key."""
    return f"00-{trace_id(parent)}-{hashlib.blake2b(key.encode(), digest_size=8).hexdigest()}-{parent[53:]}"


def open_for(tx: Transaction, name: str, subject: Subject, within: str | None, **facts: str | None) -> str | None:
    """Record that a caller made something, and return the `traceparent` for it to store.

    `within` is the work that it belongs to. A caller's span in another trace cannot take it out of that, and is linked.
    """
    is_foreign = within is not None and tx.traceparent is not None and trace_id(within) != trace_id(tx.traceparent)
    parent = within if is_foreign else tx.traceparent or within
    if tx.tracer is None:
        return parent  # The caller's trace still reaches the agent.
    own, links = tx.tracer.start(parent), [tx.traceparent if is_foreign else None]
    record(tx, name, "create", subject, parent=parent, own=own, links=links, facts=facts)
    return own


def record(
    tx: Transaction,
    name: str,
    stage: Stage,
    subject: Subject,
    *,
    parent: str | None,
    own: str | None = None,
    since: float | None = None,
    links: Sequence[str | None] = (),
    error: str | None = None,
    facts: Facts,
    standard: Mapping[str, str | float | None] = {},
) -> None:
    """A span that ends with this transaction. `error` is a reason code, and `standard` has attributes' full names."""
    if tx.tracer is None:
        return
    own = own or tx.tracer.start(parent)
    if not is_sampled(own):
        return
    conversation = getattr(subject, "conversation_id", None)
    messaging = {"messaging.message.id": subject.id, "messaging.message.conversation_id": conversation}
    attributes = {
        **({} if stage == "call" else messaging),
        **standard,
        "session.id": conversation,
        "letterlock.workspace": subject.workspace_id,
        **{f"letterlock.{fact}": value for fact, value in facts.items()},
    }
    began_at = tx.now if since is None else min(since, tx.now)
    tx.spans.append(
        Span(name, stage, own, parent, [link for link in links if link], began_at, tx.now, attributes, error)
    )
