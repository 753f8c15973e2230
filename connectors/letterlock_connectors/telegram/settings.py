"""The settings of a Telegram channel."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from letterlock_connectors.chat.urls import HttpUrl
from letterlock_connectors.contract import Guide, Settings

GUIDE = Guide(
    secrets={"bot_token": ("Bot token", "The token that @BotFather gave.")},
    senders="Numeric ids of users or of groups. An @name does not work.",
    steps=(
        "In Telegram, write /newbot to @BotFather (https://t.me/BotFather).",
        "Give the bot a name and a username, and copy the token.",
    ),
)


class TelegramSettings(Settings):
    api_url: HttpUrl = Field("https://api.telegram.org", title="API address")
    """Change it only for a Bot API server of your own."""

    @field_validator("api_url")
    @classmethod
    def _no_path(cls, value: str) -> str:
        # Telegram's examples end in /bot<token>, and operators can read settings.
        if urlsplit(value).path.strip("/") or "{" in value:
            raise ValueError("give only the scheme and the host: the token belongs in the `bot_token` secret")
        return value.rstrip("/")
