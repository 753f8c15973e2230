"""Answer the repeat of a held call."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import Refusal
from letterlock_outbox.actions.table import DUE
from letterlock_outbox.via.holding import Kept, NotMadeYet
from letterlock_service.runtime.hub import STOPPING, Hub
from letterlock_service.via import headers
from letterlock_service.via.client import Client

PATIENCE_SECONDS = 5.0
_LOOK_SECONDS = 0.5

Decision = TypeVar("Decision")


async def once_made(hub: Hub, decide: Callable[[], Awaitable[Decision]]) -> Decision:
    """A repeat that comes just after the approval waits a little for the answer."""
    if not _is_being_made(decision := await decide()):
        return decision
    clock = asyncio.get_running_loop().time
    deadline = clock() + PATIENCE_SECONDS
    with hub.store.wakeups.listen(DUE, STOPPING) as waiter:
        while _is_being_made(decision := await decide()) and clock() < deadline and not hub.stopping:
            await waiter.wait(_LOOK_SECONDS)
    return decision


def _is_being_made(decision: object) -> bool:
    return isinstance(decision, Refusal) and isinstance(decision.error, NotMadeYet)


async def hand_back(client: Client, connection: Connection, url: str, kept: Kept) -> None:
    own = [(name, text) for name, text in kept.headers if name != "content-length"]
    own = headers.leading_back(own, connection, url, f"{client.hub_url}/v1/via/{connection.name}")
    own += [("letterlock-call", kept.call_id), ("letterlock-kept", "true"), *[("letterlock-cut", "true")] * kept.is_cut]
    if kept.status not in (204, 304):
        own.append(("content-length", str(len(kept.body))))
    await client.begin(kept.status, own)
    await client.send(kept.body, is_last=True)
