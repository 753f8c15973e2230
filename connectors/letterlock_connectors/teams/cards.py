"""A text with buttons, as an Adaptive Card.

Teams would make two messages of a text and a card, and give the id of neither. So the text is in the card, as runs,
which Teams does not read as Markdown.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from letterlock_connectors.chat.buttons import OURS
from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.markup import ZERO_WIDTH_SPACE
from letterlock_connectors.chat.runs import Run, lines
from letterlock_connectors.contract import Button
from letterlock_connectors.support.text import one_line
from letterlock_connectors.teams.dialect import TeamsDialect, with_every_blank

Json = dict[str, Any]

CONTENT_TYPE = "application/vnd.microsoft.card.adaptive"
VERB = f"{OURS}click"

_MOST_IN_A_SET = 6
"""Teams hides any more."""
_LONGEST_SUMMARY = 200
_STYLES = {"plain": "default", "primary": "positive", "danger": "destructive"}
_SPACES = re.compile(r" {2,}")  # A client may show them as one.
_TEMPLATE = re.compile(r"\{(?=\{)")  # Teams fills in `{{DATE(…)}}`.


class CardDialect:
    """A piece's text is the JSON of a card's blocks, one for each line."""

    limit = TeamsDialect.limit

    def render(self, runs: list[Run]) -> Piece:
        blocks, is_apart = [], False
        for line in with_every_blank(_lines(runs)):
            if line:
                quote = [Run("> ")] if line[0].style.quote else []
                inlines = [*map(_inline, [*quote, *line])]
                blocks.append(
                    {"type": "RichTextBlock", "spacing": "Medium" if is_apart else "None", "inlines": inlines}
                )
            is_apart = not line
        return Piece(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")))

    def as_shown(self, piece: Piece) -> str:
        return words_in(json.loads(piece.text))


def words_in(blocks: list[Json]) -> str:
    shown = "".join(
        "\n" * (1 + (block["spacing"] != "None")) + "".join(inline["text"] for inline in block["inlines"])
        for block in blocks
    )
    return shown.lstrip("\n").replace("\xa0", " ").replace(ZERO_WIDTH_SPACE, "")


def summary_of(blocks: list[Json]) -> str:
    """For notifications and the list of chats, which would otherwise say only that a card was sent."""
    return one_line(words_in(blocks))[:_LONGEST_SUMMARY].replace("<", "‹")


def card_of(blocks: list[Json], buttons: list[Button]) -> Json:
    actions = [
        {
            "type": "Action.Execute",
            "title": each.label,
            "verb": VERB,
            "data": {"value": each.value},
            "style": _STYLES[each.style],
        }
        for each in buttons
    ]
    sets = [actions[at : at + _MOST_IN_A_SET] for at in range(0, len(actions), _MOST_IN_A_SET)]
    body = [*blocks, *({"type": "ActionSet", "actions": each} for each in sets)]
    return {"type": "AdaptiveCard", "version": "1.5", "body": body, "msteams": {"width": "Full"}}


def _lines(runs: list[Run]) -> Iterator[list[Run]]:
    """Not every client breaks a line within a run, so a code block is taken apart too."""
    return lines(
        run if run.style.language is None else Run(run.text, run.style._replace(language=None, code=True))
        for run in runs
    )


def _inline(run: Run) -> Json:
    text, style = run
    text = _TEMPLATE.sub("{" + ZERO_WIDTH_SPACE, text.replace("\r", " "))
    text = _SPACES.sub(lambda spaces: "\xa0" * len(spaces[0]), text)
    looks = {
        "weight": style.bold and "Bolder",
        "italic": style.italic,
        "strikethrough": style.strike,
        "fontType": style.code and "Monospace",
        "selectAction": style.link and {"type": "Action.OpenUrl", "url": style.link},
    }
    return {"type": "TextRun", "text": text, **{name: look for name, look in looks.items() if look}}
