"""Read what was typed into a channel's form."""

from collections.abc import Callable, Mapping
from typing import Any

from letterlock.console import route_form
from letterlock.console.channel_fields import Field, Form
from letterlock.console.conflicts import Value
from letterlock_client import models as wire
from letterlock_connectors.contract import Kind
from letterlock_connectors.contract.console import ChatsInConsole
from letterlock_hub.errors import Invalid

Typed = Callable[[str], str]


def values(form: Form, secret_marks: Mapping[str, str]) -> list[Value]:
    """What the form shows, for its version."""
    found = []
    for each in form:
        if each.control == "secret":
            mark = secret_marks.get(each.path.removeprefix("secrets."), "")
            found.append(Value(each.path, each.label, "another secret" if mark else "", mark))
        else:
            found.append(Value(each.path, each.label, each.text))
    return found


def edited(form: Form, typed: Typed) -> dict[str, str]:
    """The text of each field that differs from what the form showed. A secret's own text is never in it."""
    found = {}
    for each in form:
        if each.control == "secret":
            if typed(each.path).strip() or typed(each.path.replace("secrets.", "remove.", 1)):
                found[each.path] = "a new secret" if typed(each.path).strip() else ""
        elif each.control == "routes" and not typed("routes.1.row"):
            continue
        elif (text := _text(each, typed)) != typed(f"was.{each.path}").strip():
            found[each.path] = text
    return found


def changes(form: Form, typed: Typed, stored_settings: Mapping[str, Any]) -> dict[str, Any]:
    """Only what was edited, so that saving it undoes no other change made meanwhile."""
    body: dict[str, Any] = {"settings": {}, "secrets": {}}
    paths = edited(form, typed)
    for each in (each for each in form if each.path in paths):
        value = list(route_form.read(typed).values()) if each.control == "routes" else each.read(typed(each.path))
        match each.path.split("."):
            case ["settings", group, name]:  # The hub replaces a group whole.
                inner = body["settings"].get(group, stored_settings.get(group)) or {}
                body["settings"][group] = {k: v for k, v in (inner | {name: value}).items() if v is not None} or None
            case ["settings" | "secrets" as section, name]:  # There, null itself stands for the default.
                body[section][name] = value
            case ["policy", name]:
                body.setdefault("policy", {})[name] = wire.Policy.model_fields[name].default if value is None else value
            case [name]:
                default = [] if each.control == "lines" else wire.ChannelRules.model_fields[name].default
                body[name] = default if value is None else value
    return body


def require_senders(kind: Kind[Any], body: Mapping[str, Any], typed: Typed, *, is_new: bool) -> None:
    """An empty box may be meant as anyone, and lets nobody in."""
    if isinstance(kind, ChatsInConsole):
        return
    if typed("nobody") and typed("allow").strip():
        raise Invalid(("allow", "names someone, although “Let nobody in” is ticked; empty it, or untick that"))
    if (is_new or "allow" in body) and not (body.get("allow") or typed("nobody")):
        raise Invalid(("allow", "is empty, so nobody could write; give `*` for anyone, or tick “Let nobody in”"))


def labels(form: Form, typed: Typed) -> dict[str, str]:
    """For errors, which count only the routes that were sent."""
    rows = {f"routes.{index}": f"Route {row}" for index, row in enumerate(route_form.read(typed))}
    return rows | {each.path: each.label for each in form} | {group.path: group.label for group in form.groups}


def _text(field: Field, typed: Typed) -> str:
    if field.control == "routes":
        return route_form.describe(list(route_form.read(typed).values()))
    return typed(field.path).strip()
