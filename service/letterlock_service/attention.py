"""The attention list, and every source of its items.

To add a kind, declare a `Source` with its `Kind` beside the table that it reads, and add it to `SOURCES`. The API, the
CLI, the console and the metrics all follow from that.
"""

from typing import Any

from letterlock_client.models import AttentionFilter, BulkDismissal, Page
from letterlock_hub import attention
from letterlock_hub.channels import health, restores
from letterlock_hub.connections import lapses
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import OPERATORS, REVIEWERS, Caller
from letterlock_hub.inbox import set_aside
from letterlock_hub.schedules import table as schedules
from letterlock_hub.search import faults as search
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import stuck as stuck_tasks
from letterlock_hub.webhooks import table as webhooks
from letterlock_outbox.actions import stuck as stuck_actions
from letterlock_outbox.calls import overruns
from letterlock_outbox.notifications import stuck as stuck_links
from letterlock_outbox.via import stuck as stuck_calls
from letterlock_service.erasure import table as erasures
from letterlock_service.roles import requires

SOURCES = [
    *stuck_actions.SOURCES,
    *stuck_calls.SOURCES,
    *stuck_tasks.SOURCES,
    *overruns.SOURCES,
    schedules.ATTENTION,
    *set_aside.ATTENTION,
    *health.ATTENTION,
    lapses.ATTENTION,
    principals.ATTENTION,
    stuck_links.SOURCE,
    *webhooks.ATTENTION,
    search.ATTENTION,
    erasures.ATTENTION,
    restores.ATTENTION,
]
KINDS = {source.kind.name: source.kind for source in SOURCES}


@requires(OPERATORS)
def items(tx: Transaction, caller: Caller, wanted: AttentionFilter) -> Page[Any]:
    return attention.items(tx, caller.workspace_id, SOURCES, wanted)


@requires(OPERATORS)
def of_group(tx: Transaction, caller: Caller, group: str, wanted: AttentionFilter) -> Page[Any]:
    return attention.items(tx, caller.workspace_id, _sources_of(group), wanted)


@requires(OPERATORS)
def tallies(tx: Transaction, caller: Caller, group: str) -> list[attention.Tally]:
    return attention.tallies(tx, caller.workspace_id, _sources_of(group))


def count(tx: Transaction, caller: Caller, *, most: int) -> int:
    return attention.count(tx, caller.workspace_id, SOURCES, most)


@requires(REVIEWERS)
def dismiss(tx: Transaction, caller: Caller, item_id: str, seen: str | None = None) -> None:
    attention.dismiss(tx, caller.workspace_id, SOURCES, item_id, seen)


@requires(REVIEWERS)
def dismiss_all(tx: Transaction, caller: Caller, wanted: BulkDismissal) -> int:
    return attention.dismiss_all(tx, caller.workspace_id, SOURCES, wanted)


def _sources_of(group: str) -> list[attention.Source]:
    return [each for each in SOURCES if each.kind.group == group]
