"""A page of what matches, among what a caller may see. Without an index, every such message is read."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import ConversationFilter, MessageFilter, Page, Paging
from letterlock_hub import access
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.search.index import FOUND_AT_ONCE, Index, Key, Place
from letterlock_hub.search.words import SEARCHED, Terms, searched_text
from letterlock_hub.store import Statement, Transaction, paging, param
from letterlock_hub.store.paging import Conditions

READ_AT_ONCE = 200
CHECKED_AT_ONCE = 50

_c = messages.c
_PAST_EVERY_ID = "~"


def message_page(tx: Transaction, caller: Caller, wanted: MessageFilter, index: Index | None) -> Page[Any]:
    where = access.wanted_messages(tx, caller, wanted)
    found = _keys(tx, caller, where, "id", wanted, Terms.of(wanted.q or ""), index)
    return paging.page(tx, messages, wanted, _c.id.in_(found), size=_c.characters) if found else paging.cut([], wanted)


def conversation_page(tx: Transaction, caller: Caller, wanted: ConversationFilter, index: Index | None) -> Page[Any]:
    c = conversations.c
    in_one = sa.exists().where(c.id == _c.conversation_id, *access.wanted_conversations(tx, caller, wanted))
    where = [in_one, *access.messages_that_count(tx, caller, wanted)]
    found = _keys(tx, caller, where, "conversation_id", wanted, Terms.of(wanted.q or ""), index)
    return paging.page(tx, conversations, wanted, c.id.in_(found)) if found else paging.cut([], wanted)


def _keys(
    tx: Transaction, caller: Caller, where: Conditions, key: Key, wanted: Paging, terms: Terms, index: Index | None
) -> list[sa.ColumnElement[str]]:
    """Return the ids of one page's messages or conversations, and one more to show whether a page follows."""
    forward = wanted.order == "asc"
    after = None if wanted.after is None else (wanted.after, _PAST_EVERY_ID if forward else "")
    order = [column if forward else column.desc() for column in dict.fromkeys((_c[key], _c.id))]
    select = sa.select(_c[key], _c.id, *SEARCHED).where(*where).order_by(*order)
    if index and terms.words:
        rows = _named(tx, select, _candidates(tx, index, caller, terms, key, after, forward))
    else:
        rows = _every(tx, select, key, after, forward)
    matching = groupby(row[0] for row in rows if terms.match(searched_text(*row[2:])))
    return [sa.literal(found) for found, _ in islice(matching, wanted.limit + 1)]


def _candidates(
    tx: Transaction, index: Index, caller: Caller, terms: Terms, key: Key, after: Place | None, forward: bool
) -> Iterator[str]:
    while True:
        places = index.find(tx, caller.workspace_id, terms.words, key, after, forward)
        yield from (message_id for _, message_id in places)
        if len(places) < FOUND_AT_ONCE:
            return
        after = places[-1]


def _named(tx: Transaction, select: sa.Select[*tuple[Any, ...]], ids: Iterator[str]) -> Iterator[tuple[Any, ...]]:
    names = [f"m{number}" for number in range(CHECKED_AT_ONCE)]
    statement = Statement(select.where(_c.id.in_([param(name) for name in names])))
    while some := list(islice(ids, CHECKED_AT_ONCE)):
        yield from tx.tuples(statement, **{name: some[number % len(some)] for number, name in enumerate(names)})


def _every(
    tx: Transaction, select: sa.Select[*tuple[Any, ...]], key: Key, after: Place | None, forward: bool
) -> Iterator[tuple[Any, ...]]:
    column, at, last = _c[key], param("at"), param("last")
    if forward:
        beyond = (column >= at) & ((column > at) | (_c.id > last))
    else:
        beyond = (column <= at) & ((column < at) | (_c.id < last))
    statement = Statement(select.where(beyond).limit(READ_AT_ONCE))
    after = after or ("" if forward else _PAST_EVERY_ID, "")
    while rows := tx.tuples(statement, at=after[0], last=after[1]):
        yield from rows
        after = (rows[-1][0], rows[-1][1])
