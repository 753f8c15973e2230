"""Erasures that were asked for long ago, and have not ended."""

from collections.abc import Iterator

from hub.attention import STUCK_SECONDS
from hub.identity import workspaces
from hub.store import Transaction
from letterlock.ops.doctor.findings import Result, fault, ok, span, warning
from letterlock.ops.doctor.visit import Visit, present
from outbox.erasure import table


def come_to_an_end(visit: Visit) -> Iterator[Result]:
    with visit.reading() as tx:
        yield from list(_overdue(tx)) or [ok("None has waited long.")]


def _overdue(tx: Transaction) -> Iterator[Result]:
    """One that is merely large waits for nothing, and is left in peace."""
    names, is_running = {each.id: each.name for each in workspaces.live(tx)}, bool(present(tx))
    for erasure in table.unfinished(tx):
        if erasure.workspace_id not in names or (age := tx.now - erasure.created_at) < STUCK_SECONDS:
            continue
        subject = f"{names[erasure.workspace_id]}/{erasure.id}"
        detail = f"It began {span(age)} ago, and what it erases may still be in the hub's files."
        if not is_running:
            yield warning("erasure_waiting", detail, "Start `letterlock serve`, which goes on with it.", subject)
        elif erasure.reason:
            tell = warning if erasure.reason == "send_in_flight" else fault  # That one ends by itself.
            yield tell("erasure_waiting", detail, table.WAITS[erasure.reason], subject)
