"""The commands for channels. A secret comes from the environment or a hidden prompt, never from an argument."""

import time
from inspect import signature
from typing import Annotated, Any, Literal
from uuid import uuid4

import typer

from letterlock.cli import consent, inputs, terminal, views
from letterlock.cli.commands import command, group, listing, taking
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Name, Since
from letterlock.cli.options import DryRun
from letterlock.cli.signals import unwind_when_ended
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection

app = group("Manage channels: the accounts that messages come in and go out by.")

Agent = Annotated[str | None, typer.Option(help="Gets what no route claims.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--setting", metavar="KEY=VALUE", help="Such as address=help@example.com. A list or a table is JSON."),
]
Secrets = Annotated[
    list[str] | None,
    typer.Option("--secret", metavar="KEY[=VARIABLE]", help="Read it from that environment variable, or ask for it."),
]
Allow = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Who may write; '*' is anyone.")]
Routes = Annotated[
    list[str] | None,
    typer.Option("--route", metavar="JSON", help='Such as {"subject": "invoice", "agent": "billing"}.'),
]
Accept = Annotated[list[str] | None, typer.Option(metavar="KIND", help="Also take: bot, auto_reply, bounce or list.")]
AcceptFrom = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Whose list mail and automatic mail makes tasks.")
]
Settle = Annotated[float | None, inputs.seconds("How long a burst gathers into one task.")]
OnUnknown = Annotated[Literal["wait", "resend"] | None, typer.Option(help="For a send whose outcome is unknown.")]
Trigger = Annotated[Literal["mention", "thread", "all"] | None, typer.Option(help="What makes a task in a group.")]
Policy = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Such as reply=hold or undo=30.")]
OnNewMessage = Annotated[
    Literal["steer", "queue", "interrupt"] | None,
    typer.Option(help="A message joins its sender's running task, waits its turn, or restarts that task."),
]
StopWords = Annotated[
    list[str] | None, typer.Option("--stop-word", metavar="WORD", help="In a chat, it cancels its sender's tasks.")
]
NoStopWords = Annotated[bool, typer.Option("--no-stop-words", help="Take every message as an ordinary one.")]

POLL_SECONDS = 0.5

_CLEARED: dict[str, Any] = {"agent": None, "allow": [], "routes": [], "accept": [], "since": None, "settle": None}
_CLEARED |= {"on_new_message": "steer", "stop_words": ["/stop", "stop"], "accept_from": []}
_CLEARED |= {"display_name": None, "signature": None}


def _notice(purpose: str) -> Any:
    return typer.Option(metavar="TEXT|on|off|default", help=purpose)


def channel_fields(
    agent: Agent = None,
    settings: Settings = None,
    secrets: Secrets = None,
    allow: Allow = None,
    routing: Routes = None,
    accept: Accept = None,
    accept_from: AcceptFrom = None,
    since: Since = None,
    settle: Settle = None,
    on_unknown: OnUnknown = None,
    trigger: Trigger = None,
    on_new_message: OnNewMessage = None,
    stop_words: StopWords = None,
    no_stop_words: NoStopWords = False,
    escalation_notice: Annotated[str | None, _notice("Tells the sender that a person was asked.")] = None,
    failure_notice: Annotated[str | None, _notice("Tells the sender that a task failed for good.")] = None,
    stop_notice: Annotated[str | None, _notice("Confirms a stop word.")] = None,
    new_notice: Annotated[str | None, _notice("Confirms /new.")] = None,
    policy: Policy = None,
    display_name: Annotated[str | None, typer.Option(metavar="NAME", help="In the From of its mail.")] = None,
    signature: Annotated[str | None, typer.Option(metavar="TEXT", help="Plain text below its mail.")] = None,
) -> dict[str, Any]:
    """Those that were given, of the options that `add` and `set` share."""
    if stop_words and no_stop_words:
        raise Failure("Give --stop-word or --no-stop-words, but not both.")
    rules = given(agent=agent, allow=allow, accept=accept, accept_from=accept_from, since=since, settle=settle)
    rules |= given(on_unknown=on_unknown, trigger=trigger, on_new_message=on_new_message)
    rules |= given(stop_words=[] if no_stop_words else stop_words, display_name=display_name, signature=signature)
    notices = given(escalation_notice=escalation_notice, failure_notice=failure_notice, stop_notice=stop_notice)
    notices |= given(new_notice=new_notice)
    policy = [*(policy or []), *(f"{key}={text}" for key, text in notices.items())]
    return rules | given(
        policy=dict(map(_policy, policy)) if policy else None,
        routes=[inputs.json_value(each, "--route") for each in routing] if routing else None,
        **_account(settings, secrets),
    )


def _account(settings: list[str] | None, secrets: list[str] | None) -> dict[str, Any]:
    pairs = dict(inputs.pair(each, "--setting", "address=help@example.com") for each in settings or ())
    return given(settings=pairs or None, secrets=dict(map(_secret, secrets or ())) or None)


@command(app, "add", views.record)
@taking(signature(channel_fields).parameters.values())
def add(
    hub: Connection, name: Name, kind: Annotated[str, typer.Option(help="The provider.")] = "email", **options: Any
) -> Any:
    """Add a channel. Repeat an option to give several."""
    return hub.call(routes.add_channel(name=name, kind=kind, **channel_fields(**options)))


