"""Test an agent or a connector against a real hub and a local provider. It needs the extra `testing`.

Only the names here are public. The server never imports this package.
"""

import pytest

# Before they are imported, so that a failed assertion shows its values.
pytest.register_assert_rewrite("letterlock.testing.suite")

from letterlock.testing.local_hub import LocalHub
from letterlock.testing.suite import ConformanceSuite
from letterlock_connectors.chat.serving import LocalServer
from letterlock_connectors.discord.testing.provider import LocalDiscord
from letterlock_connectors.email.testing.provider import LocalEmail
from letterlock_connectors.imessage.testing.provider import LocalBlueBubbles
from letterlock_connectors.slack.testing.provider import LocalSlack
from letterlock_connectors.teams.testing.provider import LocalTeams
from letterlock_connectors.telegram.testing import LocalTelegram
from letterlock_connectors.testing import LocalProvider, Posted, PressesButtons, SendFault, Stall, WritesReplies

__all__ = [
    "ConformanceSuite",
    "LocalBlueBubbles",
    "LocalDiscord",
    "LocalEmail",
    "LocalHub",
    "LocalProvider",
    "LocalServer",
    "LocalSlack",
    "LocalTeams",
    "LocalTelegram",
    "Posted",
    "PressesButtons",
    "SendFault",
    "Stall",
    "WritesReplies",
]
