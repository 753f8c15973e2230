"""Run the benchmarks that are named, or all. Exit with 1 if one misses its target, and with 2 if one cannot run."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import (
    backup,
    batches,
    claims,
    connections,
    console,
    erasure,
    files,
    full_queue,
    gate,
    imap,
    ingest,
    jobs,
    large_mail,
    replies,
    telemetry,
    up,
)
from bench.machine import CannotMeasure, hardware

# Each takes a scratch folder, prints its figures, and returns the targets that it missed.
BENCHMARKS: dict[str, Callable[[Path], list[str]]] = {
    "ingest": ingest.run,
    "jobs": jobs.run,
    "batches": batches.run,
    "large-mail": large_mail.run,
    "gate": gate.run,
    "files": files.run,
    "replies": replies.run,
    "connections": connections.run,
    "up": up.run,
    "claims": claims.run,
    "full-queue": full_queue.run,
    "console": console.run,
    "imap": imap.run,
    "telemetry": telemetry.run,
    "backup": backup.run,
    "erasure": erasure.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure (default: %(default)s)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    print(hardware())
    missed = []
    for name in options.names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="letterlock-bench-", dir=options.scratch) as scratch:
            Path(scratch).chmod(0o755)  # Postfix and PostgreSQL run as other users.
            try:
                missed += BENCHMARKS[name](Path(scratch).absolute())
            except CannotMeasure as error:
                print(f"bench: {error}", file=sys.stderr)
                return 2
    print("", *([f"Missed: {target}." for target in missed] or ["Every target is met."]), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
