"""An action's choices as its channel shows them: as buttons, or as a numbered list after the text."""

import re

from letterlock_connectors.contract import Button

PREFIX = "choice:"

_NUMBERED_LINE = re.compile(r"^[ \t]*[0-9]+\.\s", re.MULTILINE)


def buttons(labels: list[str]) -> tuple[Button, ...]:
    return tuple(Button(label, f"{PREFIX}{number}") for number, label in enumerate(labels, 1))


def listed_after(text: str, labels: list[str], *, literal: bool) -> str:
    if not labels:
        return text
    from letterlock_connectors.chat.parse import as_list_item  # A hub that sends no choices need not load the parser.

    # Markdown would go on with the numbers of a list that the text ends in, unless the two are marked differently.
    mark = ")" if _NUMBERED_LINE.search(text) else "."
    items = (f"{number}{mark} {label if literal else as_list_item(label)}" for number, label in enumerate(labels, 1))
    return "\n".join([text.rstrip(), "", *items])
