"""The fields of a channel's form. Those of its settings and secrets come from its kind, so a new kind needs no page."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic_core import from_json

from letterlock.console import route_form
from letterlock_client import models as wire
from letterlock_connectors.contract import Guide, Guides, Kind
from letterlock_hub.errors import Invalid

Control = Literal["line", "number", "choice", "switch", "lines", "text", "json", "notice", "routes", "secret"]
FIRST_SETTINGS = 3
"""Those after them are folded away."""

PERMISSIONS = ["allow", "hold", "deny"]
_NOTICE = "Your own words, `on` for the hub's, or `off`. Empty is the default:"
_SWITCHES = {"on": True, "off": False}


@dataclass
class Field:
    path: str
    """As the API's errors name it."""
    label: str
    help: str
    control: Control = "line"
    options: list[str] = field(default_factory=list)
    default: str = ""
    is_required: bool = False
    text: str = ""

    def write(self, value: Any) -> str:
        if value is None or value == []:
            return ""
        match self.control:
            case "lines":
                return "\n".join(value)
            case "json":
                return json.dumps(value, indent=2, ensure_ascii=False)
            case "routes":
                return route_form.describe(value)
            case "notice":
                return value or "off"
            case "switch":
                return "yes" if value else "no"
            case "number":
                return str(value).removesuffix(".0")
        return value.isoformat(timespec="seconds") if isinstance(value, datetime) else str(value)

    def read(self, text: str) -> Any:
        """None if it was left empty."""
        if not (text := text.strip()):
            return None
        if self.control == "lines":
            return [line.strip() for line in text.splitlines() if line.strip()]
        if self.control == "switch":
            return text == "yes"
        if self.control == "notice":
            return _SWITCHES.get(text.lower(), text)
        if self.control not in ("json", "number"):
            return text
        try:
            return from_json(text, allow_inf_nan=False)
        except ValueError as error:
            problem = "must be a number" if self.control == "number" else f"is not valid JSON: {error}"
            raise Invalid((self.path, problem)) from None


@dataclass
class Group:
    """A setting that has settings of its own."""

    path: str
    label: str
    help: str
    fields: list[Field]


@dataclass
class Form:
    places: dict[str, list[Field]]
    groups: list[Group]

    def __iter__(self) -> Iterator[Field]:
        for fields in (*self.places.values(), *(group.fields for group in self.groups)):
            yield from fields


def guide_of(kind: Kind[Any]) -> Guide:
    return kind.guide if isinstance(kind, Guides) else Guide()


def form(kind: Kind[Any], agents: list[str], channel: wire.Channel | None) -> Form:
    schema, guide = TypeAdapter(kind.settings).json_schema(), guide_of(kind)
    found = list(_settings(schema, schema, "settings"))
    settings = [each for each in found if isinstance(each, Field)]
    secrets = dict(guide.secrets) | {name: (name, "") for name in sorted(kind.secrets - guide.secrets.keys())}
    own = [channel.agent] if channel and channel.agent and channel.agent not in agents else []
    places = {
        "account": settings[:FIRST_SETTINGS],
        "more": settings[FIRST_SETTINGS:],
        "secrets": [Field(f"secrets.{name}", label, text, "secret") for name, (label, text) in secrets.items()],
        **_rules([*agents, *own], guide),
        "mail": _of_mail() if kind.limits.is_mail else [],
    }
    made = Form(places, [each for each in found if isinstance(each, Group)])
    stored = channel.model_dump(exclude={"secrets"}) if channel else {"stop_words": wire.ChannelRules().stop_words}
    for each in made:
        value: Any = stored
        for name in each.path.split("."):
            value = (value or {}).get(name)
        each.text = each.write(value)
    return made


def _of_mail() -> list[Field]:
    unless = "An agent's own takes its place."
    copies = "Whether a reply that does not say copies the mail's other recipients."
    return [
        Field("display_name", "Display name", f"Shown as the sender of its mail. {unless}"),
        Field("signature", "Signature", f"Plain text below its mail. {unless}", "text"),
        Field("policy.reply_all", "Reply to all", copies, "switch", ["yes", "no"], "no"),
    ]


