"""Buttons in a part's payload, and what every provider does with a press of one."""

import asyncio
import hashlib
import re
from collections.abc import Coroutine
from dataclasses import asdict, replace
from typing import Any, TypeVar

import structlog

from letterlock_connectors.contract import Button, Click, Incoming, Outgoing, Part, Reference, Sink
from letterlock_connectors.support.text import one_line, storable_json

log = structlog.get_logger(__name__)

T = TypeVar("T")

MOST_BUTTONS = 25
"""Slack's and Discord's limit."""
OURS = "letterlock:"
"""Before a button's id, it tells ours from those of another program that speaks as the same bot."""
NOT_RECORDED = "Something went wrong, and nothing was recorded. Please try again."

_VALUE = re.compile(r"[a-z0-9_:]{1,64}")
_LONGEST_LINE = 200

# The loop holds a task only weakly, and a hook's may outlast its request.
_under_way: set[asyncio.Task[Any]] = set()


def with_buttons(texts: list[dict[str, Any]], message: Outgoing) -> list[dict[str, Any]]:
    """Add the message's buttons, if it has any, to the last of the payloads of its text."""
    if not message.buttons:
        return texts
    return [*texts[:-1], {**texts[-1], "buttons": [asdict(button) for button in message.buttons]}]


def buttons_of(part: Part) -> list[Button]:
    return [Button(**fields) for fields in part.payload.get("buttons", ())]


def click_on(message: Incoming, value: object, press: str) -> Click:
    """`message` is the one with the button, read as if the clicker had typed it. `press` names the press there.

    Raise `ValueError` for a value that no button can have had.
    """
    if not (isinstance(value, str) and _VALUE.fullmatch(value)):
        raise ValueError("not the value of a button")
    key = "click:" + hashlib.sha256(ascii((message.key, message.sender.address, press)).encode()).hexdigest()[:32]
    pressed = replace(
        message,
        raw=storable_json({"click": key, "message": message.key, "value": value}),
        key=key,
        ids=(),
        text="",
        fresh_text="",
        cites=(message.key,),
        refers_to=Reference(message.key),
        mentions_us=True,
        provider_time=None,
    )
    return Click(value, pressed)


async def line_for(sink: Sink, click: Click) -> str:
    """Hand a click to the sink, and return what to show the clicker. It does not raise."""
    try:
        return one_line(await sink.clicked(sink.mailbox, click))[:_LONGEST_LINE]
    except Exception as error:  # No provider sends a click again, so only the clicker can.
        log.warning("click.not_recorded", error=type(error).__name__)
        return NOT_RECORDED


async def start(work: Coroutine[Any, Any, T], seconds: float) -> asyncio.Task[T]:
    """Return the work's task once it is done, or after `seconds` while it goes on: a click must be acknowledged."""
    task = asyncio.create_task(work)
    _under_way.add(task)
    task.add_done_callback(_under_way.discard)
    await asyncio.wait([task], timeout=seconds)
    return task
