"""A connection's form. It saves only what was changed in it, so it undoes nobody else's change."""

from typing import Any

from letterlock import rule_lines
from letterlock.console import conflicts
from letterlock.console.conflicts import Value
from letterlock.console.context import RequestContext
from letterlock_client import models as wire
from letterlock_client.presets import NO_PRESET, PRESETS
from letterlock_hub.errors import Invalid

PRESET_TITLES = {
    "anthropic": "Anthropic",
    "openai": "OpenAI-compatible",
    "github": "GitHub",
    "git": "Git server",
    "other": "Other service",
}
LABELS = {
    "name": "Name",
    "url": "Base URL",
    "auth": "How the secret is sent",
    "secret": "Shared secret",
    "agents": "Agents that may use it",
    "for_anyone": "Lend the shared credential to any task",
    "rules": "Rules",
    "budget.calls_per_task": "Calls in a task",
    "budget.tokens_per_task": "Tokens in a task",
    "budget.cost_per_day": "US dollars in a day",
    "prices": "Prices",
    "allow_networks": "Private networks that it may reach",
    "oauth.client_id": "Client ID",
    "oauth.scopes": "Scopes",
    "oauth.authorize_url": "Consent address",
    "oauth.token_url": "Token address",
    "client_secret": "Client secret",
}
_SECRETS = ("secret", "client_secret")
_SHOWN = [name for name in LABELS if name not in ("name", *_SECRETS)]


def blank(preset: str) -> dict[str, str]:
    usual = PRESETS.get(preset, NO_PRESET)
    return dict.fromkeys(_SHOWN, "") | {"url": usual.url or "", "auth": usual.auth}


def texts(connection: wire.Connection) -> dict[str, str]:
    fields = connection.model_dump()
    oauth = fields["oauth"] or {}
    return blank("") | {
        "url": connection.url,
        "auth": connection.auth,
        "agents": " ".join(sorted(connection.agents)),
        "for_anyone": "yes" * connection.for_anyone,
        "rules": "\n".join(map(rule_lines.write_rule, fields["rules"])),
        "prices": "\n".join(rule_lines.write_price(*each) for each in fields["prices"].items()),
        "allow_networks": " ".join(connection.allow_networks),
        **{f"budget.{name}": f"{limit:.15g}" for name, limit in fields["budget"].items() if limit is not None},
        **{f"oauth.{name}": " ".join(each) if name == "scopes" else each or "" for name, each in oauth.items()},
    }


def version(connection: wire.Connection) -> str:
    return conflicts.version(_values(texts(connection)))


def new(context: RequestContext) -> wire.NewConnection:
    context.labels = LABELS
    fields = _fields(_typed(context)) | _secrets(context)
    preset = context.text("preset")
    named = {"name": context.text("name").strip(), "preset": None if preset == "other" else preset or None}
    return wire.NewConnection.model_validate(fields | named)


def change(context: RequestContext, connection: wire.Connection) -> wire.ConnectionChange:
    context.labels = LABELS
    stored, shown = texts(connection), context.text("version").split(".")
    edited = {each.name: each.text for each in _values(_typed(context)) if each.mark not in shown}
    conflicts.check(context, _values(stored), edited)
    # A rule that came through the API may not fit on a line, so the lines are read only if they were edited.
    fields = _fields(stored | {"rules": "", "prices": ""} | edited)
    touched = {name.partition(".")[0] for name in edited}
    wanted = {name: fields[name] for name in touched} | _secrets(context)
    return wire.ConnectionChange.model_validate(wanted | {"revision": connection.revision})


def _values(held: dict[str, str]) -> list[Value]:
    return [Value(name, LABELS[name], held[name]) for name in _SHOWN]


def _typed(context: RequestContext) -> dict[str, str]:
    agents = sorted(name.removeprefix("agents.") for name in context.form if name.startswith("agents."))
    return {name: context.text(name).strip() for name in _SHOWN} | {"agents": " ".join(agents)}


def _secrets(context: RequestContext) -> dict[str, str]:
    return {name: secret for name in _SECRETS if (secret := context.text(f"secrets.{name}"))}


def _fields(held: dict[str, str]) -> dict[str, Any]:
    def section(title: str) -> dict[str, Any]:
        return {name.partition(".")[2]: text for name, text in held.items() if name.startswith(f"{title}.") and text}

    def lines(name: str, read: Any) -> list[Any]:
        found = []
        for index, line in enumerate(filter(str.strip, held[name].splitlines())):
            try:
                found.append(read(line))
            except ValueError as error:
                raise Invalid((f"{name}[{index}]", str(error))) from None
        return found

    if "scopes" in (oauth := section("oauth")):
        oauth["scopes"] = oauth["scopes"].replace(",", " ").split()
    return {
        "url": held["url"],
        "auth": held["auth"],
        "agents": held["agents"].split(),
        "for_anyone": bool(held["for_anyone"]),
        "rules": lines("rules", rule_lines.read_rule),
        "budget": section("budget"),
        "prices": dict(lines("prices", rule_lines.read_price)),
        "allow_networks": held["allow_networks"].replace(",", " ").split(),
        "oauth": oauth or None,
    }
