"""Cut a text down to the words that an address or a number can be made of, since most of a text is prose.

The patterns of `details.py` must find the same in the excerpts as in the whole text. None of them spans two lines.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import accumulate

from letterlock_outbox.gate.folding import ASCII

CONTEXT = 80

UNIT = "eur|usd|gbp|chf|dollar|pound|point|mile"
STREET = (
    "street|st|road|rd|avenue|ave|lane|ln|drive|dr|court|ct|close|way|place|square|boulevard|blvd|crescent|terrace"
    "|gardens|grove|row|walk|hill|mews|parkway|circle"
)
RUE = "rue|avenue|boulevard|chemin|allée"
STRASSE = r"straße|strasse|str\.|weg|gasse|allee|platz|straat|laan|gracht|gatan|vej"
VIA = "Via|Viale|Piazza|Calle|Avenida|Rua"

_LONGEST_LEAD = 70
"""Of a word, before its first digit or @. No pattern reaches so far."""
_LONGEST_ADDRESS = 200
_OF_A_WORD = r"[\w@.,:/()+$€£¥%-]"
# Words with a digit or an @, from the first such sign. A bank's four letters or a dash may stand between two.
_NUMBERS = re.compile(
    rf"[\d@]{_OF_A_WORD}*+(?: (?:[A-Za-z]{{4}}[ -]|[-$€£¥] )?(?:(?![\d@]){_OF_A_WORD})*+[\d@]{_OF_A_WORD}*+)*+"
    rf"(?= (?P<unit>[€£%]|(?i:{UNIT})))?"
)
_ENDS_A_STREET = "|".join(rf"(?<={word}{space}\d)" for word in STRASSE.split("|") for space in ("", " "))
# A digit that every postal address has, unless it begins with one of `VIA`.
_OF_AN_ADDRESS = re.compile(
    rf"\d(?:[a-z]?,? [A-Z]\S*+(?: [A-Z]\S*+){{0,3}}? (?i:{STREET})\b|,? (?i:{RUE}) |[A-Z\d]? \d[A-Z]|[A-Z] \d"
    rf"|(?<!\d\d)(?i:(?<=[.egztnj]\d)|(?<=[.egztnj] \d))(?i:{_ENDS_A_STREET}))"
)
_SIGNS = bytes(code in b"0123456789@" for code in range(256))
_ANY_DIGIT = re.compile(r"\d")
_VIA = re.compile(rf"(?:{VIA}) ")

Span = tuple[int, int]


class Excerpts:
    def __init__(self, text: str) -> None:
        self._text, self.may_have_an_address = text, False
        spans, end = list[Span](), 0
        for found in _numbers_in(text):
            last_end, (first, end) = end, found.span()
            # As much of its line as an address can take.
            left = max(0, first - _LONGEST_ADDRESS)
            left = max(left, text.rfind("\n", left, first))
            right = (text.find("\n", end, end + _LONGEST_ADDRESS) + 1 or end + _LONGEST_ADDRESS + 1) - 1
            if _OF_AN_ADDRESS.search(text, first, right) or _VIA.search(text, left, end):
                self.may_have_an_address = True
                spans.append((left, right))
            start = max(last_end, left, first - _LONGEST_LEAD)
            # Two characters more, for a sign of money before the space.
            spans.append((max(start - 2, text.rfind(" ", start, first) - 2, 0), max(end + 1, found.end("unit"))))
        self._spans = merged(sorted(spans))
        self._starts = [0, *accumulate(end - start + 1 for start, end in self._spans)]
        self.joined = "\n".join([text[start:end] for start, end in self._spans])

    def around(self, found: re.Match[str]) -> tuple[str, str]:
        """The words of the whole text on either side of a match in the excerpts."""
        number = bisect(self._starts, found.start()) - 1
        start = self._spans[number][0] + found.start() - self._starts[number]
        end = start + len(found[0])
        return self._text[max(0, start - CONTEXT) : start], self._text[end : end + CONTEXT // 2]


def _numbers_in(text: str) -> Iterator[re.Match[str]]:
    """`bytes.find` gets to the next digit far sooner than a pattern does, but knows only ASCII's."""
    if not text.isascii() and _ANY_DIGIT.search(text.encode(errors="ignore").translate(None, ASCII).decode()):
        yield from _NUMBERS.finditer(text)
        return
    signs, end = text.encode("ascii", "replace").translate(_SIGNS), 0
    while (start := signs.find(1, end)) >= 0 and (found := _NUMBERS.match(text, start)):
        yield found
        end = found.end()


def merged(spans: Iterable[Span]) -> list[Span]:
    """Join those that touch. They are in order."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
