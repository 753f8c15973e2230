"""The Markdown that chat understands: the shared grammar, with links as they were written and tables as code."""

import re

from letterlock_connectors.support.markdown import Grammar, StateBlock

MAX_PADDED_WIDTH = 120

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_RULER = re.compile(r":?-+:?")


class _Markdown(Grammar):
    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Take a table as a code block. The stock rule drops surplus cells, and makes up missing ones by the million."""

    def row(line: int) -> list[str]:
        if line >= end or state.sCount[line] < state.blkIndent:
            return []
        text = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()
        if "|" not in text:
            return []
        return [cell.strip() for cell in _CELL_BORDER.split(text.removeprefix("|").removesuffix("|"))]

    head, ruler = row(first), row(first + 1)
    if not head or len(head) != len(ruler) or not all(map(_RULER.fullmatch, ruler)):
        return False
    if not silent:
        rows = [head]
        state.line = first + 2
        while cells := row(state.line):
            rows.append(cells)
            state.line += 1
        state.push("code_block", "code", 0).content = _aligned(rows)
    return True


def _aligned(rows: list[list[str]]) -> str:
    widths: dict[int, int] = {}
    for cells in rows:
        for column, cell in enumerate(cells):
            widths[column] = max(widths.get(column, 1), len(cell))
    if sum(widths.values()) > MAX_PADDED_WIDTH:  # It will wrap anyway.
        widths = dict.fromkeys(widths, 1)
    written = [" | ".join(cell.ljust(widths[at]) for at, cell in enumerate(cells)).rstrip() for cells in rows]
    written.insert(1, "-|-".join("-" * widths[at] for at in range(len(rows[0]))))
    return "\n".join(written)


_MARKDOWN = _Markdown()
_MARKDOWN.block.ruler.before("lheading", "table_as_code", _table, {"alt": ["paragraph"]})
_MARKDOWN.parse("*Builds* the parser's caches before any two threads can race to.")

tokens = _MARKDOWN.tokens
