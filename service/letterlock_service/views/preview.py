"""An action as its recipient will see it, in HTML that a page can include as it is. It needs no style sheet."""

import re
from html import escape
from itertools import groupby

import nh3

from letterlock_connectors.chat.kind import ChatKind
from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.parse import parse
from letterlock_connectors.chat.runs import Run, Style, lines
from letterlock_connectors.email.smtp_out.render import render
from letterlock_connectors.support import literal
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.table import conversations
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.table import Action

_TAGS = {
    *("a", "blockquote", "br", "code", "em", "hr", "li", "ol", "p", "pre", "s", "small", "strong"),
    *("table", "tbody", "td", "th", "thead", "tr", "ul"),
}
_MARKS = {"code": "code", "strike": "s", "italic": "em", "bold": "strong"}
_HEADING = re.compile(r"<h([1-6])>(.*?)</h\1>", re.DOTALL)
_LINK = re.compile(r'<a href="([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
_COLLAPSIBLE = re.compile(r"(?:^|(?<= )|(?<=<br>)) ")


def as_received(tx: Transaction, action: Action) -> str:
    """Its text, signature and choices. Buttons are a `ul` of class `choices`. A link's target follows its label."""
    message = parts.outgoing(tx, conversations.must_get(tx, action.conversation_id), action, with_bytes=False)
    html = _plain(message.text) if message.literal else _of_markdown(channels.get(tx, action.channel_id), message.text)
    safe = nh3.clean(
        _LINK.sub(_with_target, html + _plain(message.signature)),
        tags=_TAGS,
        attributes={"a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto", "tel"},
        url_relative="deny",
        link_rel="noopener noreferrer nofollow",
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    buttons = "".join(f"<li>{escape(button.label)}</li>" for button in message.buttons)
    return safe.strip() + (f'<ul class="choices" aria-label="Buttons">{buttons}</ul>' if buttons else "")


def _of_markdown(channel: Channel | None, text: str) -> str:
    if channel and channel.is_in_console:
        return channel.connector.as_shown(text)
    kind = channel.connector if channel else None
    if not isinstance(kind, ChatKind):
        html = render(text)  # Its headings must not join the page's outline.
        return _HEADING.sub(r"<p><strong>\2</strong></p>", html) if html else _plain(text)
    if kind.dialect.render([Run("bold", Style(bold=True))]) == Piece("bold"):  # It shows no formatting.
        return _plain("\n".join(piece.text for piece in kind.pieces(text)))
    document = parse(text)
    return _of_runs(document.between(0, len(document.text)))


def _plain(text: str) -> str:
    return f"<p>{_spaced(literal.as_html(text))}</p>" if text.strip() else ""


def _of_runs(runs: list[Run]) -> str:
    blocks = []
    for tag, group in groupby(lines(runs), key=_block_of):
        shown = ["".join(map(_of_run, line)) for line in group]
        inner = "\n".join(shown) if tag == "pre" else _spaced("<br>".join(shown)).removeprefix("<br>")
        blocks.append(f"<{tag}>{inner}</{tag}>" if inner else "")
    return "".join(blocks)


def _block_of(line: list[Run]) -> str:
    style = line[0].style if line else Style()
    return "pre" if style.language is not None else "blockquote" if style.quote else "p"


def _of_run(run: Run) -> str:
    html = f'<a href="{escape(run.style.link)}">{escape(run.text)}</a>' if run.style.link else escape(run.text)
    for field, tag in _MARKS.items():
        html = f"<{tag}>{html}</{tag}>" if getattr(run.style, field) else html
    return html


def _spaced(html: str) -> str:
    return _COLLAPSIBLE.sub("&nbsp;", html)


def _with_target(link: re.Match[str]) -> str:
    """An approver answers for where a link leads, and a phone shows that nowhere else."""
    target, label = link.groups()
    return link[0] if target in (label, f"mailto:{label}", f"tel:{label}") else f"{link[0]} <small>({target})</small>"
