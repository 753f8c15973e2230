"""Run the benchmarks that are named, or all. Exit with 1 if one misses its target, and with 2 if one cannot run."""

import argparse
import signal
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench import effort, targets
from bench.machine import CannotMeasure, hardware

# Each is a module here. Its `run` takes a scratch folder, prints its figures, and returns the targets that it missed.
MAIN = ("jobs", "batches", "ingest", "chat", "imap", "trips", "gate-index", "start", "disk")
OTHERS = (
    "nodes",
    "features",
    "large-mail",
    "gate",
    "files",
    "replies",
    "connections",
    "up",
    "claims",
    "full-queue",
    "console",
    "telemetry",
    "backup",
    "erasure",
)
BENCHMARKS = MAIN + OTHERS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure (default: %(default)s)")
    parser.add_argument("--quick", action="store_true", help="only the main ratios, from fewer and shorter rounds")
    options = parser.parse_args()
    effort.is_quick = options.quick
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    print(hardware())
    missed = []
    for name in options.names or effort.size(BENCHMARKS, quick=MAIN):
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="letterlock-bench-", dir=options.scratch) as scratch:
            Path(scratch).chmod(0o755)  # Postfix and PostgreSQL run as other users.
            try:
                missed += import_module(f"bench.{name.replace('-', '_')}").run(Path(scratch).absolute())
            except CannotMeasure as error:
                print(f"bench: {error}", file=sys.stderr)
                return 2
    if table := targets.table():
        print(f"\n## Targets\n\n{table}")
    print("", *([f"Missed: {target}." for target in missed] or ["Every target is met."]), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
