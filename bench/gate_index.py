"""The CPU that the gate takes to index 1 MB of mail, beside the earlier release."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from bench import effort, release, targets
from bench.letters import Writer
from bench.machine import CannotMeasure

KINDS = [
    ("Latin", 1000),
    ("Latin", 4000),
    ("Latin", 250_000),
    ("Cyrillic", 4000),
    ("Chinese", 4000),
]
"""The script of some mails, and the bytes of each."""
MEGABYTE = 1_000_000

_PROBE = Path(__file__).with_name("gate_index_probe.py")


def run(scratch: Path) -> list[str]:
    rounds, writer = effort.size(3, quick=1), Writer(seed=1)
    # The first lot only warms the hub up.
    lots = [[writer.letter(4000).text for _ in range(50)]]
    lots += [[writer.letter(size, script).text for _ in range(MEGABYTE // size)] for script, size in KINDS]
    contenders = {
        "This build": (sys.executable, _PROBE.parents[1]),
        release.VERSION: (release.python(), release.FOLDER),
    }
    seconds = defaultdict(list)
    for number, name in enumerate(effort.in_turns(list(contenders), rounds)):
        for kind, taken in zip(KINDS, _measure(*contenders[name], scratch / str(number), lots)[1:], strict=True):
            seconds[name, kind].append(taken)
    print(f"Milliseconds of CPU for 1 MB on SQLite, medians of {rounds}.\n")
    print(f"| Script | Bytes of a mail | {' | '.join(contenders)} | Ratio |\n|---|---|---|---|---|")
    rows = {
        f"{script} | {size:,}": [median(seconds[name, (script, size)]) for name in contenders] for script, size in KINDS
    }
    rows["All | "] = together = [mean(column) for column in zip(*rows.values(), strict=True)]
    for row, (ours, theirs) in rows.items():
        print(f"| {row} | {ours * 1000:.0f} | {theirs * 1000:.0f} | {ours / theirs:.2f} |")
    return targets.judge("gate index", together[0] / together[1])


def _measure(python: str, folder: Path, home: Path, lots: list[list[str]]) -> list[float]:
    command = [python, "-c", _PROBE.read_text(), str(home)]
    done = subprocess.run(command, cwd=folder, input=json.dumps(lots), capture_output=True, text=True)
    if done.returncode:
        raise CannotMeasure(f"The gate did not do its work: {done.stderr.strip()}")
    seconds: list[float] = json.loads(done.stdout.splitlines()[-1])
    return seconds
