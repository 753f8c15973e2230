"""A channel, with all that its page says about it."""

from dataclasses import dataclass

from letterlock_client import models as wire
from letterlock_hub.channels import health, table
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_service import dependents, setup
from letterlock_service.roles import requires


@dataclass
class ChannelPage:
    channel: wire.Channel
    dependents: wire.Dependents
    missing_agents: list[str]
    left_behind: dict[str, int]
    """How many of its conversations each agent has that its rules no longer name."""
    secret_marks: dict[str, str]


@requires(OWNERS)
def of(tx: Transaction, caller: Caller, keys: Vault, name: str) -> ChannelPage:
    row = table.find(tx, caller.workspace_id, name)
    named = {row.rules.agent, *(route.agent for route in row.rules.routes)}
    if "*" in row.account:  # Each agent has a mailbox there.
        named |= {each.name for each in principals.everyone(tx, caller.workspace_id) if each.kind == "agent"}
    counts = dependents.conversations_by_agent(tx, caller, name)
    return ChannelPage(
        setup.get_channel(tx, caller, name),
        dependents.of_channel(tx, caller, name),
        health.missing_agents(tx, row),
        {agent: counts[agent] for agent in sorted(counts.keys() - named)},
        secret_marks(tx, caller, keys, name),
    )


@requires(OWNERS)
def secret_marks(tx: Transaction, caller: Caller, keys: Vault, name: str) -> dict[str, str]:
    """Each changes when its secret is set again, and says nothing about the secret."""
    row = table.find(tx, caller.workspace_id, name)
    return {
        secret: keys.digest("mark", row.id, value)
        for secret, value in keys.reveal(tx, row.workspace_id, row.id).items()
    }
