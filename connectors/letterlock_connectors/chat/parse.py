"""Read Markdown into runs, keeping every word and every link's target.

What chat has no notation for (headings, lists, tables, images) is spelled out here, once for all providers.
"""

import re
from collections import Counter
from collections.abc import Iterator

from letterlock_connectors.chat.grammar import tokens
from letterlock_connectors.chat.runs import WEB_ADDRESS, Document, Run, Style
from letterlock_connectors.support.literal import stretches
from letterlock_connectors.support.markdown import Token

MAX_TARGET = 1000
"""A longer one is written out, so that a link and some of its label always fit in one message."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_LANGUAGE = re.compile(r"[A-Za-z0-9_+#.-]{0,30}")
_UNFIT_LABEL = re.compile(r"[@\[\]\n]|://")  # It could notify, end the link early, or pose as another address.
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_MARKS = {"strong": "bold", "em": "italic", "s": "strike"}


def parse(markdown: str) -> Document:
    markdown = _SURROGATE.sub("\ufffd", markdown)
    document = Document(_Blocks().read(tokens(markdown) or []))
    return document if document.text.strip() else Document([Run(markdown)])


def parse_literal(text: str) -> Document:
    return Document(
        Run(words, Style(literal=True, link=words if is_address and _fits(words) else None))
        for words, is_address in stretches(_SURROGATE.sub("\ufffd", text))
    )


def as_list_item(line: str) -> str:
    """Markdown that shows a line of plain text as it is. It escapes only if it must, since plain mail shows that."""
    item = f"1. {line}"
    return line if parse(item).text == item else _PUNCTUATION.sub(r"\\\g<0>", line)


class _Blocks:
    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._quotes = 0
        self._items = 0
        self._bullets = ""
        self._gap = ""
        self._heading = False

    def read(self, blocks: list[Token]) -> list[Run]:
        for token in blocks:
            match token.type:
                case "blockquote_open" | "blockquote_close":
                    self._quotes += token.nesting
                case "heading_open" | "heading_close":
                    self._heading = token.nesting > 0
                case "list_item_open":
                    indent = "" if self._bullets else "    " * self._items
                    self._bullets += indent + (f"{token.info}{token.markup} " if token.info else "• ")
                    self._items += 1
                case "list_item_close":
                    if self._bullets:
                        self._add([])
                    self._items -= 1
                case "inline":
                    self._add(list(_inline(token.children or [], self._style)))
                case "fence" | "code_block":
                    self._code(token.content.strip("\n"), token.info.strip())
                case "hr":
                    self._add([Run("———", self._style)])
            if token.level == 0 and token.nesting <= 0 and self._runs:
                self._gap = "\n\n"
        return self._runs

    @property
    def _style(self) -> Style:
        return Style(bold=self._heading, quote=self._quotes > 0)

    def _code(self, code: str, info: str) -> None:
        language = info if code.strip() and _LANGUAGE.fullmatch(info) else ""
        if info != language or self._bullets:
            self._add([Run(info.removeprefix(language), self._style)])
        if code.strip():
            self._add([Run(code, Style(language=language))])

    def _add(self, runs: list[Run]) -> None:
        quote = self._quotes > 0
        within_quote = quote and bool(self._runs) and self._runs[-1].style.quote
        self._runs += [Run(self._gap, Style(quote=within_quote)), Run(self._bullets, Style(quote=quote)), *runs]
        self._bullets = ""
        self._gap = "\n" if self._items else "\n\n"


def _inline(children: list[Token], base: Style) -> Iterator[Run]:
    depth = Counter({"bold": int(base.bold)})
    style = base
    remaining = iter(children)
    for token in remaining:
        if token.tag in _MARKS:
            depth[_MARKS[token.tag]] += token.nesting
            style = base._replace(bold=depth["bold"] > 0, italic=depth["italic"] > 0, strike=depth["strike"] > 0)
        elif token.type == "link_open":
            yield from _link(_label(remaining), token, style)
        elif token.type == "address":
            yield _address(token.content, style)
        elif token.type == "image":
            source = _address(str(token.attrs["src"]), style)
            yield from (Run(f"![{token.content}](", style), source, Run(f"{_title(token)})", style))
        else:
            yield Run(_words(token), style._replace(code=True) if token.type == "code_inline" else style)


def _label(remaining: Iterator[Token]) -> str:
    label, depth = "", 1
    for token in remaining:
        depth += token.nesting if token.tag == "a" else 0
        if not depth:
            break
        label += _words(token)
    return label


def _words(token: Token) -> str:
    if token.type == "image":
        return f"![{token.content}]({token.attrs['src']}{_title(token)})"
    return "\n" if token.type in ("softbreak", "hardbreak") else token.content


def _title(token: Token) -> str:
    return f' "{token.attrs["title"]}"' if "title" in token.attrs else ""


def _link(label: str, token: Token, style: Style) -> Iterator[Run]:
    target = str(token.attrs["href"])
    if not label.strip() or label == target:
        yield _address(target, style)
    elif not target or target in (f"mailto:{label}", f"tel:{label}"):
        yield Run(label, style)
    elif _linkable(target) and not _UNFIT_LABEL.search(label):
        yield Run(label, style._replace(link=target))
    else:
        yield from (Run(f"{label} (", style), _address(target, style), Run(")", style))
    yield Run(_title(token), style)


def _address(address: str, style: Style) -> Run:
    return Run(address, style._replace(link=address) if _linkable(address) else style)


def _linkable(target: str) -> bool:
    return _fits(target) and bool(WEB_ADDRESS.fullmatch(target))


def _fits(target: str) -> bool:
    # Percent-escapes and HTML entities can make one character several.
    return len(target.encode()) + 4 * target.count("&") <= MAX_TARGET
