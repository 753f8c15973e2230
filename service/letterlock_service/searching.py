"""List messages and conversations: by the search index if that can narrow the list and is whole, or else without."""

from collections.abc import Callable
from functools import partial
from typing import Any

from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_hub.identity.caller import Caller
from letterlock_hub.search import finding
from letterlock_hub.search.index import Damaged, Index, Unfinished
from letterlock_hub.search.words import Terms
from letterlock_hub.store import Transaction
from letterlock_service import serializers
from letterlock_service.roles import ANYONE, requires
from letterlock_service.runtime.hub import Call

_LISTED_ALONE = ("quarantined", "ignored")


@requires(ANYONE)
async def messages(call: Call, wanted: wire.MessageFilter) -> wire.Page[wire.Message]:
    if not (Terms.of(wanted.q or "") or _is_unindexed(call, wanted)):
        return serializers.page(await call.read(access.message_page, wanted), serializers.message)
    found = await _search(
        call, lambda tx, caller, index: finding.message_page(tx, caller, wanted, index), wanted.conversation
    )
    return serializers.page(found, serializers.message)


@requires(ANYONE)
def message(tx: Transaction, caller: Caller, message_id: str) -> wire.Message:
    return serializers.message(access.message(tx, caller, message_id))


async def conversations(call: Call, wanted: wire.ConversationFilter) -> wire.Page[wire.Conversation]:
    has_terms = bool(Terms.of(wanted.q or "")) or wanted.sender is not None

    def find(tx: Transaction, caller: Caller, index: Index | None) -> wire.Page[wire.Conversation]:
        if has_terms:
            found = finding.conversation_page(tx, caller, wanted, index)
        else:
            found = access.conversation_page(tx, caller, wanted)
        return serializers.page(found, partial(serializers.conversation_for, tx, caller))

    return await (_search(call, find, None) if has_terms else call.read(find, None))


def _is_unindexed(call: Call, wanted: wire.MessageFilter) -> bool:
    """Whether it narrows by something for which the messages' own table has no index."""
    is_narrowed = any((wanted.channel, wanted.direction, wanted.sender, wanted.since, not call.caller.is_operator))
    return is_narrowed and not (wanted.conversation or call.caller.task_id or wanted.status in _LISTED_ALONE)


async def _search(
    call: Call, find: Callable[[Transaction, Caller, Index | None], wire.Page[Any]], conversation: str | None
) -> wire.Page[Any]:
    searcher = call.hub.searcher
    if conversation or call.caller.task_id:  # Reading one conversation is quicker than asking the index.
        return await call.read(find, None)
    fresh_starts = searcher.fresh_starts
    if index := await searcher.current():
        try:
            found = await call.read(find, index)
            if searcher.fresh_starts == fresh_starts:
                return found
        except Unfinished:
            pass
        except Damaged as damage:
            await searcher.discard(damage)
    async with call.hub.long_read:
        return await call.read(find, None)
