"""What a check can say. Scripts rely on the codes, so none is ever renamed."""

import re
from dataclasses import dataclass
from typing import Literal

from letterlock_client.units import DAY
from letterlock_hub.errors import CannotStart

Level = Literal["ok", "skipped", "warning", "fault"]
Code = Literal[
    "ok",
    "not_checked",
    "no_answer",
    "check_failed",
    "bad_setting",
    "database_unusable",
    "database_locked",
    "database_read_only",
    "database_not_durable",
    "few_connections",
    "database_damaged",
    "schema_unusable",
    "schema_behind",
    "schema_ahead",
    "schema_incomplete",
    "key_unusable",
    "secret_damaged",
    "rotation_unfinished",
    "node_lacks_key",
    "open_to_others",
    "wrong_owner",
    "not_writable",
    "disk_full",
    "no_room_for_copy",
    "clock_apart",
    "clock_went_back",
    "not_running",
    "node_silent",
    "port_unusable",
    "not_ready",
    "listens_elsewhere",
    "certificate_unusable",
    "certificate_expiring",
    "redis_unusable",
    "redis_not_set",
    "redis_not_shared",
    "plugin_failed",
    "channel_paused",
    "channel_failing",
    "channel_cannot_send",
    "channel_gap",
    "channel_test_failed",
    "channel_only_receives",
    "no_worker",
    "agent_deleted",
    "agent_behind",
    "no_confinement",
    "open_network",
    "erasure_waiting",
]


@dataclass(frozen=True)
class Finding:
    check: str
    """Filled in by `examine`."""
    level: Level
    code: Code
    subject: str | None
    """A path, an address, a node, a package, or WORKSPACE/NAME of a channel, an agent or an erasure."""
    detail: str
    cure: str | None


def ok(detail: str, subject: str | None = None) -> Finding:
    return Finding("", "ok", "ok", subject, detail, None)


def skipped(detail: str, cure: str, subject: str | None = None) -> Finding:
    return Finding("", "skipped", "not_checked", subject, detail, cure)


def warning(code: Code, detail: str, cure: str, subject: str | None = None) -> Finding:
    return Finding("", "warning", code, subject, detail, cure)


def fault(code: Code, detail: str, cure: str, subject: str | None = None) -> Finding:
    return Finding("", "fault", code, subject, detail, cure)


def refused(code: Code, refusal: CannotStart, subject: str | None = None) -> Finding:
    """In the words of the start that it would stop: a sentence of cause, and then the cure."""
    detail, *cure = re.split(r"(?<=\.) (?=[A-Z])", str(refusal), maxsplit=1)
    return fault(code, detail, cure[0] if cure else "Put that right, and run this again.", subject)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def span(seconds: float) -> str:
    for unit, length in (("day", DAY), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")
