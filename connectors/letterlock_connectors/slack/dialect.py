"""How Slack writes formatted text. Every mention needs a `<`, and only a link to a web address gets one.

Slack has no escape for its marks. So a word whose marks it would obey is written as code, and a literal text that has
any marks also comes as the elements of a rich text, which Slack shows instead.
"""

import re
from collections.abc import Iterator

from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.markup import ZERO_WIDTH_SPACE, Markup
from letterlock_connectors.chat.runs import Run, merged

_LITERAL = re.compile(
    r"^```\n(?P<block>(?s:.*?))\n```$|`(?P<code>[^`\n]+)`|<(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>", re.MULTILINE
)
_MARKED = tuple(re.compile(rf"(?<![^\W_]){mark}(?=\S)([^{mark}\n]+)(?<=\S){mark}(?![^\W_])") for mark in (r"\*", *"_~"))
_MAY_BE_OBEYED = re.compile(r"[*_~`>]|:\S+:")
_WORD = re.compile(r"(?<!\S)(\S*[^\s.,;:!?])")
_SET_ASIDE = "<>"  # No escaped text holds it.


class SlackDialect(Markup):
    limit = 4000
    marks = (("bold", "*"), ("italic", "_"), ("strike", "~"))
    word_marks = frozenset("*_~")

    def length(self, text: str) -> int:
        """Slack counts an edit in bytes, and any part may be edited."""
        return len(text.encode(errors="surrogatepass"))

    def render(self, runs: list[Run]) -> Piece:
        is_rich = any(run.style.literal and not run.style.link and _MAY_BE_OBEYED.search(run.text) for run in runs)
        return Piece(super().render(runs).text, tuple(map(_element, runs)) if is_rich else ())

    def _line(self, runs: list[Run]) -> str:
        plain = "".join(run.text if _is_plain(run) else " " for run in runs)
        at_risk = [
            mark
            for (field, mark), marked in zip(self.marks, _MARKED, strict=True)
            if mark in plain and (marked.search(plain) or any(getattr(run.style, field) for run in runs))
        ]
        return super()._line(merged(each for run in runs for each in _as_code(run, at_risk)) if at_risk else runs)

    def escape(self, text: str) -> str:
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    def verbatim(self, code: str) -> str:
        return self.escape(code)

    def link(self, label: str, target: str) -> str:
        return f"<{self.escape(target)}>" if label == target else f"<{self.escape(target)}|{self.escape(label)}>"

    def opening_fence(self, language: str) -> str:
        return "```"  # Slack would show a language as the first line of the code.

    def as_shown(self, piece: Piece) -> str:
        if piece.entities:
            return "".join(element["text"] for element in piece.entities)
        literals: list[str] = []

        def set_aside(found: re.Match[str]) -> str:
            literals.append(found["block"] or found["code"] or found["label"] or found["target"] or "")
            return _SET_ASIDE

        text = _LITERAL.sub(set_aside, piece.text.replace(_SET_ASIDE, "&lt;&gt;"))
        text = re.sub(r"(?m)^> ", "", text)
        for marked in _MARKED:
            text = marked.sub(r"\1", text)
        text = re.sub(_SET_ASIDE, lambda _: literals.pop(0) if literals else "", text)
        return text.replace(ZERO_WIDTH_SPACE, "").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _element(run: Run) -> dict[str, str]:
    return (
        {"type": "link", "url": run.style.link, "text": run.text}
        if run.style.link
        else {"type": "text", "text": run.text}
    )


def _is_plain(run: Run) -> bool:
    return not (run.style.code or run.style.link) and run.style.language is None


def _as_code(run: Run, marks: list[str]) -> Iterator[Run]:
    """Make code of each word that has one of the marks at an edge. Within a word, or alone, a mark does nothing."""
    mark = f"[{re.escape(''.join(marks))}]"
    at_an_edge = re.compile(rf"(?<![^\W_]){mark}(?=\S)|(?<=\S){mark}(?![^\W_])")
    for word in _WORD.split(run.text) if _is_plain(run) else [run.text]:
        yield Run(word, run.style._replace(code=True) if _is_plain(run) and at_an_edge.search(word) else run.style)
