"""The commands for agents, operators and workspaces, and for signing in."""

from typing import Annotated, Any, Literal

import typer

from letterlock import contacts
from letterlock.cli import inputs, terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Name
from letterlock.cli.options import DryRun
from letterlock.dependents import phrases
from letterlock_client import routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection

agent_app = group("Manage agents, which tasks are assigned to.")
operator_app = group("Manage the people who oversee the hub.")
workspace_app = group("Manage workspaces, which see nothing of each other.")
console_app = group()

Budget = Annotated[
    int | None, typer.Option(min=0, help="Recipients of its outreach in any 24 hours; beyond that it is held.")
]
Priority = Annotated[
    str | None, typer.Option(metavar="NUMBER", help="Of its conversations, among its jobs; or default.")
]
Policy = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Such as reply=hold or outreach=deny. It only tightens a channel's."),
]
_OWN = "in place of the channel's; '' for none, or default."
DisplayName = Annotated[str | None, typer.Option(metavar="NAME", help=f"In the From of its mail, {_OWN}")]
Signature = Annotated[str | None, typer.Option(metavar="TEXT", help=f"Below its mail, {_OWN}")]


Contacts = Annotated[
    list[str] | None,
    typer.Option(
        "--contact",
        metavar="NAME=CHANNEL:ADDRESS",
        help="Whom its tasks may ask; a description may follow a space. Repeat it for each; none removes all.",
    ),
]


@command(agent_app, "add", views.issued)
def add_agent(
    hub: Connection,
    name: Name,
    outreach_per_day: Budget = None,
    retry: inputs.Retry = None,
    policy: Policy = None,
    priority: Priority = None,
    display_name: DisplayName = None,
    signature: Signature = None,
    contact: Contacts = None,
) -> Any:
    """Add an agent, and print its token, once."""
    more = (
        inputs.retry(retry) | _policy(policy) | _own(priority=priority, display_name=display_name, signature=signature)
    )
    more |= _contacts(contact)
    return hub.call(routes.add_agent(name=name, outreach_per_day=outreach_per_day, **more))


def _agent(agent: views.Item) -> None:
    terminal.say("{name} may reach out to {outreach_per_day} recipients a day.".format_map(agent))
    if agent.get("retry") is not None:
        terminal.say(f"Its failed tasks are retried: {views.value(agent, 'retry')}.")
    if agent.get("priority") is not None:
        terminal.say(f"Its conversations have the priority {agent['priority']}.")
    if agent.get("policy") and (limits := views.value(agent, "policy")):
        terminal.say(f"Its own policy is {limits}.")
    if agent.get("display_name"):
        terminal.say(f"Its mail comes from {agent['display_name']}.")
    if agent.get("signature"):
        terminal.say("Its mail is signed:")
        terminal.quote(agent["signature"])
    for line in contacts.written(agent.get("contacts") or {}):
        terminal.say(f"It may ask {line}")


@command(agent_app, "set", _agent)
def set_agent(
    hub: Connection,
    name: Name,
    outreach_per_day: Budget = None,
    retry: inputs.Retry = None,
    policy: Policy = None,
    priority: Priority = None,
    display_name: DisplayName = None,
    signature: Signature = None,
    contact: Contacts = None,
) -> Any:
    """Change an agent's budget, retries, policy, priority or contacts, or the name and signature of its mail."""
    change = given(outreach_per_day=outreach_per_day) | inputs.retry(retry) | _policy(policy) | _contacts(contact)
    change |= _own(priority=priority, display_name=display_name, signature=signature)
    if not change:
        raise Failure(
            "Nothing to change. Give --outreach-per-day, --retry, --policy, --priority, --contact, "
            "--display-name or --signature."
        )
    return hub.call(routes.change_agent(name, **change))


@command(agent_app, "delete", views.deletion)
def delete_agent(
    hub: Connection,
    name: Name,
    hand_over_to: Annotated[
        str | None, typer.Option(metavar="AGENT", help="It gets the channels, routes, conversations and tasks.")
    ] = None,
    dry_run: DryRun = False,
) -> Any:
    """Delete an agent. Its tokens end at once, and its unsent actions fail."""
    found = hub.call(routes.agent_dependents(name))
    if dry_run:
        return {"deleted": None, "dependents": found}
    hub.call(routes.delete_agent(name, hand_over_to=hand_over_to))
    warnings = []
    if not hand_over_to and any(found[each] for each in ("channels", "routes", "conversations", "open_tasks")):
        warnings.append(f"Nobody answers for it now. Run `letterlock agent hand-over {name} --to AGENT`.")
    if any(found[each] for each in ("held", "scheduled", "queued")):
        warnings.append("Its unsent replies have failed. `letterlock attention list` shows them.")
    return {"deleted": name} | ({"dependents": found, "warnings": warnings} if any(found.values()) else {})


