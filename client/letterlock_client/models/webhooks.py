"""The two ways to have events pushed: webhooks and the stream."""

from ipaddress import ip_network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AnyUrl, Field, UrlConstraints, model_validator

from letterlock_client.models.base import Answer, GivenTime, Line, Open, Paging, Request, Time
from letterlock_client.units import DAY

WebhookDeliveryState = Literal["pending", "sending", "delivered", "failed"]


def _postable(url: AnyUrl) -> AnyUrl:
    if url.username or url.password:
        raise ValueError("must hold no user or password; check the signature instead, or put a key in the query")
    if url.port == 0:
        raise ValueError("must not name port 0")
    return url


def _network(text: str) -> str:
    try:
        return str(ip_network(text))
    except ValueError:
        raise ValueError("must be an address or a network, such as 127.0.0.1 or 10.1.0.0/16") from None


_Url = Annotated[
    AnyUrl,
    UrlConstraints(max_length=2000, allowed_schemes=["http", "https"], host_required=True),
    AfterValidator(_postable),
    Field(description="Only its scheme, host and port are ever shown again."),
]
_Events = Annotated[
    list[Annotated[str, Field(max_length=100, pattern=r"^(\*|[a-z_]+\.(\*|[a-z_]+))$")]],
    Field(min_length=1, max_length=100, description="Types such as `task.failed`, families such as `task.*`, or `*`."),
]
Networks = Annotated[
    list[Annotated[str, Field(max_length=50), AfterValidator(_network)]],
    Field(max_length=20, description="Private networks that it may reach. Only the default workspace may name any."),
]


class NewWebhook(Request):
    url: _Url
    events: _Events = ["*"]
    allow_networks: Networks = []


class WebhookChange(Request):
    url: _Url | None = None
    events: _Events | None = None
    allow_networks: Networks | None = None
    enabled: bool | None = Field(None, description="Enabling sends whatever failed or happened meanwhile.")


class Webhook(Answer):
    id: str
    origin: str = Field(description="The URL without its path and query, which may hold a secret.")
    events: list[str]
    allow_networks: list[str]
    enabled: bool
    reason: str | None = Field(description="Why the hub disabled it: `gone` or `dead`.")
    failing_since: Time | None = Field(description="No try has succeeded since.")
    last_failure: str | None
    cursor: str = Field(description="The last event that was looked at. Later ones have no delivery yet.")
    created_at: Time
    warnings: list[str] = []


class IssuedWebhook(Webhook):
    secret: str = Field(description="It signs each delivery, and is shown only this once.")


class WebhookRotation(Request):
    overlap: float = Field(DAY, ge=0, le=30 * DAY, description="Seconds for which the old secret signs too.")


class WebhookReplay(Request):
    """With neither field, the failed deliveries are sent again."""

    after: Line | None = Field(None, description="Send every event after this one.")
    since: GivenTime | None = Field(None, description="Send every event from this time on.")

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.after is not None and self.since is not None:
            raise ValueError("give `after` or `since`, not both")
        return self


class WebhookDelivery(Answer):
    id: str = Field(description="The `webhook-id` header, the same in every attempt and replay.")
    event: str
    type: str
    state: Open[WebhookDeliveryState]
    attempts: int
    status: int | None = Field(description="The HTTP status that the last attempt got.")
    reason: str | None = Field(description="Why the last attempt failed.")
    tried_at: Time | None
    next_try_at: Time | None


class WebhookDeliveryFilter(Paging):
    state: WebhookDeliveryState | None = None


class EventStreamFilter(Request):
    after: Line | None = Field(None, description="The last event already seen. Without it or `since`: from now on.")
    type: Line | None = Field(None, description="A type such as `task.failed`, or a family such as `task.*`.")
    subject: Line | None = None
    conversation: Line | None = None
    since: GivenTime | None = None
    wait: float | None = Field(None, ge=0, le=DAY, description="End after so many seconds, once caught up.")
