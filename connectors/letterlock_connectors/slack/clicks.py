"""Take a press of a button, and show the hub's line to the clicker alone.

Slack never repeats a press. It is acknowledged once it is stored, so that the clicker sees a warning if the hub dies
first. If storing it takes too long for that, it is acknowledged sooner.
"""

from contextlib import suppress
from typing import Any

from letterlock_connectors.chat.buttons import OURS, click_on, line_for
from letterlock_connectors.contract import Sink
from letterlock_connectors.slack.api import Api
from letterlock_connectors.slack.dialect import SlackDialect
from letterlock_connectors.slack.directory import known_bot
from letterlock_connectors.slack.faults import SlackFault
from letterlock_connectors.slack.reader import Reader
from letterlock_connectors.slack.wire import Interaction, Message

ACKNOWLEDGE_SECONDS = 2.0
"""Slack waits for three."""


async def take(api: Api, sink: Sink, payload: Any) -> None:
    """What is not a press of a button of ours is dropped."""
    reader = Reader(api, await known_bot(api), sink)
    try:
        press = Interaction.model_validate(payload)
        room, ts, (action,) = press.container.channel_id, press.container.message_ts, press.actions
        thread_ts = press.container.thread_ts or press.message.thread_ts
        typed = await reader.as_typed(room, Message(ts=ts, thread_ts=thread_ts, user=press.user.id))
        click = click_on(typed, action.action_id.removeprefix(OURS), action.action_ts)
    except ValueError:
        return
    if line := await line_for(sink, click):
        with suppress(SlackFault):
            await api.call(
                api.web.chat_postEphemeral,
                channel=room,
                user=press.user.id,
                thread_ts=None if thread_ts == ts else thread_ts,  # It is shown beside the button.
                text=SlackDialect().escape(line),
                parse="none",
                link_names=False,
            )