@listing(app, "list", views.columns("name", "kind", "agent", "allow", "health"))
def list_(hub: Connection) -> routes.Call:
    """List channels, and whether each can receive."""
    return routes.channels()


@command(app, "show", views.record)
def show(hub: Connection, name: Name) -> Any:
    """Show a channel, with the names of its secrets."""
    return hub.call(routes.channel(name))


@command(app, "set", views.record)
@taking(signature(channel_fields).parameters.values())
def set_(
    hub: Connection,
    name: Name,
    *,
    clear: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Reset a field, settings.KEY or secrets.KEY.")
    ] = None,
    **options: Any,
) -> Any:
    """Change what is given. Settings, secrets and policy change by key; a list is replaced whole."""
    change = channel_fields(**options)
    for field in clear or []:
        table, _, key = field.partition(".")
        if key and table in ("settings", "secrets"):
            change.setdefault(table, {}).setdefault(key, None)
        elif field in _CLEARED:
            change.setdefault(field, _CLEARED[field])
        else:
            raise Failure(f"--clear takes one of: {', '.join(_CLEARED)}, settings.KEY, secrets.KEY.")
    if not change:
        raise Failure("Nothing to change. `letterlock channel set --help` lists the options.")
    return hub.call(routes.change_channel(name, **change))


def _checks(tested: views.Item) -> None:
    for check in tested["checks"]:
        terminal.say(f"{'ok    ' if check['passed'] else 'FAILED'}  {check['name']}: {check['detail']}")


@command(app, "test", _checks, succeeded=lambda tested: tested["passed"])
def check(
    hub: Connection,
    name: Name,
    to: Annotated[
        str | None, typer.Option("--round-trip", metavar="TO", help="Send this person a message, and await the answer.")
    ] = None,
    timeout: Annotated[float | None, inputs.seconds("How long to await it. By default 300.")] = None,
    agent: Annotated[str | None, typer.Option(help="On a *@domain channel, whose address sends it.")] = None,
    settings: Settings = None,
    secrets: Secrets = None,
) -> Any:
    """Try a channel's login, reading and sending, and name what is wrong. Only --round-trip sends anything.

    --setting and --secret are tested in place of the stored ones, and not saved.
    """
    if to is not None and (settings or secrets):
        raise Failure("A round trip uses what is stored. Save --setting and --secret with `channel set` first.")
    if to is None and (timeout is not None or agent):
        raise Failure("--timeout and --agent go with --round-trip TO.")
    tested = hub.call(routes.check_channel(name, **_account(settings, secrets)))
    if to is None:
        return tested
    if not tested["passed"]:
        unsent = {"name": "sent", "passed": False, "detail": "Nothing was sent. Mend the steps above first."}
        return tested | {"checks": [*tested["checks"], unsent]}
    trip = _round_trip(hub, name, to, timeout, agent)
    return trip | {"checks": [*tested["checks"], *trip["checks"]]}


def _round_trip(hub: Connection, name: str, to: str, timeout: float | None, agent: str | None) -> Any:
    """Follow it to its end, and say meanwhile what it waits for."""
    unwind_when_ended()
    trip = hub.call(routes.begin_round_trip(name, to=to, timeout=timeout, agent=agent), key=uuid4().hex)
    said = None
    try:
        while not trip["done"]:
            if trip["waiting_for"] != said:
                terminal.remark(f"Waiting for {(said := trip['waiting_for'])}")
            time.sleep(POLL_SECONDS)
            trip = hub.call(routes.round_trip(name, trip["id"]))
    finally:  # Also when interrupted, or a chat's next message would still be taken for the answer.
        trip = hub.call(routes.end_round_trip(name, trip["id"]))
    return trip


command(app, "authorize", views.sentence("Authorized {name}. Try it with `letterlock channel test {name}`."))(
    consent.authorize
)


@command(app, "delete", views.deletion)
def delete(hub: Connection, name: Name, dry_run: DryRun = False) -> Any:
    """Delete a channel. Its conversations stay readable, and its unsent actions fail."""
    found = hub.call(routes.channel_dependents(name))
    if dry_run:
        return {"deleted": None, "dependents": found}
    hub.call(routes.delete_channel(name))
    is_owed = any(found[each] for each in ("open_tasks", "held", "scheduled", "queued"))
    warning = "Its unsent replies have failed. `letterlock attention list` shows who is left without an answer."
    return {"deleted": name} | ({"dependents": found, "warnings": [warning] * is_owed} if any(found.values()) else {})


def _policy(option: str) -> tuple[str, Any]:
    key, equals, text = option.partition("=")
    if equals and key.endswith("_notice"):
        return key, text  # The hub reads on, off and default.
    return inputs.pair(option, "--policy", "reply=hold")


def _secret(option: str) -> tuple[str, str]:
    key, equals, variable = option.partition("=")
    if equals:
        return key, inputs.secret_from(variable, "--secret")
    return key, inputs.asked_secret(key, "--secret", "give KEY=VARIABLE")
