"""Whom to ask for consent and for tokens."""

from dataclasses import dataclass, field
from typing import Protocol

# The names under which tokens are kept.
ACCESS_TOKEN = "access_token"
REFRESH_TOKEN = "refresh_token"
LASTING_TOKEN = "lasting_token"
"""An access token that never expires, and so came with no refresh token."""


@dataclass(frozen=True, slots=True)
class Provider:
    authorize_url: str
    token_url: str
    scopes: tuple[str, ...] = ()
    parameters: dict[str, str] = field(default_factory=dict)
    """What its consent page wants beyond the standard."""
    redirect_host: str = "127.0.0.1"
    may_issue_lasting_tokens: bool = False


class App(Protocol):
    """As it is registered with a provider."""

    @property
    def client_id(self) -> str: ...

    @property
    def endpoints(self) -> Provider: ...
