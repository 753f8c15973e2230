"""Reduce text to what a reader would see in it, so that disguises compare equal.

Each character is folded alone: normalising a whole string takes quadratic time on a run of combining marks.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property

# Letters and marks by category, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_VARIANT = 3  # One Arabic ligature stands for 18 characters, which would multiply the work.
_MOST_REMEMBERED = 20_000
_RARE = 16
ASCII = bytes(range(128))
# The commonest characters that each fold leaves as they are. Looking up a character costs far more than skipping it.
PLAIN_LETTERS = (
    "0-9a-z\u03b1-\u03c1\u03c3-\u03c9\u0430-\u0438\u043a-\u044f\u05d0-\u05ea\u0627-\u064a\u3041-\u3096\u30a1-\u30fa"
    "\u4e00-\u9fa5"
)
PLAIN_VISIBLE = f"{PLAIN_LETTERS}\t-\r -~\xc0-\u0131\u0400-\u045f\u2018-\u201f\u3001\u3002\uac00-\ud7a3"


def visible(text: str) -> str:
    """Drop the characters that draw nothing, and turn variants such as full-width letters into the plain ones."""
    return _VISIBLE.of(text)


def letters(text: str) -> str:
    """Keep only letters and digits, without case or accents."""
    return _LETTERS.of(text)


def original_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Return where in `text` a slice of `letters(text)` came from."""
    widths = {character: len(_letters(character)) for character in set(text)}
    first, seen = 0, 0
    for index, character in enumerate(text):
        if seen <= start:
            first = index
        if (seen := seen + widths[character]) >= end:
            return first, index + 1
    return first, len(text)


class _Folds(dict[int, str | None]):
    """A table for `str.translate` that fills as it is used."""

    def __init__(self, fold: Callable[[str], str], plain: str) -> None:
        self._fold, self._plain = fold, plain
        in_ascii = [fold(chr(code)) for code in range(128)]
        self._bytes = bytes([*(ord(each or "\0") for each in in_ascii), *range(128, 256)])
        self._dropped = bytes(code for code, each in enumerate(in_ascii) if not each)

    def of(self, text: str) -> str:
        """ASCII is folded as bytes, which is ten times as quick."""
        if text.isascii():
            return text.encode().translate(self._bytes, self._dropped).decode()
        data = text.encode("utf-8", "surrogatepass").translate(self._bytes, self._dropped)
        if len(beyond := data.translate(None, ASCII)) < len(text) // _RARE:
            # The few others are mostly quotation marks and dashes, which are dropped or stay as they are.
            rare = set(beyond.decode("utf-8", "surrogatepass"))
            dropped = {each for each in rare if self[ord(each)] is None}
            if len(dropped) < _RARE and all(self[ord(each)] == each for each in rare - dropped):
                for each in dropped:
                    data = data.replace(each.encode("utf-8", "surrogatepass"), b"")
                return data.decode("utf-8", "surrogatepass")
        return self._others.sub(lambda run: run[0].translate(self), data.decode("utf-8", "surrogatepass"))

    @cached_property
    def _others(self) -> re.Pattern[str]:
        return re.compile(f"[^{self._plain}][^{self._plain}]*+")  # With `+` alone, the engine would not skip ahead.

    def __missing__(self, code: int) -> str | None:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        folded = self[code] = self._fold(chr(code)) or None
        return folded


def _visible(character: str) -> str:
    if character.isspace():
        return character
    if unicodedata.category(character) in ("Cc", "Cf", "Cn", "Co") or _BLANK.match(character):
        return ""
    plain = unicodedata.normalize("NFKC", character)
    return _ACCENTS.sub("", plain if len(plain) <= _LONGEST_VARIANT else character)


def _letters(character: str) -> str:
    if character.isascii():
        return character.lower() if character.isalnum() else ""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", _visible(character).casefold()))
    return "".join(each for each in unicodedata.normalize("NFC", bare) if unicodedata.category(each)[0] in "LMN")


_VISIBLE, _LETTERS = _Folds(_visible, PLAIN_VISIBLE), _Folds(_letters, PLAIN_LETTERS)
