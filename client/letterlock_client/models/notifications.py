"""Where an operator is told of what needs a person."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from letterlock_client.models.base import Answer, Line, Name, Open, Request, Time

NotificationKind = Literal[
    "action_held",
    "task_escalated",
    "task_failed",
    "action_unknown",
    "channel_failing",
    "over_budget",
    "model_unpriced",
    "consent_revoked",
]
NOTIFICATION_KINDS: tuple[NotificationKind, ...] = get_args(NotificationKind)


def _in_order(kinds: list[NotificationKind]) -> list[NotificationKind]:
    return [kind for kind in NOTIFICATION_KINDS if kind in kinds]


NotificationKinds = Annotated[list[NotificationKind], Field(max_length=20), AfterValidator(_in_order)]


class NewLinkCode(Request):
    kinds: NotificationKinds = Field(list(NOTIFICATION_KINDS), description="What to be told of. By default, all.")


class NewMailLink(NewLinkCode):
    address: Line = Field(description="The mail address that is told.")
    channel: Name | None = Field(None, description="The mail channel that sends. Needed if there are several.")


class LinkChange(Request):
    kinds: NotificationKinds = Field(description="What to be told of.")


class LinkCode(Answer):
    code: str = Field(repr=False, description="Whoever sends it to a bot as a direct message is this operator there.")
    expires_at: Time
    channels: list[str] = Field(description="The chat channels whose bots take it.")


class OperatorLink(Answer):
    id: str
    operator: str
    channel: str
    address: str = Field(description="The person's id in the chat, or a mail address.")
    kinds: list[Open[NotificationKind]]
    decides: bool = Field(description="Whether the operator can approve and reject there.")
    created_at: Time
