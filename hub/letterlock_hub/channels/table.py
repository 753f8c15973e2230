"""A channel's row, and how its rules are stored in it."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from letterlock_client.models import ChannelRules, Page, Paging, Policy
from letterlock_connectors.contract import Kind, Settings
from letterlock_connectors.contract.console import ChatsInConsole
from letterlock_connectors.loading import registry
from letterlock_connectors.loading.missing import MissingKind
from letterlock_connectors.loading.registry import Registry
from letterlock_hub.errors import NotFound
from letterlock_hub.store import Table, Transaction, paging, param
from letterlock_hub.validation import invalid

CHANGED = "channels"
"""The topic that is woken when any channel is added, changed or removed."""

# Release 0.1.0 refuses a `config` with a key that it does not know, and must be able to take the database back. So
# later rules go in `more_config`, where a key of a still later release is ignored.
_IN_CONFIG: dict[str, Any] = {
    **dict.fromkeys(("agent", "settings", "allow", "routes", "accept", "trigger", "since", "settle"), True),
    "on_unknown": True,
    "policy": {"reply", "outreach", "max_replies_per_hour", "undo"},
}
LONGEST_HINT_SECONDS = 10.0


@dataclass
class Channel:
    id: str
    workspace_id: str
    name: str
    kind: str
    account: str
    config: str
    """With `more_config`, its `ChannelRules` as JSON."""
    health: Literal["unknown", "ok", "failing"]
    health_reason: str | None
    health_detail: str | None
    health_since: float
    created_at: float
    revision: int = 1
    """Rises with each change that its receiver must start afresh for."""
    proof_at: float | None = None
    paused: bool = False
    """Its credentials were revoked."""
    resumed_at: float = 0.0
    send_reason: str | None = None
    send_detail: str | None = None
    send_since: float | None = None
    rests_until: float = 0.0
    """No send is attempted before this."""
    gap_at: float | None = None
    gap_reason: str | None = None
    gap_detail: str | None = None
    restored_at: float = 0.0
    """Of the hub's latest restore. Every message and send reads its channel anyway."""
    remembered: list[str] = field(default_factory=list)
    """The entries of `allow` that came from admitting a sender, which applying a file keeps."""
    more_config: str = "{}"
    dismissed_through_id: str | None = None
    """The newest message that was set aside when its item `mail_set_aside` was last dismissed."""
    agent_gone_at: float | None = None
    """Set while its rules name an agent that has been deleted."""

    @property
    def connector(self) -> Kind[Any]:
        """A `MissingKind` if its own connector does not run, or refuses its settings."""
        return fitted(registry.current(), self.kind, self.config)[0]

    @property
    def is_in_console(self) -> bool:
        """Its senders are operators who are signed in, and their addresses are their ids."""
        return chats_in_console(type(self.connector))

    @property
    def rules(self) -> ChannelRules:
        return parsed(self.config, self.more_config)

    @property
    def settings(self) -> Any:
        return fitted(registry.current(), self.kind, self.config)[1]

    @property
    def since(self) -> float:
        return self.rules.since.timestamp() if self.rules.since else self.created_at

    @property
    def settle(self) -> float:
        return self.connector.limits.settle if self.rules.settle is None else self.rules.settle

    def settle_after(self, more_within: float) -> float:
        """For a message that may be followed within so many seconds. An owner's own `settle` overrules that."""
        return max(self.settle, min(more_within, LONGEST_HINT_SECONDS)) if self.rules.settle is None else self.settle

    @property
    def max_replies_per_hour(self) -> int:
        return self.rules.policy.max_replies_per_hour or self.connector.limits.max_replies_per_hour


@lru_cache(maxsize=64)  # Admission asks for each message, and a protocol is slow to check.
def chats_in_console(kind: type) -> bool:
    return issubclass(kind, ChatsInConsole)


@lru_cache(maxsize=1024)
def fitted(known: Registry, kind: str, config: str) -> tuple[Kind[Any], Settings]:
    connector = known.find(kind)
    try:
        return connector, connector.settings.model_validate(parsed(config).settings)
    except ValidationError as error:
        why = f"The connector {kind} refuses the stored settings ({invalid(error.errors()).detail}). Change them."
    except Exception as error:  # A plugin's validator must not take every list of channels down with it.
        why = f"The connector {kind} raises {type(error).__name__} on the stored settings."
    return MissingKind(kind, why), MissingKind.settings()


channels = Table(
    "channels",
    Channel,
    sa.Index("channels_by_name", "workspace_id", "name", unique=True),
    # One mailbox or bot feeds one channel, across all workspaces.
    sa.Index("channels_by_account", "kind", "account", unique=True),
    added_from="more_config",
)

_BY_NAME = channels.query(channels.c.workspace_id == param("workspace"), channels.c.name == param("name"))
_ALL = channels.query(order_by=[channels.c.id])
_OF_WORKSPACE = channels.query(channels.c.workspace_id == param("workspace"), order_by=[channels.c.id])


def named(tx: Transaction, workspace_id: str, name: str) -> Channel | None:
    return tx.first(_BY_NAME, workspace=workspace_id, name=name)


def find(tx: Transaction, workspace_id: str, name: str) -> Channel:
    if (channel := named(tx, workspace_id, name)) is None:
        raise NotFound("channel")
    return channel


def every_channel(tx: Transaction) -> list[Channel]:
    return tx.all(_ALL)


def of_workspace(tx: Transaction, workspace_id: str) -> list[Channel]:
    return tx.all(_OF_WORKSPACE, workspace=workspace_id)


def listing(tx: Transaction, workspace_id: str, wanted: Paging) -> Page[Any]:
    return paging.page(tx, channels, wanted, channels.c.workspace_id == workspace_id)


def stored(rules: ChannelRules) -> dict[str, str]:
    """The values of `config` and `more_config`."""
    return {
        "config": rules.model_dump_json(by_alias=True, exclude_defaults=True, include=_IN_CONFIG),
        "more_config": rules.model_dump_json(by_alias=True, exclude_defaults=True, exclude=_IN_CONFIG),
    }


@lru_cache(maxsize=1024)
def parsed(config: str, more_config: str = "{}") -> ChannelRules:
    first, more = from_json(config), from_json(more_config)
    policy = first.get("policy", {}) | _known(more.get("policy", {}), Policy)
    return ChannelRules.model_validate_json(to_json(first | _known(more, ChannelRules) | {"policy": policy}))


def _known(fields: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in model.model_fields}
