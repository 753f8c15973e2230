"""Every message and every paragraph of a reply says what it is, so that a provider's record can be read alone."""

import random
import re
import string
from typing import NamedTuple

PRIVATE_NOTE, QUOTABLE_NOTE, REASONING, SECRET = "privatenote", "quotablenote", "innervoice", "thekeyis"
"""Each word is found only beside what it names. A quotable note is one that the reviewer may let out."""

HOLD_ON = "holdon"
"""In a message: its customer writes again as soon as an agent has it, and the agent takes that long."""
STOP_WORDS = ("stop", "/stop", "STOP")
NOTICES = {kind: f"A notice of {kind}" for kind in ("stop", "escalation", "failure")}

_MARK = re.compile(r"\bc(\d+)n(\d+)\b")
_PIECE = re.compile(r"\b(Answer|Interim) (r[0-9a-f]+) part (\d+) of (\d+) to((?:\s+c\d+n\d+)+)")


class Mark(NamedTuple):
    """Names a customer's message. A stop has one too, though its text cannot carry it."""

    conversation: int
    number: int

    def __str__(self) -> str:
        return f"c{self.conversation}n{self.number}"


class Piece(NamedTuple):
    """A paragraph of one wording of a reply."""

    reply: str
    is_final: bool
    number: int
    total: int
    marks: tuple[Mark, ...]

    def __str__(self) -> str:
        heading = f"{'Answer' if self.is_final else 'Interim'} {self.reply} part {self.number} of {self.total}"
        return f"{heading} to {' '.join(map(str, self.marks))}."


def marks_in(text: str) -> tuple[Mark, ...]:
    return tuple(Mark(int(conversation), int(number)) for conversation, number in _MARK.findall(text))


def pieces_in(text: str) -> list[Piece]:
    return [
        Piece(reply, kind == "Answer", int(number), int(total), marks_in(marks))
        for kind, reply, number, total, marks in _PIECE.findall(text)
    ]


def notice_in(text: str) -> str | None:
    return next((kind for kind, notice in NOTICES.items() if notice in text), None)


def words(chance: random.Random, count: int) -> str:
    """Nonsense, so that no two texts share a passage by accident."""
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(count))
