"""The settings of an iMessage channel."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from letterlock_connectors.chat.urls import HttpUrl
from letterlock_connectors.contract import Guide, Settings
from letterlock_connectors.imessage.names import checked_handle

GUIDE = Guide(
    secrets={
        "password": ("Password", "Of the BlueBubbles server."),
        "hook_secret": ("Hook secret", "Only for the webhook. Make one up that differs from the password."),
    },
    senders="Phone numbers such as `+15550100001`, mail addresses, or groups such as `group:chat123`.",
    hook="For faster delivery, add it under API & Webhooks in BlueBubbles, followed by `?secret=` and the hook secret.",
    steps=(
        "Install the BlueBubbles server on a Mac that is signed in to an Apple Account of the bot's own.",
        "Reach it over https, or through a tunnel: ssh -N -L 1234:127.0.0.1:1234 USER@MAC",
    ),
)


class IMessageSettings(Settings):
    api_url: HttpUrl = Field(title="BlueBubbles address")
    """The BlueBubbles server, without `/api/v1`. Plain http is for loopback alone, so use https or an SSH tunnel."""
    poll_seconds: float = Field(default=3, ge=0.1, le=60, title="Seconds between looks")
    """Between two looks for new messages. With the webhook set up, it can be long."""
    trust_sms: bool = Field(False, title="Trust SMS senders")
    """Let `allow` match the sender of an SMS, although anyone can forge that."""
    own_handles: list[Annotated[str, AfterValidator(checked_handle)]] = Field(
        default=[], max_length=20, title="Own numbers and addresses"
    )
    """The account's phone numbers and addresses beyond those that BlueBubbles detects, for telling a mention."""

    @field_validator("api_url")
    @classmethod
    def _without_prefix(cls, value: str) -> str:
        return value.rstrip("/").removesuffix("/api/v1")
