"""Put a signature below a text, once."""

import re
from itertools import accumulate

_LAYOUT = re.compile(r"[\s*_~`#>\\|,.·–—-]+")


def signed(text: str, signature: str) -> str:
    return f"{text.rstrip()}\n\n{signature}".lstrip("\n") if signature else text


def missing_from(text: str, signature: str) -> str:
    """The lines of the signature that the writer has not written too, in whatever layout. No text is ever removed."""
    if not signature:
        return ""
    own, lines = signature.split("\n"), [_letters(line) for line in text.split("\n")]
    written, breaks = "".join(lines), {0, *accumulate(map(len, lines))}
    beginnings = list(accumulate(map(_letters, own)))
    whole = beginnings[-1]
    if whole and any(start + len(whole) in breaks and written.startswith(whole, start) for start in breaks):
        return ""
    for count, begun in reversed(list(enumerate(beginnings, 1))):
        if begun and written.endswith(begun) and len(written) - len(begun) in breaks:
            return "\n".join(own[count:])
    return signature


def _letters(line: str) -> str:
    return _LAYOUT.sub("", line).casefold()
