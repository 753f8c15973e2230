"""The commands for connections. A secret comes from the environment or a hidden prompt, never from an argument."""

from inspect import signature
from typing import Annotated, Any, Literal

import typer

from letterlock.cli import consent, inputs, terminal, views
from letterlock.cli.commands import command, group, listing, taking
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Name
from letterlock.rule_lines import read_price, read_rule, write_price, write_rule
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection

app = group("Manage connections: the outside services whose credentials agents borrow.")

Operator = Annotated[str | None, typer.Option(metavar="NAME", help="Whose credential. By default, your own.")]
Shared = Annotated[bool, typer.Option("--shared", help="The shared credential, in place of your own.")]

_LISTS = ("agents", "rules", "allow_networks")
_CLEARED: dict[str, Any] = {name: [] for name in _LISTS} | {"budget": {}, "prices": {}}
_CLEARED |= {"secret": None, "client_secret": None, "oauth": None}


def _secret(purpose: str) -> Any:
    return typer.Option(metavar="VARIABLE|-", help=f"{purpose} It is read from that variable, or with - asked for.")


def _fields(
    url: Annotated[str | None, typer.Option(help="The base URL. By default, the preset's.")] = None,
    auth: Annotated[str | None, typer.Option(help="bearer, basic, header:NAME or none.")] = None,
    secret: Annotated[str | None, _secret("The shared credential.")] = None,
    agents: Annotated[list[str] | None, typer.Option("--agent", help="Who may use it; '*' is every agent.")] = None,
    rules: Annotated[
        list[str] | None, typer.Option("--rule", metavar="RULE", help="Such as 'allow POST /repos/*/issues'.")
    ] = None,
    for_anyone: Annotated[
        bool | None,
        typer.Option("--for-anyone/--not-for-anyone", help="Lend the shared credential when nobody is responsible."),
    ] = None,
    budget: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="calls_per_task, tokens_per_task or cost_per_day.")
    ] = None,
    prices: Annotated[
        list[str] | None,
        typer.Option("--price", metavar="MODEL=IN,OUT[,CACHED]", help="In US dollars for a million tokens."),
    ] = None,
    allow_networks: Annotated[
        list[str] | None, typer.Option("--allow-network", metavar="CIDR", help="A private network that it may reach.")
    ] = None,
    oauth: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="client_id, scopes, authorize_url or token_url.")
    ] = None,
    client_secret: Annotated[str | None, _secret("The OAuth app's secret.")] = None,
) -> dict[str, Any]:
    """Those that were given, of the options that `add` and `change` share."""
    try:
        lines = given(rules=[*map(read_rule, rules or ())] or None, prices=dict(map(read_price, prices or ())) or None)
    except ValueError as error:
        raise Failure(f"{error}.") from None
    of_oauth = dict(inputs.pair(each, "--oauth", "client_id=Iv1.8a61f9b3") for each in oauth or ())
    if isinstance(scopes := of_oauth.get("scopes"), str):
        of_oauth["scopes"] = scopes.replace(",", " ").split()
    limits = dict(inputs.pair(each, "--budget", "cost_per_day=20") for each in budget or ())
    return lines | given(
        url=url,
        auth=auth,
        agents=agents and " ".join(agents).replace(",", " ").split(),
        for_anyone=for_anyone,
        allow_networks=allow_networks,
        budget={name: None if limit in ("", "none") else limit for name, limit in limits.items()} or None,
        oauth=of_oauth or None,
        secret=_read(secret, "--secret"),
        client_secret=_read(client_secret, "--client-secret"),
    )


def _read(option: str | None, flag: str) -> str | None:
    """It also takes the forms of `channel add`: `secret` to be asked, and `secret=VARIABLE`."""
    if option is None:
        return None
    key = flag.removeprefix("--").replace("-", "_")
    if option in ("-", key):
        return inputs.asked_secret(key, flag, "name a variable")
    return inputs.secret_from(option.removeprefix(f"{key}="), flag)


def _readable(item: views.Item) -> views.Item:
    if "agents" not in item:  # As an agent sees it.
        return {"agents": None, "credentials": None} | item
    lapsed = {each or "shared" for each in item["lapsed"]}
    holders = ["shared"] * item["has_secret"] + item["credentials"]
    hidden = ("has_secret", "lapsed", "revision")
    return {name: value for name, value in item.items() if name not in hidden} | {
        "credentials": [f"{each} (needs consent)" if each in lapsed else each for each in holders] or "none",
        "rules": "; ".join(map(write_rule, item["rules"])),
        "prices": "; ".join(write_price(*each) for each in item["prices"].items()),
        **{name: _pairs(item[name] or {}) for name in ("budget", "oauth")},
    }


def _pairs(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name}={shown}" for name in fields if (shown := views.value(fields, name)))


