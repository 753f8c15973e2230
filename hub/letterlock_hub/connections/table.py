"""A connection's row. Its secrets are in the vault."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from letterlock_client import presets
from letterlock_client.models import EVERY_AGENT
from letterlock_client.presets import NO_PRESET, PRESETS, Preset
from letterlock_hub.errors import NotFound
from letterlock_hub.store import Table, Transaction, param


@dataclass
class Connection:
    id: str
    workspace_id: str
    name: str
    preset: str | None
    url: str
    """With no slash at the end."""
    auth: str
    agents: list[str]
    rules: list[dict[str, str]]
    budget: dict[str, Any]
    prices: dict[str, dict[str, Any]]
    allow_networks: list[str]
    oauth: Any
    for_anyone: bool
    created_at: float
    revision: int = 1
    """Rises with each change."""

    @property
    def usual(self) -> Preset:
        return PRESETS.get(self.preset or "", NO_PRESET)

    @property
    def git_url(self) -> str | None:
        return presets.git_url(self.preset, self.url)

    def is_open_to(self, agent: str) -> bool:
        return agent in self.agents or EVERY_AGENT in self.agents


connections = Table("connections", Connection, sa.Index("connections_by_name", "workspace_id", "name", unique=True))

_IN_WORKSPACE = connections.c.workspace_id == param("workspace")
_NAMED = connections.query(_IN_WORKSPACE, connections.c.name == param("name"))
_OF_WORKSPACE = connections.query(_IN_WORKSPACE, order_by=[connections.c.name])


def named(tx: Transaction, workspace_id: str, name: str) -> Connection | None:
    return tx.first(_NAMED, workspace=workspace_id, name=name)


def find(tx: Transaction, workspace_id: str, name: str) -> Connection:
    if (connection := named(tx, workspace_id, name)) is None:
        raise NotFound("connection")
    return connection


def of_workspace(tx: Transaction, workspace_id: str) -> list[Connection]:
    return tx.all(_OF_WORKSPACE, workspace=workspace_id)
