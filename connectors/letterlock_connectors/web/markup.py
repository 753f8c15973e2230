"""A reply's Markdown as HTML that runs nothing and loads nothing. Raw HTML and images are shown as text."""

from collections.abc import Sequence
from functools import lru_cache
from html import escape

from letterlock_connectors.chat.grammar import tokens
from letterlock_connectors.chat.runs import WEB_ADDRESS
from letterlock_connectors.support.markdown import Token

_LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">'


@lru_cache(maxsize=128)  # An open page asks for its messages again at each change.
def as_html(markdown: str) -> str:
    parsed = tokens(markdown)
    return _all(parsed) if parsed else f"<pre>{escape(markdown)}</pre>"


def _all(parsed: Sequence[Token]) -> str:
    return "".join(map(_one, parsed))


def _one(token: Token) -> str:
    match token.type:
        case "inline":
            return _all(token.children or [])
        case "heading_open":  # The page's outline is not a reply's to change.
            return "<p><strong>"
        case "heading_close":
            return "</strong></p>"
        case "link_open":  # The grammar makes links only of web, mail and phone addresses.
            return _LINK.format(escape(str(token.attrs["href"])))
        case "address":
            return _address(token.content)
        case "image":
            return f"![{escape(token.content)}]({_address(str(token.attrs['src']))})"
        case "ordered_list_open":
            return f'<ol start="{int(token.attrs.get("start", 1))}">'
        case "fence" | "code_block":
            return f"<pre>{escape(token.content.rstrip())}</pre>"
        case "code_inline":
            return f"<code>{escape(token.content)}</code>"
        case "softbreak" | "hardbreak" | "hr":
            return f"<{token.tag}>"
        case _ if token.nesting:
            return "" if token.hidden else f"<{'/' if token.nesting < 0 else ''}{token.tag}>"
        case _:
            return escape(token.content)


def _address(address: str) -> str:
    shown = escape(address)
    return f"{_LINK.format(shown)}{shown}</a>" if WEB_ADDRESS.fullmatch(address) else shown
