"""Jobs a second in batches, through the Python client, beside pgqueuer with batches of the same size."""

from pathlib import Path
from statistics import median

from bench import effort, jobs, targets

SIZE = 100


def run(scratch: Path) -> list[str]:
    peer, *ours = jobs.compare(scratch, size=SIZE, jobs=effort.size(10_000, quick=5000))
    return [
        miss
        for database, each in zip(jobs.DATABASES, ours, strict=True)
        for miss in targets.judge(f"batches {database}", median(each.rates) / median(peer.rates))
    ]
