"""Links that open a page of the console: one conversation for anyone, or all of it for an operator."""

from pydantic import Field

from letterlock_client.models.base import Answer, Request, Time
from letterlock_client.units import DAY


class NewShare(Request):
    expires_in: float = Field(7 * DAY, gt=0, le=90 * DAY, description="Seconds for which the link opens.")


class Share(Answer):
    id: str
    conversation: str
    creator: str
    open: bool = Field(description="False once it has expired or been revoked, or its creator's token has ended.")
    views: int
    viewed_at: Time | None = Field(description="Of the latest view.")
    expires_at: Time
    revoked_at: Time | None
    created_at: Time


class IssuedShare(Share):
    url: str = Field(repr=False, description="Shown this once. The hub keeps only its hash.")
    warnings: list[str]


class SignInLink(Answer):
    url: str = Field(repr=False, description="It signs in to the console once, as the operator who asked.")
    expires_at: Time
