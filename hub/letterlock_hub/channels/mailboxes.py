"""An agent's addresses, and the name and signature that mail from them leaves with."""

from typing import NamedTuple

from letterlock_client.models.identity import AgentChannel
from letterlock_hub.channels import routing, table
from letterlock_hub.channels.table import Channel
from letterlock_hub.identity.principals import Principal, principals
from letterlock_hub.store import Transaction


class Letterhead(NamedTuple):
    display_name: str = ""
    signature: str = ""


def letterhead(tx: Transaction, channel: Channel, author_id: str) -> Letterhead:
    """An agent's own name and signature each outrank the channel's. Anyone else gets the channel's."""
    if not channel.connector.limits.is_mail:
        return Letterhead()
    author, rules = principals.get(tx, author_id), channel.rules
    name = rules.display_name if author is None or author.display_name is None else author.display_name
    signature = rules.signature if author is None or author.signature is None else author.signature
    return Letterhead(name or "", signature or "")


def channels_of(tx: Transaction, agent: Principal) -> list[AgentChannel]:
    found = []
    for channel in table.of_workspace(tx, agent.workspace_id):
        is_named = agent.name in (channel.rules.agent, *(route.agent for route in channel.rules.routes))
        addresses = _addresses(tx, channel, agent.name) if is_named or "*" in channel.account else []
        if is_named or addresses:
            head = letterhead(tx, channel, agent.id)._asdict()
            found.append(AgentChannel(name=channel.name, kind=channel.kind, addresses=addresses, **head))
    return found


def _addresses(tx: Transaction, channel: Channel, agent: str) -> list[str]:
    """Its mailbox, and those that routes name for it, unless another channel takes their mail."""
    if not channel.connector.limits.is_mail:
        return []
    routed = (route.to.lower() for route in channel.rules.routes if route.to and route.agent == agent)
    named = dict.fromkeys([channel.account.replace("*", agent), *routed])
    located = ((each, routing.locate(tx, channel.kind, each)) for each in named if "*" not in each)
    return [each for each, place in located if place and place[0].id == channel.id]
