"""The answers to queries that a transaction has asked before its rules need them."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from letterlock_hub.store.statements import Statement

Rows = list[tuple[Any, ...]]

_WRITE = re.compile(r"(?:INSERT INTO|(?<!KEY )(?<!FOR )(?<!DO )UPDATE|DELETE FROM) (\w+)")
_LOCK = re.compile(r" FOR (?:NO KEY |KEY )?(?:UPDATE|SHARE)|pg_advisory|^LOCK TABLE")


class _Effect(NamedTuple):
    names: frozenset[str]
    """Every word of the statement, and so every table that it reads."""
    writes: frozenset[str]
    locks: bool


@lru_cache(1000)
def _effect_of(sql: str) -> _Effect:
    return _Effect(frozenset(re.findall(r"\w+", sql)), frozenset(_WRITE.findall(sql)), bool(_LOCK.search(sql)))


class Answer:
    """It stands in for a cursor."""

    def __init__(self, fetch: Callable[[], Rows]) -> None:
        self._fetch = fetch
        self._rows: Rows | None = None

    def fetchall(self) -> Rows:
        if self._rows is None:
            self._rows = self._fetch()
        return self._rows.copy()

    def fetch_later(self) -> Callable[[], Rows]:
        return self.fetchall


class Answers(dict[Statement, tuple[_Effect, dict[frozenset[tuple[str, Any]], Answer]]]):
    def keep(self, query: Statement, sql: str, values: Mapping[str, Any], fetch: Callable[[], Rows]) -> None:
        self.setdefault(query, (_effect_of(sql), {}))[1].setdefault(frozenset(values.items()), Answer(fetch))

    def to(self, query: Statement, values: Mapping[str, Any]) -> Answer | None:
        return self[query][1].get(frozenset(values.items())) if query in self else None

    def forget_for(self, sql: str) -> None:
        """A write outdates what was read of its table. Waiting for a lock outdates all that was read without one."""
        _, writes, locks = _effect_of(sql)
        for query, (asked, _) in list(self.items()) if writes or locks else ():
            if (locks and not asked.locks) or not writes.isdisjoint(asked.names):
                del self[query]
