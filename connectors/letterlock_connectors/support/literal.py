"""Text that is not Markdown. Only its web addresses are more than characters."""

import re
from collections.abc import Iterator
from html import escape

LONGEST_ADDRESS = 1000

_ADDRESS = re.compile(r"https?://[A-Za-z0-9][^\s<>|\\`\"\u3000-\u303f\uff00-\uffef]*", re.IGNORECASE)
_OPENERS = {")": "(", "]": "[", "}": "{"}


def stretches(text: str) -> Iterator[tuple[str, bool]]:
    """Yield all of the text in order, and whether each stretch is a web address. Every line ends in a line feed."""
    text, done = re.sub(r"\r\n?", "\n", text), 0
    for found in _ADDRESS.finditer(text):
        if len(found[0]) <= LONGEST_ADDRESS:
            address = _without_punctuation(found[0])
            yield from ((text[done : found.start()], False), (address, True))
            done = found.start() + len(address)
    yield text[done:], False


def as_html(text: str) -> str:
    """Runs of spaces show only under `white-space: pre-wrap`."""
    return "".join(
        f'<a href="{escape(words)}">{escape(words)}</a>' if is_address else escape(words).replace("\n", "<br>")
        for words, is_address in stretches(text)
    )


def _without_punctuation(address: str) -> str:
    """What ends the sentence, or a bracket around the address."""
    while (last := address[-1]) in ".,;:!?'*" or address.count(last) > address.count(_OPENERS.get(last, last)):
        address = address[:-1]
    return address
