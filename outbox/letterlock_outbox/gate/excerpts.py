"""Cut a text down to the words that an address or a number can be made of, since most of a text is prose.

The patterns of `details.py` must find the same in the excerpts as in the whole text. None of them spans two lines.
"""

import re
from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate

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
_VIA = re.compile(rf"(?:{VIA}) ")

Span = tuple[int, int]


class Excerpts:
    def __init__(self, text: str) -> None:
        self._text, self.may_have_an_address = text, False
        spans, end = [], 0
        for found in _NUMBERS.finditer(text):
            first, start = found.start(), max(end, found.start() - _LONGEST_LEAD)
            end = found.end()
            if self._is_of_an_address(first, end):
                self.may_have_an_address = True
                spans.append(self._in_its_line(first - _LONGEST_ADDRESS, first, end, end + _LONGEST_ADDRESS))
            # Two characters more, for a sign of money before the space.
            start = max(start, text.rfind(" ", start, first), text.rfind("\n", start, first)) - 2
            spans.append((max(start, 0), max(end + 1, found.end("unit"))))
        self._spans = merged(sorted(spans))
        self._starts = [0, *accumulate(end - start + 1 for start, end in self._spans)]
        self.joined = "\n".join([text[start:end] for start, end in self._spans])

    def around(self, found: re.Match[str]) -> tuple[str, str]:
        """The words of the whole text on either side of a match in the excerpts."""
        number = bisect(self._starts, found.start()) - 1
        start = self._spans[number][0] + found.start() - self._starts[number]
        end = start + len(found[0])
        return self._text[max(0, start - CONTEXT) : start], self._text[end : end + CONTEXT // 2]

    def _is_of_an_address(self, start: int, end: int) -> bool:
        hint = _OF_AN_ADDRESS.search(self._text, start, end + _LONGEST_ADDRESS)
        return bool((hint and hint.start() < end) or _VIA.search(self._text, start - _LONGEST_ADDRESS, start))

    def _in_its_line(self, earliest: int, start: int, end: int, latest: int) -> Span:
        earliest, line_end = max(earliest, 0), self._text.find("\n", end, latest)
        return max(earliest, self._text.rfind("\n", earliest, start)), latest if line_end < 0 else line_end


def merged(spans: Iterable[Span]) -> list[Span]:
    """Join those that touch. They are in order."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
