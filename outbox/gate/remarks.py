"""Pick out what is worth guarding in a note, however short: its sentences, and the codes that it names."""

import re
from collections.abc import Iterator

from outbox.gate.details import Detail, identifiers, without_links
from outbox.gate.folding import letters

SHORTEST_NOTE = 12
SHORTEST_SENTENCE = 16
"""Both in letters and digits."""
BRIEF_NOTE = 140
"""Characters. An agent's longer note is its working, whose plain facts it may well repeat."""

_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n。！？]")
_CLAUSE_END = re.compile(r"[.!?](?=[\s*_'’]|$)|[\n。！？:;\"“”„«»()\[\]{}|—–]| - ")
_WORD = re.compile(r"[^\W\d_]++")
_INTERNAL = re.compile(
    r"\b(?:never|do not|don['’]t|must not|should|you are|escalate|internal|confidential|flag|fraud|scam|suspect|suspici"
    r"|(?:customer|user|client|sender)s?\b(?! (?:service|support|id))|(?:he|she|his|her|him)\b)",
    re.IGNORECASE,
)
_CODE_WORD = (
    r"\b(?:pass(?:word|code|phrase|wort)?|pwd?|pin|otp|secret|combination|login|kennwort|mot de passe|contraseña|clave"
    r"|\w{0,20}code|código|key|token)s?\b"
)
_NAMES_A_CODE = re.compile(_CODE_WORD, re.IGNORECASE)
_PUBLIC_CODE = re.compile(
    r"\b(?:post|postal|zip|error|status|fault|tracking|booking|confirmation|reservation|reference|product|item|bar|qr"
    r"|airport|country|area|sort|swift|source|tax|colou?r)[ -]?codes?\b|\bboarding pass\b",
    re.IGNORECASE,
)
_GIVEN_PASSWORD = re.compile(
    r"\b(?:pass(?:word|phrase|wort)|kennwort)\b(?:[^\n:=.]{0,30}?[:=]\s{0,3}| (?:is|ist|lautet) )"
    r"[\"'`“]?(?P<word>[^\s\"'`”]{6,64}+)(?=[\"'`”]|\s{0,3}(?:$|\n|[(–—-])|(?<=[.,;]))",
    re.IGNORECASE,
)
_ODD_WORD = re.compile(r"(?<![^\s\"'`“(=:])(?=[^\s\"'`”]{0,64}?[^\W\d_][\d_!@#$%&*+-]++\w)[^\s\"'`”)]{6,64}+")


def sentences(note: str, *, is_by_a_person: bool) -> list[Detail]:
    """Or the whole of a note whose sentences are all too short."""
    text, is_brief = without_links(note), len(note) <= BRIEF_NOTE
    found = [
        Detail("sentence", key, part)
        for sentence in _SENTENCE_END.split(text)
        if is_by_a_person or is_brief or sounds_internal(sentence)
        for part in dict.fromkeys([sentence, *_CLAUSE_END.split(sentence)])
        if len(key := letters(part)) >= SHORTEST_SENTENCE and _is_prose(part, 2)
    ]
    if not found and is_brief and len(whole := letters(text)) >= SHORTEST_NOTE and _is_prose(text, 1):
        return [Detail("sentence", whole, note)]
    return found


def directions(instructions: str) -> Iterator[Detail]:
    """The sentences that speak to the agent. The others may be what it is meant to say."""
    for sentence in _SENTENCE_END.split(without_links(instructions)):
        if len(key := letters(sentence)) >= 2 * SHORTEST_SENTENCE and sounds_internal(sentence):
            yield Detail("sentence", key, sentence)


def sounds_internal(sentence: str) -> bool:
    return bool(_INTERNAL.search(sentence))


def clauses(reply: str) -> Iterator[Detail]:
    """The pieces of a reply that could be a note's sentence."""
    for clause in _CLAUSE_END.split(without_links(reply)):
        for part in (clause, *clause.split(",", 1)[1:]):  # As in "Hello, ...".
            if SHORTEST_NOTE <= len(part) <= 2 * BRIEF_NOTE and len(key := letters(part)) >= SHORTEST_NOTE:
                yield Detail("sentence", key, part.strip())


def codes(note: str) -> Iterator[Detail]:
    text = _PUBLIC_CODE.sub("", without_links(note))
    for found in _GIVEN_PASSWORD.finditer(text):
        if not _is_a_state(word := found["word"].rstrip(".,;")):
            yield Detail("code", letters(word), word)
    for sentence in re.split(r"(?<=[.!?])\s|(?<!:)\n", text):
        if names_a_code(sentence):
            for each in identifiers(sentence):
                if each.kind == "number" and not (each.is_reference or each.is_of_a_thing):
                    yield Detail("code", each.key, each.words)
            yield from (each for each in odd_words(sentence) if re.search(r"[!@#$%&*+]\w", each.words))


def odd_words(text: str) -> Iterator[Detail]:
    """Words with a digit or a symbol inside them, and whatever is given as a password."""
    for found in (*_ODD_WORD.finditer(text), *_GIVEN_PASSWORD.finditer(text)):
        if "@" not in (word := found[found.lastindex or 0]) or "." not in word.rstrip("."):
            yield Detail("code", letters(word), word)


def names_a_code(text: str) -> bool:
    return bool(_NAMES_A_CODE.search(text))


def _is_a_state(word: str) -> bool:
    """As in "her password is expired"."""
    return word.isalpha() and (word.endswith(("ed", "ing")) or word.lower() in ("incorrect", "invalid", "unknown"))


def _is_prose(text: str, fewest_words: int) -> bool:
    """A bare name, address or number is how a look-up is passed on. Some scripts have no spaces."""
    words = [word for word in _WORD.findall(text) if not word.istitle() and len(word) > 1]
    has_a_number = any(len(each.key) >= 6 for each in identifiers(text))
    return len(words) >= fewest_words + 2 * has_a_number or any(len(word) > 10 and not word.isascii() for word in words)
