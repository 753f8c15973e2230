"""A segment names every message that matches, and hardly any other."""

import random
from functools import reduce
from operator import and_

from letterlock_hub.search import segments
from letterlock_hub.search.words import Terms, tokens_of

WORDS = [
    "the",
    "then",
    "of",
    "order",
    "ordered",
    "東",
    "京",
    "größe",
    "👍",
    ":-)",
    "x" * 70,
    *map(str, range(990, 1030)),
]


def named(buckets, query):
    probes = segments.probes(Terms.of(query).needles([]))
    return set(segments.places(reduce(and_, (read(buckets.get(bucket, b"")) for bucket, read in probes))))


def test_it_names_what_matches_and_keeps_nothing_of_what_was_removed():
    chance = random.Random(1)
    texts = [" ".join(chance.choices(WORDS, k=chance.randint(0, 6))) for _ in range(segments.PLACES)]
    buckets = segments.build([tokens_of(text, []) for text in texts])
    kept = {place for place, text in enumerate(texts) if "ordered" not in text}
    bits = sum(1 << place for place in kept)
    purged = {bucket: segments.keeping(bucket, stored, bits) for bucket, stored in buckets.items()}

    for query in [*WORDS, "ord", "100", '"the"', "of 👍", '"of 990"', "東京", "of-ord", "-)", ")-", "none"]:
        matching = {place for place, text in enumerate(texts) if Terms.of(query).match(text)}
        assert named(buckets, query) == matching, query
        assert named(purged, query) == matching & kept, query
    without = segments.build([tokens_of(text if place in kept else "", []) for place, text in enumerate(texts)])
    assert {key: sorted(each) for key, each in purged.items() if each} == {k: sorted(v) for k, v in without.items()}
