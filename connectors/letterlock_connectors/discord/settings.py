"""What a Discord channel is told. Both URLs are for proxies and tests: Discord itself needs neither."""

from pydantic import Field

from letterlock_connectors.chat.urls import HttpUrl, SocketUrl
from letterlock_connectors.contract import Guide, Settings

GUIDE = Guide(
    secrets={"bot_token": ("Bot token", "From the Bot page of Discord's Developer Portal.")},
    senders="Numeric ids of users or of channels, which Developer Mode lets you copy. Names do not work.",
    steps=(
        "At https://discord.com/developers/applications, make an application.",
        "On its Bot page, turn on Message Content Intent. Choose Reset Token, and copy the token.",
        "Invite the bot to a server of yours, with the link in docs/channels/discord.md.",
    ),
)


class DiscordSettings(Settings):
    api_url: HttpUrl = Field("https://discord.com/api/v10", title="API address")
    """Change it only for a proxy or a test."""
    gateway_url: SocketUrl | None = Field(None, title="Gateway address")
    """By default, the one that the API names."""
    message_content: bool = Field(True, title="Read message content")
    """False does without Message Content Intent. In a server, the bot then reads only what mentions it."""