def _record(item: views.Item) -> None:
    views.record({"id": item["name"]} | _readable(item))


def _table(items: list[views.Item]) -> None:
    views.columns("name", "preset", "agents", "credentials", "url")([*map(_readable, items)])


@command(app, "add", _record)
@taking(signature(_fields).parameters.values())
def add(
    hub: Connection,
    name: Name,
    preset: Annotated[
        Literal["openai", "anthropic", "github", "git"] | None,
        typer.Option(help="Fills in --url and --auth, and allows the usual calls."),
    ] = None,
    **options: Any,
) -> Any:
    """Add a connection. Repeat an option to give several."""
    return hub.call(routes.add_connection(name=name, preset=preset, **_fields(**options)))


@listing(app, "list", _table)
def list_(hub: Connection) -> routes.Call:
    """List connections, and who has a credential for each."""
    return routes.connections()


@command(app, "show", _record)
def show(hub: Connection, name: Name) -> Any:
    """Show a connection, without its secrets."""
    return hub.call(routes.connection(name))


@command(app, "change", _record)
@taking(signature(_fields).parameters.values())
def change(
    hub: Connection,
    name: Name,
    *,
    clear: Annotated[list[str] | None, typer.Option(metavar="FIELD", help="Empty a field, such as rules.")] = None,
    **options: Any,
) -> Any:
    """Change what is given. The budget, the prices and OAuth change by key; a list is replaced whole."""
    cleared = [each.replace("-", "_") for each in clear or ()]
    if not set(cleared) <= _CLEARED.keys():
        raise Failure(f"--clear takes one of: {', '.join(_CLEARED)}.")
    if not (wanted := {each: _CLEARED[each] for each in cleared} | _fields(**options)):
        raise Failure("Nothing to change. `letterlock connection change --help` lists the options.")
    if by_key := [each for each in ("budget", "prices", "oauth") if each in wanted and each not in cleared]:
        known = hub.call(routes.connection(name))
        wanted |= {each: (known.get(each) or {}) | wanted[each] for each in by_key} | {
            "revision": known.get("revision")
        }
    return hub.call(routes.change_connection(name, **wanted))


@command(app, "delete", views.sentence("Deleted {deleted}, with all of its credentials."))
def delete(hub: Connection, name: Name) -> Any:
    """Delete a connection and its credentials. The record of its calls stays."""
    hub.call(routes.delete_connection(name))
    return {"deleted": name}


def _whose(hub: Connection, operator: str | None, shared: bool) -> str | None:
    if shared and operator:
        raise Failure("Give --operator or --shared, but not both.")
    return None if shared else operator or str(hub.call(routes.me())["name"])


def _outcome(item: views.Item) -> None:
    whose = f"{item['operator']}'s own" if item["operator"] else "The shared"
    terminal.say(f"{whose} credential for {item['name']} is {'revoked' if item['revoked'] else 'set'}.")
    if item["operator"] and not item["revoked"]:
        terminal.say(f"It is lent only to the tasks for which {item['operator']} is responsible.")


@command(app, "credential", _outcome)
def credential(
    hub: Connection,
    name: Name,
    operator: Operator = None,
    shared: Shared = False,
    secret: Annotated[str | None, _secret("By default, it is asked for.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Have the hub forget it.")] = False,
) -> Any:
    """Set or revoke your own credential for a connection. An owner may do so for anyone."""
    if revoke and secret:
        raise Failure("Give --secret or --revoke, but not both.")
    whose = _whose(hub, operator, shared)
    hub.call(routes.connection(name))  # Before anyone is asked to type a secret.
    value = None if revoke else _read(secret or "-", "--secret")
    if whose is None:
        answer = hub.call(routes.change_connection(name, secret=value))
    else:
        answer = hub.call(
            routes.revoke_credential(name, whose) if revoke else routes.set_credential(name, whose, secret=value)
        )
    return {"name": name, "operator": whose, "revoked": revoke, "warnings": (answer or {}).get("warnings", [])}


@command(app, "authorize", _outcome)
def authorize(
    hub: Connection,
    name: Name,
    operator: Operator = None,
    shared: Shared = False,
    port: consent.Port = 0,
    redirected_to: consent.RedirectedTo = None,
) -> Any:
    """Get your own credential for a connection by OAuth, in a browser on this machine or any other."""
    whose = _whose(hub, operator, shared)
    if redirected_to is None:
        who = f"as {whose}" if whose else "with the account that is to be shared"
        redirected_to = consent.await_browser(hub, routes.authorize_connection(name, operator=whose), port, who)
    hub.call(routes.consent_to_connection(name, operator=whose, redirected_to=redirected_to))
    return {"name": name, "operator": whose, "revoked": False}