def _rules(agents: list[str], guide: Guide) -> dict[str, list[Field]]:
    return {
        "rules": [
            Field(
                "agent",
                "Agent",
                "Gets each new conversation that no route claims. Existing conversations and chats keep their agent.",
                "choice",
                agents,
            ),
            Field("allow", "Who may write", f"{guide.senders} One on a line. `*` is anyone.", "lines"),
            Field(
                "policy.reply",
                "Agents' replies",
                "`allow` sends them, `hold` asks for approval, and `deny` refuses them.",
                "choice",
                PERMISSIONS,
                "allow",
            ),
            Field(
                "policy.outreach",
                "Agents' outreach",
                "The same, for whatever answers no task.",
                "choice",
                PERMISSIONS,
                "hold",
            ),
        ],
        "routes": [
            Field(
                "routes",
                "Routes",
                "A new conversation goes to the first route whose conditions all match. `*` stands for any text.",
                "routes",
            )
        ],
        "listening": [
            Field(
                "on_new_message",
                "A message during a task",
                "`steer` has the reply take it into account, `queue` has it wait, and `interrupt` starts again.",
                "choice",
                ["steer", "queue", "interrupt"],
                "steer",
            ),
            Field(
                "stop_words",
                "Stop words",
                "One on a line. In a chat, a message of just one cancels its sender's tasks. Empty is none.",
                "lines",
            ),
            Field("policy.stop_notice", "Notice of a stop", f"{_NOTICE} on.", "notice"),
            Field("policy.new_notice", "Notice of /new", f"{_NOTICE} on.", "notice"),
            Field("policy.escalation_notice", "Notice of an escalation", f"{_NOTICE} on in a chat only.", "notice"),
            Field("policy.failure_notice", "Notice of a failure", f"{_NOTICE} on in a chat only.", "notice"),
        ],
        "more_rules": [
            Field("policy.max_replies_per_hour", "Replies in an hour", "To one person. More are held.", "number"),
            Field("policy.undo", "Seconds to change your mind", "Every send waits this long.", "number", default="0"),
            Field("settle", "Seconds for a burst to gather", "Its messages make one task.", "number"),
            Field(
                "trigger",
                "What makes a task in a group",
                "A `mention` of the bot, also each message in a `thread` that it has joined, or `all` messages.",
                "choice",
                ["mention", "thread", "all"],
                "thread",
            ),
            Field(
                "on_unknown",
                "When a send is in doubt",
                "`wait` asks a person. `resend` tries once more, and may duplicate.",
                "choice",
                ["wait", "resend"],
                "wait",
            ),
            Field("accept", "Machines that make tasks", "One on a line: bot, auto_reply, bounce, list.", "lines"),
            Field(
                "accept_from", "Senders whose automatic mail makes tasks", "One on a line, or group:ADDRESS.", "lines"
            ),
            Field(
                "since",
                "Ignore messages before",
                "A time such as `2026-01-05T09:00:00Z`. Empty is when the channel was added.",
            ),
        ],
    }


def _settings(model: dict[str, Any], document: dict[str, Any], within: str) -> Iterator[Field | Group]:
    is_top = model is document
    for name, schema in model["properties"].items():
        shape = next(each for each in schema.get("anyOf", [schema]) if each.get("type") != "null")
        shape = document["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        made = Field(f"{within}.{name}", schema.get("title", name), schema.get("description", ""), "json")
        match shape:
            case {"properties": _} if is_top:
                inner = [each for each in _settings(shape, document, made.path) if isinstance(each, Field)]
                yield Group(made.path, made.label, made.help, inner)
                continue
            case {"enum": options, "type": "string"}:
                made.control, made.options = "choice", options
            case {"type": "boolean"}:
                made.control, made.options = "switch", ["yes", "no"]
            case {"type": "string"}:
                made.control = "line"
            case {"type": "number" | "integer"}:
                made.control = "number"
            case {"type": "array", "items": {"type": "string"}}:
                made.control, made.help = "lines", f"{made.help} One on a line.".strip()
            case _:
                made.help = f"{made.help} As JSON.".strip()
        made.default, made.is_required = made.write(schema.get("default")), is_top and name in model.get("required", ())
        yield made
