"""Every kind of channel passes the conformance suite. A kind joins with one class here.

`sdk` is the module that no other kind may load. The other attributes are the suite's.
"""

from letterlock.testing import (
    ConformanceSuite,
    LocalBlueBubbles,
    LocalDiscord,
    LocalEmail,
    LocalSlack,
    LocalTeams,
    LocalTelegram,
)
from letterlock_connectors.teams.dialect import TeamsDialect


class WithoutButtons(ConformanceSuite):
    """The suite would skip these, and in CI a skip fails."""

    test_a_press_of_a_button_is_that_persons_message_once_and_an_edit_removes_the_buttons = None
    test_a_long_reply_has_its_buttons_under_its_last_part = None


class TestEmail(WithoutButtons):
    test_a_reply_to_a_message_of_ours_refers_to_it = None  # Mail cites, and has no `refers_to`.
    provider, sdk = LocalEmail, None
    part_length = None
    errors_refuse = True


class TestSlack(ConformanceSuite):
    provider, sdk = LocalSlack, "slack_sdk"
    shows_sent = True


class TestDiscord(ConformanceSuite):
    provider, sdk = LocalDiscord, "discord"
    shows_sent = True
    deduplicates = True


class TestTelegram(ConformanceSuite):
    provider, sdk = LocalTelegram, "telegram"


class TestTeams(ConformanceSuite):
    provider, sdk = LocalTeams, "microsoft_teams"
    part_length = TeamsDialect.limit
    catches_up = False


class TestIMessage(WithoutButtons):
    provider, sdk = LocalBlueBubbles, None
    shows_sent = True


SUITES = [suite for name, suite in list(globals().items()) if name.startswith("Test")]
