"""Read a list of senders as people type or paste it. No error repeats the text."""

import re
from collections.abc import Callable

PARTIAL_ID = re.compile(r"(?=.*\*)[\w*+-][\w*+:@.=-]*", re.ASCII)

_SEPARATORS = re.compile(r"[,;\n\r\t，；、]")
_QUOTED = re.compile(r"""["'“‘](.*)["'”’]""")


def split(text: str, read: Callable[[str], str], is_whole: Callable[[str], bool] = lambda _: True) -> list[str]:
    """`read` gives one item's pattern. A space parts items only if each `is_whole`, since it may be a slip."""
    found: list[str] = []
    for item in filter(None, map(str.strip, _SEPARATORS.split(text))):
        words = item.split()
        try:
            found.append(_one(item, read))
        except ValueError:
            if len(words) == 1 or not all(map(is_whole, words)):
                raise
            found += [_one(word, read) for word in words]
    if "*" in found and len(found) > 1:
        raise ValueError("a `*` by itself is anyone, so give it alone if that is meant")
    return found


def _one(item: str, read: Callable[[str], str]) -> str:
    if (quoted := _QUOTED.fullmatch(item)) and not _QUOTED.search(quoted[1]):
        item = quoted[1].strip()
    return item if item == "*" else read(item)


def of_ids(text: str, shape: str, cure: str, wrapped: str = "") -> list[str]:
    """For a provider that knows people and rooms by ids. `wrapped` finds the id in a mention that was pasted."""

    def read(item: str) -> str:
        if wrapped and (mention := re.fullmatch(wrapped, item)):
            item = mention[mention.lastindex or 0]
        if not (re.fullmatch(shape, item, re.ASCII | re.IGNORECASE) or PARTIAL_ID.fullmatch(item)):
            raise ValueError(f"a name matches nobody; {cure}, or * for anyone")
        return item

    return split(text, read)
