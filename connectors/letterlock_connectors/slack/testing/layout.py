"""The blocks that a local Slack knows, with the real one's limits."""

from letterlock_connectors.slack.testing.workspace import Json, Refusal


def checked(blocks: list[Json] | None) -> list[Json]:
    message = {"blocks": blocks or []}
    ids = [button["action_id"] for _, button in buttons_in(message)]
    is_valid = (
        len(message["blocks"]) <= 50
        and all(1 <= len(block["text"]["text"]) <= 3000 for block in _of_type(message, "section"))
        and all(1 <= len(block["elements"]) <= 25 for block in _of_type(message, "actions"))
        and all(1 <= len(label) <= 75 for label, _ in buttons_in(message))
        and all(button.get("style", "primary") in ("primary", "danger") for _, button in buttons_in(message))
        and all(len(name) <= 255 and ids.count(name) == 1 for name in ids)
    )
    if not is_valid:
        raise Refusal("invalid_blocks")
    return message["blocks"]


def markup_in(message: Json) -> str:
    """Where there are blocks, `text` is not shown."""
    if not message.get("blocks"):
        return str(message["text"])
    return "\n".join(block["text"]["text"] for block in _of_type(message, "section"))


def rich_text_in(message: Json) -> tuple[Json, ...]:
    sections = (section for block in _of_type(message, "rich_text") for section in block["elements"])
    return tuple(element for section in sections for element in section["elements"])


def buttons_in(message: Json) -> list[tuple[str, Json]]:
    return [(each["text"]["text"], each) for block in _of_type(message, "actions") for each in block["elements"]]


def _of_type(message: Json, name: str) -> list[Json]:
    return [block for block in message.get("blocks", ()) if block["type"] == name]
