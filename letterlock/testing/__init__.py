"""Test an agent or a connector against a real hub and a local provider. It needs the extra `testing`.

Only the names here are public. The server never imports this package.
"""

import pytest

# Before they are imported, so that a failed assertion shows its values.
pytest.register_assert_rewrite("letterlock.testing.suite")

from connectors.chat.serving import LocalServer
from connectors.discord.testing import LocalDiscord
from connectors.email.local import LocalEmail
from connectors.imessage.testing import LocalBlueBubbles
from connectors.slack.testing import LocalSlack
from connectors.teams.testing import LocalTeams
from connectors.telegram.testing import LocalTelegram
from connectors.testing import LocalProvider, Posted, SendFault, Stall
from letterlock.testing.local_hub import LocalHub
from letterlock.testing.suite import ConformanceSuite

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
    "SendFault",
    "Stall",
]
