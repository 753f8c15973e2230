"""Find a fact that is remembered of somebody else.

A fact never frees a word: what it took from a note or another customer is held as before. And a value such as "German"
tells nothing of anyone, so only a fact's sentences, numbers, addresses and codes are guarded.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from letterlock_client.models import fact_as_text
from letterlock_hub.people import facts
from letterlock_hub.people.facts import Fact
from letterlock_hub.store import Transaction
from letterlock_outbox.gate import codes, details
from letterlock_outbox.gate.audience import Audience
from letterlock_outbox.gate.details import Detail
from letterlock_outbox.gate.findings import Quote
from letterlock_outbox.gate.folding import letters, visible
from letterlock_outbox.gate.ownership import MOST_OWNERS, SHORTEST_LONE_CODE, Ownership

SHORTEST_SENTENCE = 16
"""In letters."""
OPENING_WORDS = 2

_SENTENCE_END = re.compile(r"[.!?;]\s|[\n。]")
_WORD = re.compile(r"[^\W_]+")


class _Guarded(NamedTuple):
    opening: str
    """What a reply is looked up by: a detail's key, or the first words of a sentence."""
    detail: Detail


def marks(workspace_id: str, key: str, value: Any) -> list[str]:
    return [_mark(workspace_id, each.opening) for each in _guarded(key, value)]


def first_in(tx: Transaction, workspace_id: str, text: str, audience: Audience, owners: Ownership) -> Quote | None:
    told = (
        each for each in codes.in_reply(text) if len(each.key) >= SHORTEST_LONE_CODE or codes.names_a_code(each.before)
    )
    named, words, folded = {each.key for each in (*_identifiers(text), *told)}, _words(text), letters(text)
    openings = {"".join(words[start : start + OPENING_WORDS]) for start in range(len(words))}
    holders: dict[str, tuple[Detail, list[Fact]]] = {}
    for fact in facts.marked(tx, {_mark(workspace_id, each) for each in (*named, *words, *openings)}):
        for _, detail in _guarded(fact.key, fact.value):
            if detail.key in (folded if detail.kind == "sentence" else named):
                holders.setdefault(detail.key, (detail, []))[1].append(fact)
    for detail, held in holders.values():
        senders = {fact.sender for fact in held}
        is_anothers = len(senders) <= MOST_OWNERS and senders.isdisjoint(audience.person)
        if is_anothers and not owners.is_open(detail, text):
            return Quote.of(detail.words, "a fact that is remembered of someone else,", held[0].id)
    return None


def _guarded(key: str, value: Any) -> Iterator[_Guarded]:
    text = visible("\n".join(_strings(value)))
    for each in (*_identifiers(text), *codes.named(f"{key.replace('_', ' ')}: {text}")):
        yield _Guarded(each.key, each)
    for sentence in _SENTENCE_END.split(text):
        if len(folded := letters(sentence)) >= SHORTEST_SENTENCE:
            yield _Guarded("".join(_words(sentence)[:OPENING_WORDS]), Detail("sentence", folded, sentence.strip()))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield fact_as_text(value)


def _identifiers(text: str) -> Iterator[Detail]:
    found = details.identifiers(details.without_links(text))
    return (each for each in found if len(each.key) >= SHORTEST_LONE_CODE and not each.is_of_a_thing)


def _words(text: str) -> list[str]:
    return [letters(word) for word in _WORD.findall(text)]


def _mark(workspace_id: str, opening: str) -> str:
    return blake2b(f"{workspace_id} {opening}".encode(), digest_size=8).hexdigest()
