"""Whose eyes a conversation is seen with: which of its messages are the reader's own, and in which time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from letterlock_client.models import Claim, Message


@dataclass(frozen=True)
class Viewpoint:
    agent: str | None = None
    zone: tzinfo = UTC

    @classmethod
    def of(cls, claim: Claim) -> Self:
        try:
            return cls(claim.task.agent, ZoneInfo(claim.timezone))
        except ZoneInfoNotFoundError:  # Windows and slim images have no zone data. Today's offset is the next best.
            return cls(claim.task.agent, (claim.now and claim.now.tzinfo) or UTC)

    def time(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M %Z}"

    def author(self, sent: Message) -> str:
        """Who on our side sent it, in words of our own."""
        if "notice" in sent.flags:
            return "the hub, as a fixed notice"
        if sent.kind == "human":
            return "an operator"
        if self.agent is None:
            return "an agent"
        return "you" if sent.sender.name == self.agent else "another agent"
