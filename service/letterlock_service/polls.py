"""Let an agent end its own waiting claim, and still hear the answer. If it hung up, a task could be lost on the way.

Names are kept in memory, so only the node that holds the claim can end it.
"""

import asyncio
from typing import Any

from letterlock_service.runtime.hub import Call


def name(call: Call, poll: str | None, gone: asyncio.Future[Any]) -> None:
    """Until `gone` is done, `end` can cancel it."""
    if poll is not None:
        call.hub.polls[gone] = (call.caller.principal_id, poll)
        gone.add_done_callback(call.hub.polls.pop)


def end(call: Call, poll: str) -> None:
    for gone, named in call.hub.polls.items():
        if named == (call.caller.principal_id, poll):
            gone.cancel()
