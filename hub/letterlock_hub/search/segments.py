"""The form in which the index keeps up to 1,024 messages: who has each token, and who has each pair of words.

Each message is one bit of an integer, so a search costs a segment a few operations however common its words are.
A segment is cut into buckets, of which a word, the start of a word or a pair needs only one.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from operator import itemgetter, or_
from typing import NamedTuple
from zlib import crc32

from letterlock_hub.search.words import SHORTEST_PREFIX

PLACES = 1024
EVERYONE = 2**PLACES - 1
BUCKETS = 512
"""For tokens. As many again follow, for pairs."""
LONGEST_TOKEN = 64

# A token's record is a line break, the token, a tab, and a letter for each message or, for many, their bits in hex.
_MANY = 64
_FIRST_LETTER = 128
_BIT = {chr(_FIRST_LETTER + place): 1 << place for place in range(PLACES)}
_RECORD = re.compile(rb"\n([^\t]+)\t([^\n]+)")
# A pair takes three bytes, each in its own third of the bucket: 14 bits of its hash, and the message's place.
_HASH_BITS = 0xFFFC00
_START = itemgetter(slice(SHORTEST_PREFIX))


class Probe(NamedTuple):
    bucket: int
    read: Callable[[bytes], int]
    """Return the bits of the messages that may have what is sought."""


def build(messages: Sequence[str]) -> dict[int, bytes]:
    """Return the buckets for what `tokens_of` made of each."""
    having, pairs = defaultdict[str, str](str), [array("I") for _ in range(BUCKETS)]
    add = [each.append for each in pairs]
    for place, tokens in enumerate(messages):
        letter = chr(_FIRST_LETTER + place)
        for token in set(tokens.split()):
            having[token] += letter
        for pair in set(_pairs(tokens.partition("\n")[0])):
            add[pair % BUCKETS](pair & _HASH_BITS | place)
    records = defaultdict[int, list[str]](list)
    for token, letters in having.items():
        records[_bucket_of(token)].append(f"\n{token[:LONGEST_TOKEN]}\t{_written(letters)}")
    buckets = {bucket: "".join(some).encode() for bucket, some in records.items()}
    return buckets | {BUCKETS + bucket: _in_thirds(some.tobytes()) for bucket, some in enumerate(pairs) if some}


def probes(needles: Sequence[str]) -> list[Probe]:
    """Pairs come last, since they cost most to read, and few segments are left by then."""
    tokens: dict[tuple[str, bool], None] = {}
    for needle in needles:
        *whole, last = needle.split()
        tokens |= dict.fromkeys([*((each, False) for each in whole), (last, not needle.endswith(" "))])
    pairs = dict.fromkeys(pair for needle in needles for pair in _pairs(needle))
    return [
        *(_token_probe(token, is_open) for token, is_open in tokens),
        *(Probe(BUCKETS + pair % BUCKETS, partial(_with_pair, pair)) for pair in pairs),
    ]


def keeping(bucket: int, stored: bytes, kept: int) -> bytes:
    """The bucket without a trace of any other message."""
    if bucket >= BUCKETS:
        size = len(stored) // 3
        highs, middles, lows = stored[:size], stored[size : 2 * size], stored[2 * size :]
        left = [at for at in range(size) if kept >> ((middles[at] & 3) << 8 | lows[at]) & 1]
        return bytes(third[at] for third in (highs, middles, lows) for at in left)
    records = []
    for token, written in _RECORD.findall(stored):
        if (bits := _bits(written)) & kept != bits:
            written = _written("".join(chr(_FIRST_LETTER + place) for place in places(bits & kept))).encode()
        if written:
            records.append(b"\n%b\t%b" % (token, written))
    return b"".join(records)


def places(bits: int, forward: bool = True) -> Iterator[int]:
    while bits:
        place = (bits & -bits if forward else bits).bit_length() - 1
        bits ^= 1 << place
        yield place


def _pairs(text: str) -> Iterable[int]:
    """Only the start of the second word counts, since a search may cut it short."""
    words = text.encode().split()
    return map(crc32, map(_START, words[1:]), map(crc32, words))


def _bucket_of(token: str) -> int:
    return crc32(token[:SHORTEST_PREFIX].encode()) % BUCKETS


def _written(letters: str) -> str:
    return letters if len(letters) < _MANY else f"{sum(map(_BIT.__getitem__, letters)):x}"


def _bits(written: bytes) -> int:
    return int(written, 16) if written.isascii() else sum(map(_BIT.__getitem__, written.decode()))


def _in_thirds(little_endian: bytes) -> bytes:
    return little_endian[2::4] + little_endian[1::4] + little_endian[::4]


def _token_probe(token: str, is_open: bool) -> Probe:
    start = re.escape(token[:LONGEST_TOKEN].encode())
    find = re.compile(rb"\n" + start + rb"[^\t]*" * is_open + rb"\t([^\n]+)").findall
    return Probe(_bucket_of(token), lambda stored: reduce(or_, map(_bits, find(stored)), 0))


def _with_pair(pair: int, stored: bytes) -> int:
    size, high, middle, bits, at = len(stored) // 3, pair >> 16 & 0xFF, pair >> 8 & 0xFC, 0, -1
    while (at := stored.find(high, at + 1, size)) >= 0:
        if (top := stored[size + at] ^ middle) < 4:
            bits |= 1 << (top << 8 | stored[2 * size + at])
    return bits
