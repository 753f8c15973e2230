"""Keep linked operators' notifications up with the ledger."""

import asyncio

import structlog

from letterlock_hub import ledger
from letterlock_hub.identity import operator_links
from letterlock_hub.store import Missing, Transaction
from letterlock_outbox.notifications import table
from letterlock_outbox.notifications.table import Notification
from letterlock_service.notifications import matters, telling
from letterlock_service.runtime.services import Services
from letterlock_workers.outage import is_outage

log = structlog.get_logger(__name__)

IDLE_SECONDS = 1.0
# A busy ledger moves all the time, and mostly with nothing for a person.
REST_SECONDS = 0.1


async def run(services: Services) -> None:
    with services.store.wakeups.listen(ledger.SEQUENCED, table.DUE) as waiter:
        while True:
            if not await step(services):
                await asyncio.sleep(REST_SECONDS)
                await waiter.wait(IDLE_SECONDS)


async def step(services: Services) -> bool:
    """Return whether there was anything to do."""
    store = services.store
    behind, due = await store.read(lambda tx: (_behind(tx), table.due(tx)))
    for link_id in behind:
        await store.write(_follow, link_id)
    for workspace_id in {each.workspace_id for each in due if each.action_id is None}:
        await services.indexer.catch_up(workspace_id)  # The gate reads what a notification would quote.
    for notification in due:
        await _work_on(services, notification)
    return bool(behind or due)


async def _work_on(services: Services, notification: Notification) -> None:
    try:
        await services.store.write(telling.work_on, services.vault, notification, services.public_url)
    except Exception as error:
        if is_outage(error):
            raise
        if not isinstance(error, Missing):  # Which an erasure may cause.
            log.exception("notification.failed", notification=notification.id)
        await services.store.write(telling.put_off, notification)


def _behind(tx: Transaction) -> list[str]:
    return [link.id for link in operator_links.every_link(tx) if matters.has_news(tx, link)]


def _follow(tx: Transaction, link_id: str) -> None:
    if link := telling.lock(tx, link_id):
        if telling.stands(tx, link):
            matters.follow(tx, link)
        else:
            operator_links.end(tx, link)
