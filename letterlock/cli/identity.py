"""The commands for agents, operators and workspaces."""

from typing import Annotated, Any, Literal

import typer

from letterlock.cli import views
from letterlock.cli.commands import Listing, command, group, listing
from letterlock.cli.inputs import Name
from letterlock_client.calls import given
from letterlock_client.connection import Connection, route

agent_app = group("Manage agents, which tasks are assigned to.")
operator_app = group("Manage the people who oversee the hub.")
workspace_app = group("Manage workspaces, which see nothing of each other.")

_BUDGET = typer.Option(min=0, help="Recipients of its outreach in any 24 hours; beyond that it is held.")


@command(agent_app, "add", views.issued)
def add_agent(hub: Connection, name: Name, outreach_per_day: Annotated[int | None, _BUDGET] = None) -> Any:
    """Add an agent, and print its token, once."""
    return hub.post("/agents", given(name=name, outreach_per_day=outreach_per_day))


@command(agent_app, "set", views.sentence("{name} may reach out to {outreach_per_day} recipients a day."))
def set_agent(hub: Connection, name: Name, outreach_per_day: Annotated[int, _BUDGET]) -> Any:
    """Change an agent's budget."""
    return hub.patch(route("agents", name), {"outreach_per_day": outreach_per_day})


@command(operator_app, "add", views.issued)
def add_operator(
    hub: Connection,
    name: Name,
    role: Annotated[Literal["owner", "reviewer", "viewer"], typer.Option(help="What the person may do.")],
) -> Any:
    """Add an operator, and print their token, once."""
    return hub.post("/operators", {"name": name, "role": role})


@command(workspace_app, "add", views.issued)
def add_workspace(hub: Connection, name: Name) -> Any:
    """Add a workspace, and print its first owner's token, once."""
    return hub.post("/workspaces", {"name": name})


def _manage(app: typer.Typer, collection: str, *columns: str) -> None:
    @listing(app, "list", views.columns(*columns))
    def list_(hub: Connection) -> Listing:
        """List them."""
        return Listing(route(collection))

    @command(app, "rotate", views.issued)
    def rotate(hub: Connection, name: Name) -> Any:
        """End the token at once, and print a new one."""
        return hub.post(route(collection, name, "rotate"))

    @command(app, "delete", views.sentence("Deleted {deleted}."))
    def delete(hub: Connection, name: Name) -> Any:
        """Delete one. Its tokens end at once."""
        hub.delete(route(collection, name))
        return {"deleted": name}


_manage(agent_app, "agents", "name", "outreach_per_day", "created_at")
_manage(operator_app, "operators", "name", "role", "created_at")
_manage(workspace_app, "workspaces", "name", "created_at")
