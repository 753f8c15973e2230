"""The commands for the attention list, the ledger and `why`."""

from typing import Annotated, Any

import typer

from letterlock.cli import following, terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Id, Only, Since
from letterlock_client import routes
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError

attention_app = group("See whatever is stuck or failed.")
events_app = group()
why_app = group()

# By the prefix of a subject's id: where it is found, and what a person needs to know of it.
_SUBJECTS = {
    "tsk": (routes.task, ["agent", "title", "detail", "conversation"]),
    "act": (
        routes.action,
        ["channel", "to", "cc", "bcc", "refused", "subject", "parts", "detail", "passage", "task", "conversation"],
    ),
    "cal": (routes.call, ["agent", "connection", "method", "url", "responsible", "credential", "detail", "task"]),
    "msg": (routes.message, ["channel", "sender", "subject", "detail", "conversation"]),
    "chn": (routes.channels, ["name", "health"]),
    "agt": (routes.agents, ["name"]),
    "ers": (routes.erasure, ["cause", "detail"]),
    "sch": (routes.schedule, ["agent", "title", "description", "conversation"]),
    "whk": (routes.webhook, ["origin", "last_failure"]),
}
_EVENT_COLUMNS = ("at", "type", "actor", "subject", "data")


def _items(items: list[views.Item]) -> None:
    for item in items:
        reason = f" ({item['reason']})" if item["reason"] else ""
        terminal.say(f"{item['kind']}{reason}: {item['subject']}", "bold")
        shown = {"since": views.value(item, "since")}
        senders = item.get("senders")
        if (about := item["about"]) and not senders:
            _, names = _SUBJECTS[item["subject"].partition("_")[0]]
            shown |= {name: views.value(views.titled(about), name) for name in names}
        shown |= {"advice": item["advice"], "act": item.get("command") or ""}
        shown["dismiss"] = f"letterlock attention dismiss {item['id']}"
        terminal.fields({name: value for name, value in shown.items() if value})
        if senders:
            views.columns("message", "count", "address", "subject")(senders)
        for each in item.get("groups", ()):
            terminal.say(
                f"To hear all who write to {each['address']}: letterlock message admit {each['message']} --group"
            )
        if about and (about.get("newer") or about.get("reason") == "unsent_text"):
            terminal.quote(about["text"])
            views.staleness(about)
        terminal.say()


def _subject(hub: Connection, subject: str) -> Any:
    """Return None for one that is gone, or that this token may not read."""
    route, _ = _SUBJECTS.get(subject.partition("_")[0], (None, None))
    try:
        if route in (routes.channels, routes.agents):  # A single one is found by its name, not by its id.
            return next((each for each in hub.items(route.path) if each["id"] == subject), None)
        return route and hub.call(route(subject))
    except ApiError as error:
        if error.status in (403, 404):
            return None
        raise


@listing(attention_app, "list", _items, lambda hub, item: {**item, "about": _subject(hub, item["subject"])})
def list_(hub: Connection, kind: Only = None, since: Since = None) -> routes.Call:
    """List what needs a person, decisions first, and what to do about each."""
    return routes.attention(kind=kind, since=since)


@command(attention_app, "dismiss", views.sentence("Dismissed {dismissed}."))
def dismiss(
    hub: Connection,
    item: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    kind: Annotated[str | None, typer.Option(help="In place of an ID: every item of this kind.")] = None,
    through: Annotated[str | None, typer.Option(metavar="ID", help="With --kind: none that is newer.")] = None,
) -> Any:
    """Hide an item, and change nothing else. For many: --kind sender_quarantined."""
    if item is None and kind is not None:
        return hub.call(routes.dismiss_all(kind=kind, through=through))
    if item is None or kind is not None or through is not None:
        raise Failure("Give either an item's ID or --kind, as in: --kind sender_quarantined.")
    hub.call(routes.dismiss(item))
    return {"dismissed": item}


@listing(events_app, "events", views.columns(*_EVENT_COLUMNS))
def events(
    hub: Connection,
    context: typer.Context,
    of_type: Annotated[str | None, typer.Option("--type", help="Such as task.claimed or 'task.*'.")] = None,
    subject: Only = None,
    conversation: Only = None,
    since: Since = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print each as it happens: from now on, or from --after or --since.")
    ] = False,
) -> routes.Call:
    """Read the ledger: every change, and who made it."""
    filters = {"type": of_type, "subject": subject, "conversation": conversation, "since": since}
    if follow:  # It never returns.
        if context.params["newest"]:
            raise Failure("--follow prints the oldest first. Leave out --newest.")
        for event in following.events(**filters, after=context.params["after"]):
            if context.params["as_json"]:
                terminal.as_json(event)
            else:
                terminal.say("  ".join(views.value(event, name) for name in _EVENT_COLUMNS))
    return routes.events(**filters)


def _explanation(answer: views.Item) -> None:
    for line in answer["explanation"]:
        terminal.say(line, "bold")
    terminal.say()
    views.timeline([{**event, "text": None} for event in answer["events"]])


@command(why_app, "why", _explanation)
def why(hub: Connection, subject: Id) -> Any:
    """For a message, a task, an action or a call: what happened, who decided it, and why no reply went out."""
    return hub.call(routes.why(subject))
