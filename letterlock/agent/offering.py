"""Choose the tools that apply to a task, since a small model picks worse from a long list.

A tool that is not named here is always offered.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from letterlock.agent import wording
from letterlock_client import situation
from letterlock_client.models import Claim

ENDINGS = ("send_reply", "complete_task", "escalate")

_REWORDED = {"send_reply": wording.SEND_REPLY, "wait": wording.WAIT}
_RARE_ARGUMENTS = {"send_reply": {"follow_up", "anyway", "format", "interim"}, "escalate": {"pause"}}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    is_further: bool = False
    """It is not the hub's."""


@dataclass(frozen=True)
class Offer:
    tools: list[Tool]
    is_a_job: bool
    may_be_silent: bool


def offer(claim: Claim, tools: Iterable[Tool], *, only_endings: bool = False) -> Offer:
    is_a_job = claim.task.conversation is None
    messages = [*claim.history, *claim.messages, *claim.newer, *claim.expected]
    has_more = bool(claim.history) or any(each.text.strip() != each.fresh_text.strip() for each in messages)
    applies: dict[str, object] = {
        "get_task": False,  # The turns hold it.
        "fail_task": is_a_job,
        "create_task": is_a_job,
        "send_reply": not is_a_job,
        "send_progress": not is_a_job,
        "read_conversation": has_more or claim.earlier_conversations,
        "remember": claim.can_remember,
        "forget": claim.memory,
        "search_messages": claim.history,
        "read_attachment": any(each.attachments for each in messages) or is_a_job or claim.woken_by,
        "call_service": claim.connections,
        "expect": is_a_job or claim.task.responsible,
        "ask": claim.contacts,
        "cancel_reply": claim.unsent,
        "list_schedules": is_a_job,  # A conversation's are in the turns.
        "change_schedule": claim.schedules or is_a_job,
        "cancel_schedule": claim.schedules or is_a_job,
    }
    chosen = [each for each in tools if applies.get(each.name, True) and (each.name in ENDINGS or not only_endings)]
    return Offer([_slim(each, claim) for each in chosen], is_a_job, situation.is_unprompted(claim))


def _slim(tool: Tool, claim: Claim) -> Tool:
    schema, hidden = dict(tool.schema), set(_RARE_ARGUMENTS.get(tool.name, ()))
    if tool.name == "send_reply" and claim.medium != "email":
        hidden.add("reply_all")
    if tool.name == "complete_task":
        hidden.add("result" if claim.task.conversation else "no_reply")
        schema["required"] = [] if claim.task.conversation else ["result"]
    schema["properties"] = {name: each for name, each in schema.get("properties", {}).items() if name not in hidden}
    return replace(tool, description=_REWORDED.get(tool.name, tool.description), schema=schema)
