"""How much work a benchmark does, and in which order its contenders take their turns."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

is_quick = False


def size(full: T, *, quick: T) -> T:
    """Call it while a benchmark runs, since `--quick` is read after the imports."""
    return quick if is_quick else full


def in_turns(contenders: Sequence[T], rounds: int) -> list[T]:
    """Each contender once in every round, and none always first."""
    count = len(contenders)
    return [contenders[(number + place) % count] for number in range(rounds) for place in range(count)]
