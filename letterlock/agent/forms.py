"""The two forms of an explicit answer: tool calls, or named fields of one JSON object. Plain text is neither.

Turns are kept as tool calls, and reworded here for a model without tools.
"""

import json
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from letterlock.agent import wording
from letterlock.agent.offering import Offer, Tool
from letterlock_client.chat import Turn
from letterlock_client.reasoning import without_reasoning

Form = Literal["required_tools", "tools", "json_schema", "json_object", "json"]
"""From the best to the least that an endpoint may support. With `json`, only the prompt asks for the object."""

# A model without tools is usually small, and picks any tool that it is shown in place of an answer. So beside those
# of further servers, it is shown only these, which are offered when something in the task calls for them.
_CALLED_FOR = ("read_attachment", "call_service", "ask", "cancel_reply", "cancel_schedule")
_WITH_THOSE = ("wait", "escalate")
_CODE_BLOCK = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None if the model wrote no JSON object."""
    extra: Any = None
    """Gemini signs each call, and wants the signature back."""

    def as_sent(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": json.dumps(self.arguments or {}, ensure_ascii=False)}
        return {"id": self.id, "type": "function", "function": function} | (
            {"extra_content": self.extra} if self.extra else {}
        )


def has_tools(form: Form) -> bool:
    return form in ("required_tools", "tools")


def rules(form: Form, offer: Offer) -> str:
    if has_tools(form):
        return wording.JOB_BY_TOOL if offer.is_a_job else wording.BY_TOOL
    lines = [wording.TOOLS_BY_FIELD, *map(_line, tools)] if (tools := _by_field(offer)) else [wording.NO_TOOLS]
    how = [
        wording.JOB_BY_FIELD if offer.is_a_job else wording.BY_FIELD,
        *[wording.SILENT_BY_FIELD] * offer.may_be_silent,
    ]
    return "\n".join([*lines, " ".join(how)])


def parameters(form: Form, offer: Offer) -> dict[str, Any]:
    """Of the request, beside its model and messages."""
    if has_tools(form):
        functions = ({"name": it.name, "description": it.description, "parameters": it.schema} for it in offer.tools)
        tools = {"tools": [{"type": "function", "function": each} for each in functions]}
        return {**tools, "tool_choice": "required"} if form == "required_tools" else tools
    if form != "json_schema":
        return {"response_format": {"type": form}} if form == "json_object" else {}
    text = {"type": "string"} if offer.may_be_silent else {"type": "string", "minLength": 1}
    schema = _object(**{"result" if offer.is_a_job else "reply": text})
    if names := [tool.name for tool in _by_field(offer)]:
        schema = {"anyOf": [schema, _object(tool={"type": "string", "enum": names}, arguments={"type": "object"})]}
    return {"response_format": {"type": form, form: {"name": "answer", "schema": schema}}}


def as_fields(turns: list[Turn], history: int) -> list[Turn]:
    """The first `history` turns came before the task. The model's replies there show it the form."""
    reworded: list[Turn] = []
    for number, turn in enumerate(turns):
        role, content = "user" if turn["role"] == "tool" else turn["role"], turn["content"]
        if calls := turn.get("tool_calls"):
            content = "\n".join(_as_field(call["function"]) for call in calls)
        elif role == "assistant" and number < history:
            content = json.dumps({"reply": content}, ensure_ascii=False)
        if reworded and reworded[-1]["role"] == role:
            content = _together(reworded.pop()["content"], content)
        reworded.append({"role": role, "content": content})
    return reworded


def read(message: dict[str, Any], form: Form, offer: Offer) -> tuple[list[Call], str]:
    """Return its calls, and its other text. Fields of reasoning are never read."""
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
    calls = [
        Call(each.get("id") or _id(), it["name"], _fields(it.get("arguments") or {}), each.get("extra_content"))
        for each in message.get("tool_calls") or ()
        if (it := each["function"])
    ]
    if len({call.id for call in calls}) < len(calls):
        calls = [Call(_id(), call.name, call.arguments, call.extra) for call in calls]
    if not calls and not has_tools(form) and (fields := _fields(content)):
        calls = _called(fields, offer)
        content = "" if calls else content
    return calls, without_reasoning(content)


def _called(fields: dict[str, Any], offer: Offer) -> list[Call]:
    if isinstance(name := fields.get("tool"), str) and name:
        return [Call(_id(), name, _fields(fields.get("arguments") or {}))]
    if offer.is_a_job:
        return [Call(_id(), "complete_task", {"result": fields["result"]})] if "result" in fields else []
    if not isinstance(reply := fields.get("reply"), str):
        return []
    if offer.may_be_silent and not reply:
        return [Call(_id(), "complete_task", {})]
    return [Call(_id(), "send_reply", {"text": reply})]


def _fields(written: Any) -> dict[str, Any] | None:
    """Reasoning may stand around the object, and is taken off. What stands in its strings is left to `cleaned`."""
    if not isinstance(written, str):
        return written if isinstance(written, dict) else None
    for text in (written, without_reasoning(written).strip()):
        with suppress(ValueError, RecursionError):
            block = _CODE_BLOCK.fullmatch(text)
            if isinstance(found := json.loads(block[1] if block else text, strict=False), dict):
                return found
    return None


def cleaned(value: Any, clean: Callable[[str], str] = without_reasoning) -> Any:
    """With every string in it cleaned, however deep."""
    if isinstance(value, dict):
        return {name: cleaned(each, clean) for name, each in value.items()}
    if isinstance(value, list):
        return [cleaned(each, clean) for each in value]
    return clean(value) if isinstance(value, str) else value


def _by_field(offer: Offer) -> list[Tool]:
    needed = [tool for tool in offer.tools if tool.is_further or tool.name in _CALLED_FOR]
    return needed and [*needed, *(tool for tool in offer.tools if tool.name in _WITH_THOSE)]


def _line(tool: Tool) -> str:
    required = tool.schema.get("required", ())
    arguments = ", ".join(name if name in required else f"{name}?" for name in tool.schema["properties"])
    return f"- {tool.name}({arguments}): {tool.description.partition('. ')[0].rstrip('.')}."


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _as_field(function: dict[str, Any]) -> str:
    name, arguments = function["name"], json.loads(function["arguments"])
    fields = {"reply": arguments.get("text", "")} if name == "send_reply" else {"tool": name, "arguments": arguments}
    return json.dumps(fields, ensure_ascii=False)


def _together(*contents: Any) -> Any:
    if all(isinstance(each, str) for each in contents):
        return "\n\n".join(contents)
    return [part for each in contents for part in ([{"type": "text", "text": each}] if isinstance(each, str) else each)]


def _id() -> str:
    """Mistral takes only nine letters and digits."""
    return secrets.token_hex(5)[:9]
