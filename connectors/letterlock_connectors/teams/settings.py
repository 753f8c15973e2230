"""The settings of a Teams channel. The URLs differ only in a sovereign cloud, or for a local provider."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from letterlock_connectors.chat.urls import HttpUrl
from letterlock_connectors.contract import Guide, Settings
from letterlock_connectors.teams.ids import GUID

GUIDE = Guide(
    secrets={"client_secret": ("Client secret", "The Value of one of the app's client secrets, and not its ID.")},
    senders="People's Entra object ids, or ids of chats and channels. Names and mail addresses do not work.",
    hook="Make it the bot's Messaging endpoint in Azure.",
    steps=(
        "In the Azure portal, create an Azure Bot of the type Single Tenant, and turn on its Teams channel.",
        "Copy the two ids from its app registration's Overview, and make a client secret.",
        "Teams must reach the hub over HTTPS, so put a proxy in front of it and give --public-url.",
    ),
)


def _guid(value: str) -> str:
    if not re.fullmatch(GUID, value := value.strip().lower()):
        raise ValueError("give the id as the app registration's Overview shows it: 32 hex digits in five groups")
    return value


Guid = Annotated[str, AfterValidator(_guid)]


class TeamsSettings(Settings):
    client_id: Guid = Field(title="Application ID")
    """The app registration's Application (client) ID."""
    tenant_id: Guid = Field(title="Directory ID")
    """Its Directory (tenant) ID. Activities of any other tenant are refused."""
    login_url: HttpUrl = Field("https://login.microsoftonline.com", title="Login address")
    """Where the client secret is exchanged for a token."""
    keys_url: HttpUrl = Field("https://login.botframework.com/v1/.well-known/keys", title="Address of the signing keys")
    """The keys that sign activities."""
    issuer_url: HttpUrl = Field("https://api.botframework.com", title="Token issuer")
    """Who must have issued an activity's token, and whom the bot's own is for."""

    @field_validator("login_url", "issuer_url")
    @classmethod
    def _no_last_slash(cls, value: str) -> str:
        return value.rstrip("/")
