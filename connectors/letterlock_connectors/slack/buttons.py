"""A text with buttons, in Block Kit. Slack shows the blocks, and keeps `text` for notifications and search."""

from typing import Any

from letterlock_connectors.chat.buttons import OURS, buttons_of
from letterlock_connectors.contract import Button, Part
from letterlock_connectors.slack.dialect import SlackDialect


class SectionDialect(SlackDialect):
    limit = 3000


def blocks_of(part: Part) -> list[dict[str, Any]]:
    """Return none for a part without buttons."""
    if not (buttons := buttons_of(part)):
        return []
    # Without `verbatim`, Slack turns a bare `@channel` into a mention. Without `expand`, it folds a long text.
    text = {"type": "mrkdwn", "text": part.payload["text"], "verbatim": True}
    return [
        {"type": "section", "text": text, "expand": True},
        {"type": "actions", "elements": [*map(_button, buttons)]},
    ]


def _button(button: Button) -> dict[str, Any]:
    label = {"type": "plain_text", "text": button.label, "emoji": False}
    style = {} if button.style == "plain" else {"style": button.style}
    return {"type": "button", "text": label, "action_id": OURS + button.value, **style}
