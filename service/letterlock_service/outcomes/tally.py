"""Figures that can be added up. The times to a first reply are all kept, so that their median is exact."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from math import ceil
from operator import add
from typing import Any

from letterlock_hub.tasks.usage import sum_of

COUNTS = ("tasks", "asked", "answered", "needed_person", "reworked", "sends", "failed_sends", "conversations")
USED = ("cost", "input_tokens", "output_tokens")
OF_A_MODEL = ("calls", "estimated_calls", *USED)
SORTED_AT_ONCE = 200

Group = tuple[int, str, str | None]
"""A day since 1970, an agent and a channel."""


@dataclass(slots=True)
class Tally:
    counts: Sequence[int] = (0,) * len(COUNTS)
    used: Sequence[Any] = (None,) * len(USED)
    models: dict[str, Sequence[Any]] = field(default_factory=dict)
    waits: list[Sequence[int]] = field(default_factory=list)
    """In milliseconds. Each run is in order."""

    def add(self, other: "Tally") -> None:
        self.counts = [*map(add, self.counts, other.counts)]
        self.waits += other.waits
        if other.used.count(None) < len(USED):
            self.used = [*map(sum_of, self.used, other.used)]
        for name, figures in other.models.items():
            self.models[name] = [*map(sum_of, self.models.get(name, repeat(None)), figures)]

    def figures(self) -> dict[str, Any]:
        known = dict(zip((*COUNTS, *USED), (*self.counts, *self.used), strict=True))
        tasks, asked, count = known["tasks"], known["asked"], sum(map(len, self.waits))
        ranks = ((count - 1) // 2, count // 2, ceil(count * 0.9) - 1)
        lower, upper, p90 = _ranked(self.waits, ranks) if count else (0, 0, 0)
        return known | {
            "answered_share": known["answered"] / asked if asked else None,
            "needed_person_share": known["needed_person"] / tasks if tasks else None,
            "reworked_share": known["reworked"] / tasks if tasks else None,
            "first_reply_median": round((lower + upper) / 2000, 3) if count else None,
            "first_reply_p90": p90 / 1000 if count else None,
            "cost": known["cost"] and round(known["cost"], 6),
        }


class Tallies(defaultdict[Group, Tally]):
    def __init__(self) -> None:
        super().__init__(Tally)

    def stored(self) -> tuple[list[list[Any]], bytes]:
        groups, runs = [], []
        for group, each in self.items():
            waits = sorted(chain.from_iterable(each.waits))
            runs.append(run := array("Q" if waits and waits[-1] >= 2**32 else "I", waits))
            groups.append([*group, each.counts, each.used, each.models, run.typecode, len(run) * run.itemsize])
        return groups, b"".join(runs)

    def add_stored(self, groups: list[list[Any]], waits: bytes) -> None:
        left = memoryview(waits)
        for day, agent, channel, counts, used, models, typecode, size in groups:
            self[day, agent, channel].add(Tally(counts, used, models, [left[:size].cast(typecode)] if size else []))
            left = left[size:]


def _ranked(runs: list[Sequence[int]], ranks: Sequence[int]) -> Iterator[int]:
    """What would stand at these places if all the runs were sorted together."""
    for rank in ranks:
        starts, ends = [0] * len(runs), [*map(len, runs)]
        low, high = min(run[0] for run in runs), max(run[-1] for run in runs)
        while low < high and sum(ends) - sum(starts) > SORTED_AT_ONCE:
            middle = (low + high) // 2
            if sum(cuts := [*map(bisect_right, runs, repeat(middle), starts, ends)]) > rank:
                high, ends = middle, cuts
            else:
                low, starts = middle + 1, cuts
        left = chain.from_iterable(run[start:end] for run, start, end in zip(runs, starts, ends, strict=True))
        yield low if low == high else sorted(left)[rank - sum(starts)]
