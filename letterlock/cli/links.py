"""The commands that link an operator to a chat or a mail address."""

from typing import Annotated, Any

import typer

from letterlock.cli import terminal, views
from letterlock.cli.commands import command
from letterlock.cli.failure import Failure
from letterlock.cli.identity import operator_app
from letterlock_client import routes
from letterlock_client.connection import Connection

Whose = Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, the token's own operator.")]
Kinds = Annotated[
    str | None,
    typer.Option(
        metavar="KIND,KIND",
        help="Any of action_held, task_escalated, task_failed, action_unknown, channel_failing, over_budget, "
        "model_unpriced and consent_revoked; or none.",
    ),
]
_COLUMNS = ("channel", "address", "decides", "kinds")


def _linking(answer: views.Item) -> None:
    if "code" not in answer:
        terminal.say("{operator} is told at {address}, by mail from {channel}.".format_map(answer))
        return
    terminal.say(answer["code"])
    if chats := ", ".join(answer["channels"]):
        terminal.remark(f"Within ten minutes, send it alone, as a direct message, to the bot of: {chats}.")
    else:
        terminal.remark("No chat channel can take it yet. Add one, or link a mail address with --mail.")


@command(operator_app, "link", _linking)
def link(
    hub: Connection,
    name: Whose = None,
    kinds: Kinds = None,
    mail: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Link this address, and not a chat.")] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="With --mail: the channel that sends.")] = None,
) -> Any:
    """Print a code that links your chat account, to be notified and to decide there."""
    if mail is not None:
        return hub.call(routes.link_mail(_whose(hub, name), address=mail, channel=channel, kinds=_kinds(kinds)))
    if channel is not None:
        raise Failure("--channel goes with --mail. A code works with the bot of any chat channel.")
    return hub.call(routes.link_code(_whose(hub, name), kinds=_kinds(kinds)))


def _links(page: views.Item) -> None:
    if page["items"]:
        views.columns(*_COLUMNS)(page["items"])
    else:
        terminal.remark("No links. `letterlock operator link` makes one.")


@command(operator_app, "links", _links)
def links(hub: Connection, name: Whose = None) -> Any:
    """List where an operator is notified."""
    return hub.call(routes.operator_links(_whose(hub, name)))


@command(operator_app, "notify", lambda link: views.details(link, _COLUMNS))
def notify(
    hub: Connection,
    channel: Annotated[str, typer.Option(metavar="NAME", help="The link's channel.")],
    kinds: Kinds,
    name: Whose = None,
) -> Any:
    """Choose what an operator is told of on one channel."""
    return hub.call(routes.change_operator_link(_whose(hub, name), channel, kinds=_kinds(kinds)))


@command(operator_app, "unlink", views.sentence("Unlinked {unlinked}."))
def unlink(
    hub: Connection,
    name: Whose = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="Only the link on this channel.")] = None,
) -> Any:
    """End an operator's links."""
    name = _whose(hub, name)
    hub.call(routes.unlink_operator(name) if channel is None else routes.unlink_channel(name, channel))
    return {"unlinked": name}


def _whose(hub: Connection, name: str | None) -> str:
    return str(hub.call(routes.me())["name"]) if name is None else name


def _kinds(typed: str | None) -> list[str] | None:
    return None if typed is None else [kind for kind in typed.lower().replace(",", " ").split() if kind != "none"]
