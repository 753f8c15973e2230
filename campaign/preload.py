"""What the fork server imports, once, so that a restart costs no imports."""

import gc
from importlib import import_module

_MODULES = (
    "campaign.agent",
    "campaign.children",
    "campaign.guards",
    "campaign.relay",
    "connectors.discord.receiver",
    "connectors.discord.sender",
    "connectors.email.sender",
    "connectors.imessage.receiver",
    "connectors.imessage.sender",
    "connectors.slack.receiver",
    "connectors.slack.sender",
    "connectors.teams.receiver",
    "connectors.teams.sender",
    "connectors.telegram.receiver",
    "connectors.telegram.sender",
    "hub.store.postgres",
    "letterlock.cli.server",
    "letterlock.serve",
    "letterlock.worker",
    "workers.distributed",
    "workers.relay",
)

for _name in _MODULES:
    import_module(_name)
gc.freeze()  # Or each child's collector would copy every page.
