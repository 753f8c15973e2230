"""Keep PostgreSQL's planner from costing more than the query."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from letterlock_hub.store.statements import Statement
from letterlock_hub.store.transaction import Transaction

_SETTINGS = {"plan_cache_mode": "force_generic_plan", "enable_sort": "off", "jit": "off"}
_SET = Statement(
    sa.text("SELECT " + ", ".join(f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items()))
)
_RESET = Statement(sa.text("SELECT " + ", ".join(f"set_config('{name}', NULL, true)" for name in _SETTINGS)))


@contextmanager
def in_index_order(tx: Transaction) -> Iterator[None]:
    """For queries that read a few rows in an index's order. Each is planned once, and never compiled.

    PostgreSQL overestimates such a query, and then plans or even compiles it at every run, which can take 100 ms.
    This costs no round trip.
    """
    if is_needed := tx.database == "postgresql":
        tx.run(_SET)
    yield
    if is_needed:
        tx.run(_RESET)
