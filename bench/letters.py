"""Seeded letters from customers: prose with a greeting, names, numbers and a signature, in one of three scripts."""

import random
import re
import textwrap
from collections import Counter
from functools import cache
from itertools import accumulate
from pydoc_data.topics import topics
from typing import NamedTuple

WORDS = 20_000

_CYRILLIC = str.maketrans(
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "абцдефгхийклмнопчрстувшжызАБЦДЕФГХИЙКЛМНОПЧРСТУВШЖЫЗ"
)


class Letter(NamedTuple):
    name: str
    address: str
    text: str


class Writer:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def letter(self, size: int, script: str = "Latin") -> Letter:
        """Its text has about `size` bytes."""
        first, last = self._name(), self._name()
        address = f"{first}.{last}@{self._name()}.test".lower()
        ending = f"Kind regards,\n{first} {last}\n+44 20 {self._digits(4)} {self._digits(4)}\n{address}\n"
        paragraphs = [f"Hello,\n\nMy order number is {self._digits(8)}."]
        room = size - len(paragraphs[0]) - len(ending)
        while room > 0:
            text = " ".join(self._sentence(script) for _ in range(self._random.randint(2, 6)))
            paragraphs.append(textwrap.fill(text, 72).encode()[:room].decode(errors="ignore"))
            room -= len(paragraphs[-1].encode()) + 2
        return Letter(f"{first} {last}", address, "\n\n".join([*paragraphs, ending]))

    def _sentence(self, script: str) -> str:
        words, weights = _vocabulary()
        chosen = self._random.choices(words, cum_weights=weights, k=self._random.randint(6, 24))
        if script == "Chinese":
            chosen = [_in_chinese(word) for word in chosen]
        if self._random.random() < 0.15:
            chosen[self._random.randrange(len(chosen))] = self._aside()
        if script == "Chinese":
            return "".join(chosen) + "。"
        if len(chosen) > 12:
            chosen[7] += ","
        sentence = " ".join([chosen[0].capitalize(), *chosen[1:]]) + self._random.choice("....?")
        return sentence.translate(_CYRILLIC) if script == "Cyrillic" else sentence

    def _aside(self) -> str:
        number = self._random.randint(1, 28)
        asides = [f"{number} March", f"${number}.99", str(number), f"{number}/11/2026", f"AB-{self._digits(5)}"]
        return self._random.choice([*asides, f"{self._name()} {self._name()}", "it’s", "“this”"])

    def _name(self) -> str:
        return "".join(self._random.choice("bdklmnrst") + self._random.choice("aeiou") for _ in range(3)).title()

    def _digits(self, count: int) -> str:
        return "".join(self._random.choices("0123456789", k=count))


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    """The English words of Python's manual, commonest first, and then made-up ones. They are drawn by Zipf's law."""
    counted = Counter(re.findall(r"(?<= )[a-z]{2,14}(?= )", " ".join(topics.values())))
    words, chance = [word for word, _ in counted.most_common()], random.Random(0)
    words += ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(4, 10))) for _ in range(WORDS - len(words))]
    return words, list(accumulate(1 / rank for rank in range(1, WORDS + 1)))


@cache
def _in_chinese(word: str) -> str:
    chance = random.Random(word)
    return "".join(chr(0x4E00 + int(chance.expovariate(1 / 600))) for _ in range(1 + len(word) // 4))
