"""How Discord writes formatted text. No escape stops `@everyone`: the sender allows no mentions instead."""

import re

from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.markup import ZERO_WIDTH_SPACE, Markup
from letterlock_connectors.chat.runs import Run

_SPECIAL = re.compile(r"[\\*_~|`<\[\]]")
_SPECIAL_FIRST = re.compile(r"^(\s*)([#>-])")
_NUMBERED = re.compile(r"^[ \t]*[0-9]+(?=\. )", re.MULTILINE)  # Discord numbers a list's items afresh.
_NOTATION = re.compile(
    r"^```.*\n((?s:.*?))\n```$|\\([^\w\s]|_)|`([^`\n]+)`|<(https?://[^\s<>]+)>|\]\(<[^\s<>]+>\)|^> |\*\*|~~|[_\[]",
    re.MULTILINE | re.IGNORECASE,
)


class DiscordDialect(Markup):
    limit = 2000
    marks = (("bold", "**"), ("italic", "_"), ("strike", "~~"))
    word_marks = frozenset("_")

    def render(self, runs: list[Run]) -> Piece:
        written = super().render(runs)
        return Piece(_NUMBERED.sub(r"\g<0>\\", written.text)) if runs and runs[0].style.literal else written

    def escape(self, text: str) -> str:
        return _SPECIAL.sub(r"\\\g<0>", text)

    def link(self, label: str, target: str) -> str:
        return f"<{target}>" if label == target else f"[{self.escape(label)}](<{target}>)"

    def guard_line(self, line: str) -> str:
        return _SPECIAL_FIRST.sub(r"\1\\\2", line)

    def as_shown(self, piece: Piece) -> str:
        return _NOTATION.sub(lambda found: "".join(found.groups("")), piece.text).replace(ZERO_WIDTH_SPACE, "")