@command(agent_app, "hand-over", lambda moved: terminal.say(f"Handed over {', '.join(phrases(moved)) or 'nothing'}."))
def hand_over(
    hub: Connection,
    name: Name,
    to: Annotated[str, typer.Option(metavar="AGENT", help="The agent that takes over.")],
    channel: Annotated[str | None, typer.Option(help="Move only this channel's conversations and tasks.")] = None,
) -> Any:
    """Give an agent's channels, routes, conversations and tasks to another, even after it was deleted."""
    return hub.call(routes.hand_over(name, to=to, channel=channel))


def _policy(options: list[str] | None) -> dict[str, Any]:
    return {"policy": dict(inputs.pair(each, "--policy", "reply=hold") for each in options)} if options else {}


def _own(**options: str | None) -> dict[str, Any]:
    return {name: None if text == "default" else text for name, text in given(**options).items()}


def _contacts(options: list[str] | None) -> dict[str, Any]:
    try:
        return {"contacts": contacts.parsed([] if options == ["none"] else options)} if options else {}
    except ValueError as error:
        raise Failure(f"--contact {error}.") from None


@command(operator_app, "add", views.issued)
def add_operator(
    hub: Connection,
    name: Name,
    role: Annotated[Literal["owner", "reviewer", "viewer"], typer.Option(help="What the person may do.")],
) -> Any:
    """Add an operator, and print their token, once."""
    return hub.call(routes.add_operator(name=name, role=role))


@command(workspace_app, "add", views.issued)
def add_workspace(hub: Connection, name: Name) -> Any:
    """Add a workspace, and print its first owner's token, once."""
    return hub.call(routes.add_workspace(name=name))


@command(workspace_app, "set", views.sentence("The agents of {name} are told the time in {timezone}."))
def set_workspace(
    hub: Connection,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, the token's own.")] = None,
) -> Any:
    """Set the time zone in which a workspace's agents are told the time."""
    name = hub.call(routes.me())["workspace"] if name is None else name
    return hub.call(routes.change_workspace(name, timezone=timezone))


def _manage(app: typer.Typer, its_routes: tuple[routes.Route, ...], *columns: str, erases: bool = False) -> None:
    listed, rotated, *deleted = its_routes

    @listing(app, "list", views.columns(*columns))
    def list_(hub: Connection) -> routes.Call:
        """List them."""
        return listed()

    @command(app, "rotate", views.issued)
    def rotate(hub: Connection, name: Name) -> Any:
        """End the token at once, and print a new one."""
        return hub.call(rotated(name))

    def delete(hub: Connection, name: Name) -> Any:
        hub.call(deleted[0](name))
        return {"deleted": name}

    delete.__doc__ = "Delete one. Its tokens end at once." + " All that it stored is erased, for good." * erases
    erasing = " What it stored is being erased: `letterlock erase list` shows how far that is." * erases
    if deleted:
        command(app, "delete", views.sentence("Deleted {deleted}." + erasing))(delete)


_AGENTS = routes.agents, routes.rotate_agent
_OPERATORS = routes.operators, routes.rotate_operator, routes.delete_operator
_WORKSPACES = routes.workspaces, routes.rotate_workspace, routes.delete_workspace
_manage(agent_app, _AGENTS, "name", "outreach_per_day", "created_at", "retry", "policy")
_manage(operator_app, _OPERATORS, "name", "role", "created_at")
_manage(workspace_app, _WORKSPACES, "name", "created_at", "timezone", erases=True)


def _link(link: views.Item) -> None:
    terminal.say(link["url"])
    terminal.remark("Open it in a browser within ten minutes. It signs you in once.")


@command(console_app, "console", _link)
def console(hub: Connection) -> Any:
    """Print a one-time link that signs you in to the console."""
    return hub.call(routes.sign_in_link())
