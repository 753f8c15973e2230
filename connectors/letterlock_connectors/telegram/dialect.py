"""How Telegram takes formatted text: plain, with entities beside it, so that nothing needs escaping.

Telegram has no switch for mentions, but finds none inside code. So that is where `@name` goes.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.runs import WEB_ADDRESS, Document, Run, Style, utf16_length

_MENTION = re.compile(r"(?<![A-Za-z0-9_])@[A-Za-z0-9_]+")
_ENTITIES = (
    ("quote", "blockquote"),
    ("language", "pre"),
    ("link", "text_link"),
    ("bold", "bold"),
    ("italic", "italic"),
    ("strike", "strikethrough"),
    ("code", "code"),
)
_DETAILS = {"language": "language", "link": "url"}


class TelegramDialect:
    limit = 4096

    def render(self, runs: list[Run]) -> Piece:
        runs = list(_without_mentions(Document(map(_linkable, runs))))
        entities = [entity for field, kind in _ENTITIES for entity in _entities(runs, field, kind)]
        entities.sort(key=lambda entity: (entity["offset"], -entity["length"]))
        return Piece("".join(run.text for run in runs), tuple(entities))

    def as_shown(self, piece: Piece) -> str:
        return piece.text


def _linkable(run: Run) -> Run:
    """Telegram takes only a public address as a link's target. It finds what it can of the others by itself."""
    is_fit = run.style.link is None or WEB_ADDRESS.fullmatch(run.style.link)
    return run if is_fit else Run(run.text, run.style._replace(link=None))


def _without_mentions(document: Document) -> Iterator[Run]:
    done = 0
    for mention in _MENTION.finditer(document.text):
        style = document.between(*mention.span())[0].style
        if style.language is None and style.link is None:  # Nor does it look inside a code block or a link.
            yield from document.between(done, mention.start())
            done = mention.start()
            for run in document.between(*mention.span()):
                if run.style.link:
                    break
                yield Run(run.text, Style(code=True, quote=style.quote))
                done += len(run.text)
    yield from document.between(done, len(document.text))


def _entities(runs: list[Run], field: str, kind: str) -> Iterator[dict[str, Any]]:
    offset = 0
    for value, group in groupby(runs, key=lambda run: _value(run.style, field)):
        text = "".join(run.text for run in group)
        length = utf16_length(text)
        if value not in (None, False) and text.strip():
            detail = {_DETAILS[field]: value} if value and field in _DETAILS else {}
            yield {"type": kind, "offset": offset, "length": length, **detail}
        offset += length


def _value(style: Style, field: str) -> object:
    """Code may lie in a quote, and in nothing else."""
    return None if style.code and field not in ("code", "quote") else getattr(style, field)
