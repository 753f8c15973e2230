"""What a word is, for the index and for a search without it, so that both find the same."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from zlib import crc32

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub.conversations.messages import messages

SEARCHED_CHARACTERS = 50_000
"""Of a message's words, and as many again of its recipients and its files' names."""
MOST_TERMS = 20
SHORTEST_PREFIX = 3
SIGNS_IN_A_ROW = 3

# Scripts without spaces. Each character is a word, and a term is a run of them.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_SIGNS = re.compile(rf"(?:[^\w\s{_UNSPACED}]|_)+")
# For ASCII these do the same as the two patterns, ten times as fast.
_ONLY_WORDS, _ONLY_SIGNS = (
    "".join(each if pattern.match(each) else " " for each in map(chr, range(128))) for pattern in (_WORD, _SIGNS)
)
_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]")
_TERM = re.compile(r'["“”„]([^"“”„]+)["“”„]|([^\s"“”„]+)')

_c = messages.c
_WRITTEN: sa.ColumnElement[str] = sa.func.substr(
    _c.sender_address + " " + _c.sender_name + " " + _c.subject + " " + _c.text,
    sa.literal_column("1"),
    sa.literal_column(str(SEARCHED_CHARACTERS)),
)
SEARCHED = (_WRITTEN, _c.to, _c.cc, _c.attachments)


def searched_text(written: str, to: str, cc: str, attachments: str) -> str:
    """Join the columns `SEARCHED`, of which the last three are JSON."""
    names = [*from_json(to), *from_json(cc), *(file["filename"] for file in from_json(attachments))]
    return f"{' '.join(names)[:SEARCHED_CHARACTERS]} {written}"


def fold(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)[: 2 * SEARCHED_CHARACTERS]


def _words(folded: str) -> list[str]:
    return folded.translate(_ONLY_WORDS).split() if folded.isascii() else _WORD.findall(folded)


def _signs(folded: str) -> set[str]:
    """Every short stretch of what is neither word nor space."""
    runs = set(folded.translate(_ONLY_SIGNS).split() if folded.isascii() else _SIGNS.findall(folded))
    sizes = range(1, SIGNS_IN_A_ROW + 1)
    return {run[start : start + size] for run in runs for size in sizes for start in range(len(run) - size + 1)}


def tags(**facts: str | None) -> list[str]:
    """Stand for what a filter asks of a message. None is the start of a word."""
    return [f"={crc32(f'{name} {value}'.encode()):08x}" for name, value in facts.items() if value is not None]


def tokens_of(text: str, its_tags: Iterable[str]) -> str:
    """What the index takes of a message: a line of its words, and one of its signs and tags. Spaces surround each."""
    folded = fold(text)
    return f" {' '.join(_words(folded))} \n {' '.join([*_signs(folded), *its_tags])} "


@dataclass(frozen=True)
class Terms:
    """A search. Each term is words in a row, of which the last may be cut short. No character is an operator."""

    phrases: list[str]
    """Each begins with a space, and ends with one unless its last word may be cut short."""
    signs: list[str]
    """Terms without a word, such as an emoji."""

    @classmethod
    def of(cls, query: str) -> "Terms":
        terms = cls([], [])
        for quoted, bare in _TERM.findall(fold(query))[:MOST_TERMS]:
            if words := _words(quoted or bare):
                is_open = not quoted and len(words[-1]) >= SHORTEST_PREFIX
                terms.phrases.append(f" {' '.join(words)}{'' if is_open else ' '}")
            else:
                terms.signs.append(quoted or bare)
        return terms

    def __bool__(self) -> bool:
        return bool(self.phrases or self.signs)

    def needles(self, wanted_tags: Iterable[str]) -> list[str]:
        """What stands in `tokens_of` each message that matches."""
        signs = sorted(_signs(" ".join(self.signs)), key=len, reverse=True)[:MOST_TERMS]
        return [*self.phrases, *(f" {each} " for each in (*signs, *wanted_tags))]

    def match(self, text: str) -> bool:
        folded = fold(text)
        if not all(part in folded for part in (*self.signs, *"".join(self.phrases).split())):
            return False
        spaced = f" {' '.join(_words(folded))} "
        return all(phrase in spaced for phrase in self.phrases)
