"""Render a message's text as HTML that runs nothing and loads nothing.

Raw HTML and images stay text. Where rendering would be slow or would drop words, there is no HTML at all.
"""

from collections.abc import Sequence
from html import escape

from markdown_it.token import Token

from letterlock_connectors.support.literal import as_html
from letterlock_connectors.support.markdown import Grammar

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


def render(text: str, *, literal: bool = False) -> str | None:
    """Return an HTML document, or None if the text is to go out plain only."""
    if len(text) > MAX_CHARACTERS or not text.strip():
        return None
    body = f'<div style="white-space: pre-wrap">{as_html(text)}</div>\n' if literal else _of_markdown(text)
    return None if body is None else f"<!DOCTYPE html>\n<html><body>\n{body}</body></html>\n"


def _of_markdown(text: str) -> str | None:
    # Short rows are padded to the widest, so a small table can ask for a great many cells.
    lines = text.splitlines()
    if len(lines) * max(line.count("|") for line in lines) > MAX_TABLE_CELLS:
        return None
    tokens = _MARKDOWN.tokens(text)
    return None if tokens is None else str(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
