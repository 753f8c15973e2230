"""Choose a few stretches of a text, so that any text which shares a passage with it looks up one of them.

About one stretch in eight is an anchor, by its first letters alone. A reply looks up all of its anchors, so the index
need keep only enough of them to have one in every passage. Where a whole passage has no anchor, the index keeps any of
its stretches, and a reply looks up them all.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import compress
from zlib import crc32

PASSAGE = 72
"""Letters and digits: some 90 characters of English, so that a passage of 100 never slips under it."""
STRETCH = 32
WINDOW = PASSAGE - STRETCH + 1
"""The stretches that a passage has."""

# Stored indexes depend on these recipes.
_MIXED = bytes(blake2b(bytes([code])).digest()[0] for code in range(256))
_IS_ANCHOR = bytes(code % 8 == 0 for code in range(256))
_BARE = re.compile(bytes(WINDOW) + b"+")


def kept(folded: str) -> list[int]:
    """The offsets of the stretches that the index keeps."""
    anchors, chosen, start = _anchors(folded), list[int](), 0
    last_window = len(anchors) - WINDOW
    while start <= last_window:
        if (offset := anchors.rfind(1, start, start + WINDOW)) < 0:
            offset = (anchors.find(1, start) + 1 or len(anchors) + 1) - 1
            chosen += range(start + WINDOW - 1, offset, WINDOW)
            if offset == len(anchors):
                break
        chosen.append(offset)
        start = offset + 1
    return chosen


def sought(folded: str) -> list[int]:
    """The offsets of the stretches to look up. They include all that are `kept`."""
    if len(folded) < PASSAGE:
        return []
    anchors = _BARE.sub(lambda run: b"\1" * len(run[0]), _anchors(folded))
    return list(compress(range(len(anchors)), anchors))


def of(folded: str, offsets: Iterable[int], key: bytes) -> list[int]:
    """The fingerprints of these stretches. Without the key, they tell nothing."""
    # BLAKE2 may take its key as a prefix, which saves a block.
    return list(map(int.from_bytes, _digests(blake2b(key, digest_size=7), folded, offsets)))


def of_older_index(folded: str, key: bytes) -> dict[int, int]:
    """The fingerprints that 0.1.0 keeps and looks up, by their offsets."""
    offsets = list(_winnowed(folded))
    digests = _digests(blake2b(key=key, digest_size=8), folded, offsets)
    return {offset: int.from_bytes(each, signed=True) for offset, each in zip(offsets, digests, strict=True)}


def _digests(keyed: blake2b, folded: str, offsets: Iterable[int]) -> list[bytes]:
    digests = []
    for offset in offsets:
        digest = keyed.copy()
        digest.update(folded[offset : offset + STRETCH].encode())
        digests.append(digest.digest())
    return digests


def _low_bytes(folded: str) -> bytes:
    """The low byte of each character is enough to choose by."""
    return folded.encode() if folded.isascii() else folded.encode("utf-32-le")[::4]


def _anchors(folded: str) -> bytes:
    """A byte for each stretch, which is 1 for an anchor. Shifting one long number mixes all of them at once."""
    number = int.from_bytes(_low_bytes(folded).translate(_MIXED), "little")
    number ^= number >> 11
    number ^= number >> 18
    return number.to_bytes(len(folded), "little")[: 1 - STRETCH].translate(_IS_ANCHOR)


def _winnowed(folded: str) -> Iterator[int]:
    """Of every `WINDOW` neighbouring stretches, the one with the least hash."""
    data = _low_bytes(folded)
    count = len(data) - STRETCH + 1
    stretches = map(data.__getitem__, map(slice, range(count), range(STRETCH, len(data) + 1)))
    hashes = array("I", map(crc32, stretches))
    start = 0
    while start + WINDOW <= count:
        least = min(hashes[start : start + WINDOW])
        chosen = hashes.index(least, start)
        yield chosen
        # It stays the choice until it leaves the window, or a lesser one enters.
        entering = range(start + WINDOW, min(chosen + WINDOW, count))
        start = next((index - WINDOW for index in entering if hashes[index] < least), chosen) + 1
