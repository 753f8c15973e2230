"""The Markdown that mail and chat share: CommonMark, less whatever would drop or alter a character that was meant.

People and models write sizes, identifiers and paths without escaping them. Where a mark could be either, it is shown.

Import `markdown_it` only through this module: two threads that enter it at different modules can get it half made.
"""

import re
import unicodedata
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markdown_it.utils import EnvType

__all__ = ["MAX_NESTING", "Grammar", "Parser", "StateBlock", "Token"]

MAX_NESTING = 20

_LONGEST_PATH = 260
_SAFE_LINK = re.compile(r"https?://|mailto:|tel:", re.IGNORECASE)
_AFTER_SCHEME = re.compile(r"://(?:[^\s<>|\\`*\[\]()]|\([^\s<>|\\`*\[\]()]*\))+")
_IDENTIFIER = re.compile(r"__[A-Za-z0-9][A-Za-z0-9_]{0,200}?__(?![A-Za-z0-9_])")
_EXTENSION = re.compile(r"\.[A-Za-z0-9*]")
# A doubled backslash shows that its writer does escape, so neither of these matches one.
_DRIVE = re.compile(r"(?:(?<![^\W_])[A-Za-z]:|%\w+%)\\(?!\\)")
_SEPARATOR = re.compile(r"(?<!\\)\\(?:[^\W_]|\*\.[A-Za-z0-9])")
_WORD = re.compile(r"\S*")
_MAYBE_MARKUP = re.compile(r"[\\`*_~\[<&|\r\x00]|://")
_PROSE_LINE = re.compile(r"(?:(?![\s#>+=-]|\d++[.)](?!\S)).++(?<!\s))?")
_PARAGRAPH = re.compile(r".++(?:\n.++)*+")


class Parser(MarkdownIt):
    """Most replies are paragraphs with no markup at all. It makes their tokens directly, in a fraction of the time."""

    def parse(self, src: str, env: EnvType | None = None) -> list[Token]:
        if _MAYBE_MARKUP.search(src) or not all(map(_PROSE_LINE.fullmatch, src.split("\n"))):
            return super().parse(src, env)
        return [token for text in _PARAGRAPH.findall(src) for token in _paragraph(text)]


def _paragraph(text: str) -> list[Token]:
    children: list[Token] = []
    for line in text.split("\n"):
        children += Token("softbreak", "br", 0), Token("text", "", 0, content=line)
    return [
        Token("paragraph_open", "p", 1, block=True),
        Token("inline", "", 0, level=1, children=children[1:], content=text, block=True),
        Token("paragraph_close", "p", -1, block=True),
    ]


class Grammar(Parser):
    def __init__(self, **options: Any) -> None:
        super().__init__("commonmark", {"html": False, "maxNesting": MAX_NESTING, **options})
        self.enable("strikethrough")
        self.disable("reference")  # A line such as "[1]: https://example.com" would vanish.
        self.inline.ruler.after("text", "bare_address", _bare_address)
        self.inline.ruler.before("escape", "path", _backslash_of_a_path)
        self.inline.ruler.at("emphasis", _emphasis)

    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))

    def tokens(self, markdown: str) -> list[Token] | None:
        """Return None for a text nested so deeply that the parser would skip part of it."""
        parsed = self.parse(markdown)
        return None if any(token.level >= MAX_NESTING - 1 for token in parsed) else parsed


def _bare_address(state: StateInline, silent: bool) -> bool:
    """Take an address whole, or the underscores of `https://example.com/_a_/b` would become emphasis."""
    if silent or state.linkLevel or not state.pending.endswith(("http", "https")):
        return False
    found = _AFTER_SCHEME.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    rest = found[0].rstrip(".,;!?_~'\":")
    scheme = "https" if state.pending.endswith("s") else "http"
    state.pending = state.pending.removesuffix(scheme)
    state.push("address", "", 0).content = scheme + rest
    state.pos += len(rest)
    return True


def _backslash_of_a_path(state: StateInline, silent: bool) -> bool:
    """It escapes nothing in a word that has a backslash before a letter, or in what follows a drive's name."""
    text, at = state.src, state.pos
    if text[at] != "\\":
        return False
    line = text[max(at - _LONGEST_PATH, 0) : at].rpartition("\n")[2]
    before, after = _word(line[::-1])[::-1], _word(text[at : at + _LONGEST_PATH])
    if not (_SEPARATOR.search(before + after) or (before and _DRIVE.search(line + after[:2]))):
        return False
    state.pending += "" if silent else "\\"
    state.pos += 1
    return True


def _word(text: str) -> str:
    found = _WORD.match(text)
    return found[0] if found else ""


def _emphasis(state: StateInline, silent: bool) -> bool:
    text, start, known = state.src, state.pos, len(state.delimiters)
    if not silent and (identifier := _IDENTIFIER.match(text, start, state.posMax)):
        state.pending += identifier[0]
        state.pos = identifier.end()
        return True
    if not emphasis.tokenize(state, silent):
        return False
    before, after = text[start - 1] if start else " ", text[state.pos : min(state.pos + 2, state.posMax)] or " "
    for mark in state.delimiters[known:]:
        if text[start] == "*":
            mark.open, mark.close = _roles_of_stars(before, mark.length, after, usual=(mark.open, mark.close))
        mark.open = mark.open and before != "\\"
    return True


def _roles_of_stars(before: str, count: int, following: str, *, usual: tuple[bool, bool]) -> tuple[bool, bool]:
    """Whether a run of stars can open emphasis, and whether it can close one."""
    after = following[0]
    if count == 1 and before.isalnum() and after.isdigit():  # A size or a product, in any script.
        return False, False
    if _is_wide(before) or _is_wide(after):  # CJK has no spaces, and CommonMark needs one beside punctuation.
        return not after.isspace(), not before.isspace()
    is_pattern = before == after == "/" or (count == 1 and before in "/\\ " and bool(_EXTENSION.match(following)))
    is_within = (_is_of_a_word(before) or before in ")]%") and (_is_of_a_word(after) or after == "(")
    is_arithmetic = is_within and (count == 1 or after.isdigit())
    return (False, False) if is_pattern or is_arithmetic else usual


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF" and unicodedata.category(character)[0] in "LP"


def _is_of_a_word(character: str) -> bool:
    """In the Latin, Greek or Cyrillic script. Others join words, or their prefixes, without a space."""
    return character.isalnum() and character < "\u0530"
