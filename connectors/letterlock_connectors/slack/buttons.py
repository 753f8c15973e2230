"""A text with buttons, or a literal one, in Block Kit. Slack shows the blocks, and keeps `text` for notifications."""

from typing import Any

from letterlock_connectors.chat.buttons import OURS, buttons_of
from letterlock_connectors.contract import Button, Part
from letterlock_connectors.slack.dialect import SlackDialect


class SectionDialect(SlackDialect):
    limit = 3000


def blocks_of(part: Part) -> list[dict[str, Any]]:
    """Return none for a part whose `text` says it all."""
    buttons = buttons_of(part)
    actions = [{"type": "actions", "elements": [*map(_button, buttons)]}] if buttons else []
    if elements := part.payload.get("elements"):
        return [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}, *actions]
    if not buttons:
        return []
    # Without `verbatim`, Slack turns a bare `@channel` into a mention. Without `expand`, it folds a long text.
    text = {"type": "mrkdwn", "text": part.payload["text"], "verbatim": True}
    return [{"type": "section", "text": text, "expand": True}, *actions]


def _button(button: Button) -> dict[str, Any]:
    label = {"type": "plain_text", "text": button.label, "emoji": False}
    style = {} if button.style == "plain" else {"style": button.style}
    return {"type": "button", "text": label, "action_id": OURS + button.value, **style}
