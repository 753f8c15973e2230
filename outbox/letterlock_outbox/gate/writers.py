"""Who first wrote which stretch of words.

Each fingerprint names only the event that first brought it, so a look-up costs the same however much is stored
and however often a phrase recurs.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from letterlock_hub import ledger
from letterlock_hub.conversations import texts
from letterlock_hub.conversations.messages import messages
from letterlock_hub.ledger import events
from letterlock_hub.store import Statement, Table, Transaction, is_in, param
from letterlock_hub.store.sets import among, packed
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.table import actions
from letterlock_outbox.gate.sources import WORDINGS

ERASURES = ("message.erased", "task.erased")
OF_WHAT_WAS_SENT = (*WORDINGS, texts.GIVEN)
"""The events at which an action's words count: those of its text, and of its files."""


@dataclass
class FirstUse:
    fingerprint: int
    position: int


class Writers:
    def __init__(self, name: str) -> None:
        self.table = table = Table(name, FirstUse, key=["fingerprint"])
        wanted, position = among(table.c.fingerprint, "wanted"), table.c.position
        event = sa.exists().where(ledger.IS_SEQUENCED, events.c.position == position)
        is_its_own = event.where(events.c.subject_id == param("subject"))
        is_a_repeat = (position > param("first")) & event.where(is_in(events.c.type, *OF_WHAT_WAS_SENT))
        self._look_up = Statement(sa.select(table.sql).where(wanted))
        self.first = Statement(sa.select(sa.func.min(position)).where(wanted, is_its_own))
        self.forget = Statement(sa.delete(table.sql).where(wanted, is_its_own | is_a_repeat))

    def look_up(self, tx: Transaction, fingerprints: Iterable[int]) -> dict[int, int]:
        """Map each known fingerprint to the position of the event that first brought it."""
        return dict(tx.tuples(self._look_up, wanted=packed(fingerprints)))


CURRENT = Writers("first_writers")
OLDER = Writers("first_uses")
"""The index of 0.1.0, which chooses other stretches. Only that release adds to it."""


def _adding(rows: str) -> Statement:
    return Statement(
        sa.text(
            f"INSERT INTO first_writers SELECT CAST(key AS BIGINT), CAST(value AS BIGINT) FROM {rows} WHERE true"
            " ON CONFLICT (fingerprint) DO UPDATE SET position = excluded.position"
            " WHERE excluded.position < first_writers.position"
        ).bindparams(param("rows"))
    )


def _is_gone(table: Table[Any]) -> sa.ColumnElement[bool]:
    return ~sa.exists().where(table.c.id == events.c.subject_id)


_ADD = {"sqlite": _adding("json_each(:rows)"), "postgresql": _adding("json_each_text(CAST(:rows AS json))")}
_erasure = events.sql.alias("erasure").c
_ERASED_IN = sa.select(_erasure.scope_id).where(
    _erasure.workspace_id == param("workspace"),
    _erasure.position.is_not(None),
    _erasure.position > param("after"),
    is_in(_erasure.type, *ERASURES),
)
_ERASED_WRITINGS = sa.select(events.c.position).where(
    ledger.IS_SEQUENCED,
    events.c.scope_id.in_(_ERASED_IN),
    _is_gone(messages),
    _is_gone(tasks),
    _is_gone(actions),
)
_ANY_ERASED = Statement(
    sa.select(events.c.position)
    .where(ledger.IS_SEQUENCED, events.c.workspace_id == param("workspace"), events.c.position > param("after"))
    .where(is_in(events.c.type, *ERASURES), ledger.HAS_NO_DIGESTS)
    .limit(sa.literal_column("1"))
)
_PURGE = Statement(sa.delete(CURRENT.table.sql).where(CURRENT.table.c.position.in_(_ERASED_WRITINGS)))


def add(tx: Transaction, positions: Mapping[int, int]) -> None:
    if positions:
        tx.run(_ADD[tx.database], rows=to_json(positions).decode())


def forget(tx: Transaction, fingerprints: Mapping[Writers, list[int]], subject_id: str) -> None:
    """Also where an agent repeated the words later, or that would now pass for a standard answer.

    The words may be in one index, and the repeat in the other.
    """
    wanted = {index: packed(each) for index, each in fingerprints.items()}
    firsts = (tx.scalar(index.first, wanted=each, subject=subject_id) for index, each in wanted.items())
    if first := min(filter(None, firsts), default=None):
        for index, each in wanted.items():
            tx.run(index.forget, first=first, wanted=each, subject=subject_id)


def purge(tx: Transaction, workspace_id: str, after: int) -> None:
    """Forget what 0.1.0 has erased since a position. The words are gone, so this reads the whole table.

    An agent's words go too, since nothing shows any longer whether they repeated a customer's.
    """
    if tx.scalar(_ANY_ERASED, workspace=workspace_id, after=after):
        tx.run(_PURGE, workspace=workspace_id, after=after)
