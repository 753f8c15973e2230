"""A connection's row. Its secrets are in the vault."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from letterlock_client import presets
from letterlock_client.loopback import is_loopback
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

    @property
    def networks(self) -> list[str]:
        """The private networks that its calls may reach."""
        return networks_for(self.url, self.allow_networks)

    @property
    def oauth_endpoints(self) -> tuple[str, str] | None:
        """The consent page and the token server."""
        if not self.oauth:
            return None
        usual = presets.oauth_endpoints(self.preset, self.url) or ("", "")
        found = (self.oauth["authorize_url"] or usual[0], self.oauth["token_url"] or usual[1])
        return found if all(found) else None

    @property
    def oauth_app(self) -> tuple[str, str] | None:
        """Whose its refresh tokens and its client secret are, and where they are sent."""
        return (self.oauth["client_id"], origin(endpoints[1])) if (endpoints := self.oauth_endpoints) else None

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


def origin(url: str) -> str:
    """The scheme, host and port. A credential is given for one origin."""
    return "://".join(urlsplit(url)[:2])


@lru_cache(maxsize=256)
def names_loopback(url: str) -> bool:
    """Only the default workspace can store such a URL. A name that merely resolves to loopback is not one."""
    return is_loopback(urlsplit(url).hostname or "")


def networks_for(url: str, allow_networks: list[str]) -> list[str]:
    return [*allow_networks, "127.0.0.0/8", "::1/128"] if names_loopback(url) else allow_networks
