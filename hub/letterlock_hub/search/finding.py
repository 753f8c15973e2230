"""A page of what matches, among what a caller may see. Without an index, every such message is read."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import ConversationFilter, MessageFilter, Page
from letterlock_hub import access, narrowing
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.search import candidates
from letterlock_hub.search.candidates import Place, Sought
from letterlock_hub.search.feeding import tags_for
from letterlock_hub.search.index import Index
from letterlock_hub.search.words import SEARCHED, Terms, searched_text
from letterlock_hub.store import Statement, Transaction, among, packed, paging, param
from letterlock_hub.store.paging import Conditions

READ_AT_ONCE = 200
MOST_READ_DIRECTLY = 500

_c = messages.c
_PAST_EVERY_ID = "~"


def message_page(tx: Transaction, caller: Caller, wanted: MessageFilter, index: Index | None) -> Page[Any]:
    terms = Terms.of(wanted.q or "")
    tags = tags_for(caller.workspace_id, wanted.channel, wanted.direction, wanted.sender, wanted.status)
    since = wanted.since.timestamp() if wanted.since else 0
    sought = Sought(terms.needles(tags), "id", wanted.order == "asc", wanted.after, since)
    where = access.wanted_messages(tx, caller, wanted)
    few = narrowing.few(tx, caller, ConversationFilter(), MOST_READ_DIRECTLY) if index else None
    found = _keys(tx, where, terms, _places(tx, where, sought, few, index), wanted.limit + 1)
    return paging.page(tx, messages, wanted, _c.id.in_(found), size=_c.characters) if found else paging.cut([], wanted)


def conversation_page(tx: Transaction, caller: Caller, wanted: ConversationFilter, index: Index | None) -> Page[Any]:
    c, terms = conversations.c, Terms.of(wanted.q or "")
    tags = tags_for(caller.workspace_id, wanted.channel, None, wanted.sender, None)
    sought = Sought(terms.needles(tags), "conversation_id", wanted.order == "asc", wanted.after)
    in_one = paging.any_row(c.id == _c.conversation_id, *access.wanted_conversations(tx, caller, wanted))
    where = [in_one, *access.messages_that_count(tx, caller, wanted)]
    few = narrowing.few(tx, caller, wanted, MOST_READ_DIRECTLY) if index else None
    found = _keys(tx, where, terms, _places(tx, where, sought, few, index), wanted.limit + 1)
    return paging.page(tx, conversations, wanted, c.id.in_(found)) if found else paging.cut([], wanted)


def _keys(
    tx: Transaction, where: Conditions, terms: Terms, places: Generator[Place, None, None], most: int
) -> list[sa.ColumnElement[str]]:
    """Return the ids of the first messages or conversations that really match."""
    select = Statement(
        sa.select(_c.id, *(SEARCHED if terms else ())).where(among(_c.id, "ids"), paging.unindexed(*where))
    )
    found: dict[str, None] = {}
    with closing(places):
        left, size = (place for place in places if place[0] not in found), min(most, READ_AT_ONCE)
        while len(found) < most and (some := list(islice(left, size))):
            rows = {row[0]: row[1:] for row in tx.tuples(select, ids=packed(each for _, each in some))}
            for key, each in some:
                if each in rows and key not in found and (not terms or terms.match(searched_text(*rows[each]))):
                    found[key] = None
            size = min(2 * size, READ_AT_ONCE)
    return [sa.literal(key) for key in islice(found, most)]


def _places(
    tx: Transaction, where: Conditions, sought: Sought, few: list[str] | None, index: Index | None
) -> Generator[Place, None, None]:
    """If only a `few` conversations can match, reading those is quicker than passing over the others' matches."""
    if few is not None:
        in_them = sa.select(_c[sought.key], _c.id).where(among(_c.conversation_id, "ids"))
        rows = tx.tuples(Statement(in_them.limit(MOST_READ_DIRECTLY + 1)), ids=packed(few))
        if len(rows) <= MOST_READ_DIRECTLY:
            yield from sorted((row for row in rows if sought.is_beyond_the_cursor(row[0])), reverse=not sought.forward)
            return
    yield from candidates.find(tx, index, sought) if index else _every(tx, where, sought)


def _every(tx: Transaction, where: Conditions, sought: Sought) -> Iterator[Place]:
    column, at, last = _c[sought.key], param("at"), param("last")
    order = [each if sought.forward else each.desc() for each in dict.fromkeys((column, _c.id))]
    if sought.forward:
        beyond = (column >= at) & ((column > at) | (_c.id > last))
        after = (sought.after or "", _PAST_EVERY_ID)
    else:
        beyond = (column <= at) & ((column < at) | (_c.id < last))
        after = (_PAST_EVERY_ID if sought.after is None else sought.after, "")
    statement = Statement(sa.select(column, _c.id).where(*where, beyond).order_by(*order).limit(READ_AT_ONCE))
    while rows := tx.tuples(statement, at=after[0], last=after[1]):
        yield from rows
        after = rows[-1]
