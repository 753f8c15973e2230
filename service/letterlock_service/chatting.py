"""Take in what an operator posts on the console's chat page. It goes the way of any chat's message."""

from collections.abc import Sequence
from typing import cast

from letterlock_connectors.contract import File, Incoming, Person
from letterlock_connectors.contract.console import ChatsInConsole, Post
from letterlock_hub.channels import table
from letterlock_hub.channels.table import Channel
from letterlock_hub.errors import Conflict, Invalid, NotFound
from letterlock_hub.identity import link_codes
from letterlock_hub.identity.caller import REVIEWERS, Caller
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction
from letterlock_service import choosing, intake
from letterlock_service.notifications.links import NEEDS_NO_LINK
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call

LONGEST_KEY = 100


def channels_of(tx: Transaction, caller: Caller) -> list[Channel]:
    return [channel for channel in table.of_workspace(tx, caller.workspace_id) if channel.is_in_console]


def channel_named(tx: Transaction, caller: Caller, name: str) -> Channel:
    if not (channel := table.find(tx, caller.workspace_id, name)).is_in_console:
        raise NotFound("chat")
    return channel


@requires(REVIEWERS)
async def say(call: Call, name: str, key: str, text: str, files: Sequence[File]) -> None:
    """It returns once the message is committed. A repeat stores nothing."""
    channel = await call.read(channel_named, name)
    message = cast(ChatsInConsole, channel.connector).read_post(_post(call.caller, key, text.strip(), files))
    if not (message.text or files):
        raise Invalid(("text", "is empty; write a message, or attach a file"))
    if (most := channel.connector.limits.text_characters) and len(message.text) > most:
        raise Invalid(("text", f"may hold at most {most:,} characters; attach the rest as a file"))

    def take(tx: Transaction, caller: Caller, judged: list[FilterResult]) -> None:
        if _has_link_code(call, tx, message):
            raise Conflict(NEEDS_NO_LINK)
        intake.take(tx, call.hub.vault, channel_named(tx, caller, name), channel.account, message, judged)

    await call.write(take, await intake.judge(call.hub, channel, channel.account, message))


@requires(REVIEWERS)
async def choose(call: Call, name: str, key: str, action_id: str, value: str) -> None:
    """Press one of a reply's choices."""
    channel, gone = await call.read(channel_named, name), Conflict("This button no longer works.")
    try:
        click = cast(ChatsInConsole, channel.connector).read_press(_post(call.caller, key), action_id, value)
    except ValueError:
        raise gone from None

    def take(tx: Transaction, caller: Caller, judged: list[FilterResult] | None) -> None:
        current = channel_named(tx, caller, name)
        if choosing.as_message(tx, current, channel.account, click) is None:
            raise gone
        tx.actor = f"channel:{name}"
        intake.clicked(tx, call.hub.vault, current, channel.account, click, judged)

    await call.write(take, await intake.judge_click(call.hub, channel, channel.account, click))


def _post(caller: Caller, key: str, text: str = "", files: Sequence[File] = ()) -> Post:
    if not 0 < len(key) <= LONGEST_KEY:
        raise Invalid(("key", "is missing or too long; reload the page"))
    return Post(Person(caller.principal_id, caller.name, verified=True), key, text, tuple(files))


def _has_link_code(call: Call, tx: Transaction, message: Incoming) -> bool:
    """The intake would keep it from the agent without a word."""
    found = link_codes.found_in(tx, call.hub.vault, call.caller.workspace_id, message.text)
    return bool(found) or link_codes.stands_alone(message.text)
