"""How Teams writes formatted text: Markdown that lets HTML through, so every `<` is written as an entity.

A mention takes an `<at>` tag and an entity beside the text. The sender gives neither.
"""

import html
import re
from collections.abc import Iterable, Iterator

from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.markup import ZERO_WIDTH_SPACE, Markup
from letterlock_connectors.chat.runs import Run, lines

_SPECIAL = re.compile(r"[\\*_~|`\[\]]|!\Z")  # Before a link, `!` would make an image of it.
_SPECIAL_FIRST = re.compile(r"^(?:(?=[#+=-])|[0-9]{1,9}(?=[.)]))")
_INDENT = re.compile(r"^[ \t]+")
_FURTHER_SPACE = re.compile(r"(?<= ) ")
_TEAMS_TAG = re.compile(r"<(?=/?(?:at|quoted)[\s/>])", re.IGNORECASE)
_NOTATION = re.compile(
    r"^```.*\n((?s:.*?))\n```$|\\([^\w\s]|_)|`([^`\n]+)`|(?P<entity>&\w+;)|\]\([^\s()]+\)|^> |  $|\*\*|~~|[_\[]",
    re.MULTILINE,
)
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&nbsp;": " "}


def with_every_blank(all_lines: Iterable[list[Run]]) -> Iterator[list[Run]]:
    """Teams shows several blank lines as one, so every second one gets something invisible."""
    follows_a_blank = False
    for line in all_lines:
        yield [Run(ZERO_WIDTH_SPACE)] if follows_a_blank and not line else line
        follows_a_blank = not (line or follows_a_blank)


class TeamsDialect(Markup):
    limit = 12_000
    """24 KB. Teams takes 80 KB, but may count the HTML that it makes of the text, and once took only 28."""
    marks = (("bold", "**"), ("italic", "_"), ("strike", "~~"))
    word_marks = frozenset("_")

    def render(self, runs: list[Run]) -> Piece:
        written, is_open = "", False
        for number, line in enumerate(with_every_blank(lines(runs))):
            is_prose = bool(line) and line[0].style.language is None
            if number:  # Teams joins lines unless the first ends in two spaces.
                written += "  \n" if is_open and is_prose else "\n"
            written, is_open = written + super().render(line).text, is_prose
        return Piece(written)

    def escape(self, text: str) -> str:
        escaped = html.escape(_SPECIAL.sub(r"\\\g<0>", text), quote=False).replace("\r", " ")
        return _FURTHER_SPACE.sub("&nbsp;", escaped)

    def verbatim(self, code: str) -> str:
        return _TEAMS_TAG.sub(f"<{ZERO_WIDTH_SPACE}", code)

    def link(self, label: str, target: str) -> str:
        # Teams makes no link of a bot's bare address.
        return f"[{self.escape(label)}]({target.replace('&', '&amp;').replace('(', '%28').replace(')', '%29')})"

    def guard_line(self, line: str) -> str:
        indented = _INDENT.sub(lambda indent: "&nbsp;" * len(indent[0]), line)
        return _SPECIAL_FIRST.sub(r"\g<0>\\", indented)

    def as_shown(self, piece: Piece) -> str:
        def shown(found: re.Match[str]) -> str:
            return _ENTITIES.get(found["entity"]) or "".join(found.groups(""))

        return _NOTATION.sub(shown, piece.text).replace(ZERO_WIDTH_SPACE, "")
