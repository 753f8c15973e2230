"""Render a message's text as HTML that runs nothing and loads nothing.

Raw HTML and images stay text. Where rendering would be slow or would drop words, there is no HTML at all.
"""

from collections.abc import Sequence
from html import escape

from letterlock_connectors.support.literal import as_html
from letterlock_connectors.support.markdown import Grammar, Token

MAX_CHARACTERS = 20_000
MAX_TABLE_CELLS = 10_000


def _image_as_text(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    return escape(f"![{image.content}]({image.attrs['src']})")


def _address_as_text(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return escape(tokens[index].content)


_MARKDOWN = Grammar(breaks=True, xhtmlOut=False)
_MARKDOWN.enable("table")
_MARKDOWN.add_render_rule("image", _image_as_text)
_MARKDOWN.add_render_rule("address", _address_as_text)
_MARKDOWN.render("*Builds* the parser's caches before any two threads can race to.")


def render(text: str, *, literal: bool = False, signature: str = "") -> str | None:
    """Return an HTML document, or None if the text is to go out plain only."""
    if len(text) > MAX_CHARACTERS or not (text.strip() or signature):
        return None
    if (body := _of_literal(text) if literal or not text.strip() else _of_markdown(text)) is None:
        return None
    # Apart from the text, or a fence that was left open would take it in.
    below = _of_literal(signature, "; margin-top: 1em") if signature else ""
    return f"<!DOCTYPE html>\n<html><body>\n{body}{below}</body></html>\n"


def _of_literal(text: str, style: str = "") -> str:
    return f'<div style="white-space: pre-wrap{style}">{as_html(text)}</div>\n'


def _of_markdown(text: str) -> str | None:
    # Short rows are padded to the widest, so a small table can ask for a great many cells.
    lines = text.splitlines()
    if len(lines) * max(line.count("|") for line in lines) > MAX_TABLE_CELLS:
        return None
    tokens = _MARKDOWN.tokens(text)
    return None if tokens is None else str(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
