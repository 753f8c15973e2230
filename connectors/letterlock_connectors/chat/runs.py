"""Formatted text in no provider's notation: a flat list of runs, so that any stretch of it can stand alone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

WEB_ADDRESS = re.compile(
    r"https?://(?:[a-z0-9][a-z0-9-]*\.)+[a-z]{2,}(?::\d{1,4})?(?:[/?#][^\s<>|\\`]*)?", re.IGNORECASE
)
"""What every provider accepts as the target of a link."""


class Style(NamedTuple):
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    quote: bool = False
    link: str | None = None
    """A web address. The run's text is its label, or the address itself."""
    language: str | None = None
    """Set in a code block and only there; empty if the block names none."""
    literal: bool = False
    """It is of a text that is not Markdown. Its `link` may then be any address, such as one with no domain."""


class Run(NamedTuple):
    text: str
    style: Style = Style()


class Document:
    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs = merged(runs)
        self._starts = [0, *accumulate(len(run.text) for run in self._runs)]
        self.text = "".join(run.text for run in self._runs)

    def between(self, start: int, end: int) -> list[Run]:
        if start >= end:
            return []
        first = bisect_right(self._starts, start) - 1
        last = bisect_left(self._starts, min(end, len(self.text)))
        return [
            Run(run.text[max(start - at, 0) : end - at], run.style)
            for run, at in zip(self._runs[first:last], self._starts[first:last], strict=True)
        ]


def merged(runs: Iterable[Run]) -> list[Run]:
    alike = groupby((run for run in runs if run.text), key=lambda run: run.style)
    return [Run("".join(run.text for run in group), style) for style, group in alike]


def lines(runs: Iterable[Run]) -> Iterator[list[Run]]:
    """Yield each line's runs. A code block counts as one line."""
    line: list[Run] = []
    for run in runs:
        for number, text in enumerate(run.text.split("\n") if run.style.language is None else [run.text]):
            if number:
                yield line
                line = []
            if text:
                line.append(Run(text, run.style))
    yield line


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
