"""Where a channel's OAuth tokens come from. No error repeats a value, since a misplaced secret may be in it."""

from dataclasses import replace
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from letterlock_connectors.contract import Settings
from letterlock_connectors.oauth.provider import Provider

_MAY_BE_PLAIN = ("127.0.0.1", "::1", "localhost")

Word = Annotated[str, Field(max_length=1000, pattern=r"^[!-~]+$")]


def _known(name: str, tenant: str) -> Provider | None:
    if name == "google":
        return Provider(
            "https://accounts.google.com/o/oauth2/v2/auth",
            "https://oauth2.googleapis.com/token",
            ("https://mail.google.com/",),
            {"access_type": "offline", "prompt": "select_account consent"},  # Or a second consent has no refresh token.
        )
    if name == "microsoft":
        return Provider(
            f"https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize",
            f"https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
            (
                "https://outlook.office.com/IMAP.AccessAsUser.All",
                "https://outlook.office.com/SMTP.Send",
                "offline_access",
            ),
            {"prompt": "select_account"},  # Or whoever is signed in consents unasked, for the wrong mailbox.
            "localhost",  # Its portal does not take http://127.0.0.1.
        )
    return None


class OAuthSettings(Settings):
    provider: Word | None = Field(None, title="OAuth provider")
    """`google` or `microsoft`. Any other needs both URLs."""
    client_id: Word = Field(title="Client ID")
    """The id of the app that you registered with the provider."""
    tenant: Annotated[str, Field(max_length=255, pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$")] | None = Field(
        None, title="Microsoft tenant"
    )
    """Microsoft's directory, by id or domain. By default, `common`."""
    authorize_url: Word | None = Field(None, title="Consent address")
    """The consent page. By default, the provider's."""
    token_url: Word | None = Field(None, title="Token address")
    """Where tokens are issued. By default, the provider's."""
    scopes: Annotated[list[Word], Field(max_length=20)] | None = Field(None, title="Scopes")
    """What to ask consent for. By default, what the provider needs for mail."""

    @field_validator("authorize_url", "token_url")
    @classmethod
    def _encrypted_beyond_loopback(cls, value: str | None) -> str | None:
        if value is None:
            return None
        misshapen = ValueError("give an https:// URL with no user, password or fragment; http:// is for loopback alone")
        try:
            parts = urlsplit(value)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise misshapen from None
        is_safe = parts.scheme == "https" or (parts.scheme == "http" and host in _MAY_BE_PLAIN)
        if not (is_safe and host) or port == 0 or "@" in parts.netloc or "#" in value:
            raise misshapen
        return value

    @model_validator(mode="after")
    def _names_its_endpoints(self) -> Self:
        if self.tenant and self.provider != "microsoft":
            raise ValueError("`tenant` is only for the provider `microsoft`")
        if not (self.endpoints.authorize_url and self.endpoints.token_url):
            raise ValueError("set `provider` to `google` or `microsoft`, or give both `authorize_url` and `token_url`")
        return self

    @property
    def endpoints(self) -> Provider:
        """The provider's defaults, under whatever is set here."""
        usual = _known(self.provider or "", self.tenant or "common") or Provider("", "")
        return replace(
            usual,
            authorize_url=self.authorize_url or usual.authorize_url,
            token_url=self.token_url or usual.token_url,
            scopes=usual.scopes if self.scopes is None else tuple(self.scopes),
        )
