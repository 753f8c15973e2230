"""Where Slack is, and which hosts may be shown the bot's token."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from letterlock_client.loopback import is_loopback
from letterlock_connectors.chat.urls import HttpUrl
from letterlock_connectors.contract import Guide, Settings

GUIDE = Guide(
    secrets={
        "bot_token": ("Bot token", "The Bot User OAuth Token under OAuth & Permissions. It starts with `xoxb-`."),
        "app_token": ("App-level token", "For Socket Mode, from Basic Information. It starts with `xapp-`."),
        "signing_secret": ("Signing secret", "For events over HTTP, in place of the app-level token."),
    },
    senders="Ids of users, and of channels in which anyone may ask, such as `U0123456789`. Names do not work.",
    hook="Unless you use Socket Mode, make it the Request URL of Event Subscriptions and of Interactivity.",
    steps=(
        "At https://api.slack.com/apps, create an app from the manifest in docs/channels/slack.md.",
        "Under Basic Information, make an app-level token with the scope connections:write.",
        "Install the app in your workspace, and copy its Bot User OAuth Token.",
    ),
)


class SlackSettings(Settings):
    api_url: HttpUrl = Field("https://slack.com/api/", title="API address")
    """Where Slack's Web API is. Change it only for a proxy or a test."""

    @field_validator("api_url")
    @classmethod
    def _ends_in_a_slash(cls, value: str) -> str:
        return value.rstrip("/") + "/"

    @property
    def is_local(self) -> bool:
        return is_loopback(urlsplit(self.api_url).hostname or "")

    def holds_files(self, url: str) -> bool:
        """Say whether a file's URL is Slack's own, or of the configured host."""
        if (origin := _origin(url)) is None:
            return False
        scheme, host, port = origin
        return origin == _origin(self.api_url) or ((scheme, port) == ("https", 443) and host.endswith(".slack.com"))


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    # Parsers disagree on what host these leave.
    if "@" in parts.netloc or "\\" in parts.netloc or not url.isprintable():
        return None
    if parts.scheme not in ("http", "https") or not host:
        return None
    return parts.scheme, host, port or (443 if parts.scheme == "https" else 80)
