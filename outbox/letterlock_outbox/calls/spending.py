"""What each connection has spent, as running sums that no erasure lowers."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from letterlock_hub.identity.workspaces import workspaces
from letterlock_hub.store import Table, Transaction, param


@dataclass
class Spending:
    id: str
    """The connection's."""
    workspace_id: str
    connection: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    day_cost: float = 0
    day_ends_at: float = 0
    """It is fixed when the day's first cost is counted, so a change of time zone gives no second day."""
    refused_at: float | None = None
    """When `cost_per_day` first refused a call on that day."""
    unpriced_at: float | None = None
    unpriced_model: str | None = None

    def today(self, now: float) -> float:
        return self.day_cost if now < self.day_ends_at else 0


spending = Table("spending", Spending)

_ALL = spending.query()
_OF_WORKSPACE = spending.query(spending.c.workspace_id == param("workspace"))


def everywhere_or_in(tx: Transaction, workspace_id: str | None) -> list[Spending]:
    return tx.all(_OF_WORKSPACE, workspace=workspace_id) if workspace_id else tx.all(_ALL)


def spent_today(tx: Transaction, connection_id: str) -> float:
    return row.today(tx.now) if (row := spending.get(tx, connection_id)) else 0


def turn_the_day(tx: Transaction, row: Spending) -> None:
    if row.day_ends_at <= tx.now:
        zone = ZoneInfo(workspaces.must_get(tx, row.workspace_id).timezone)
        midnight = datetime.combine(datetime.fromtimestamp(tx.now, zone).date() + timedelta(days=1), time(), zone)
        spending.update(tx, row, day_cost=0, day_ends_at=midnight.timestamp(), refused_at=None)
