"""Run the crash campaign. Exit with 1 if the audit finds anything, and with 2 if the campaign cannot run."""

import argparse
import asyncio
import json
import math
import signal
import sys
import tempfile
from pathlib import Path

from bench.machine import CannotMeasure, hardware
from campaign import faults, guards
from campaign.records import Json
from campaign.run import run
from campaign.stage import MODES, Plan

_COUNTS = (
    *("messages", "corrections", "stops", "faults", "posts", "notices", "reviews", "refusals", "excused"),
    *("decided by button", "actions", "ever in doubt", "left unknown"),
)
_EXAMPLES = 5


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    modes, only = MODES if options.mode == "both" else (options.mode,), tuple(options.only)
    if options.messages < 1 or options.faults < 0:
        parser.error("--messages must be at least 1, and --faults at least 0")
    if idle := [mode for mode in modes if not faults.weights(mode, only)]:
        parser.error(f"none of those faults can happen in the mode {idle[0]}")
    try:
        folder = Path(tempfile.mkdtemp(prefix="letterlock-campaign-", dir=options.scratch)).absolute()
    except OSError as error:
        parser.error(f"cannot use --scratch {options.scratch}: {error.strerror}")
    folder.chmod(0o755)  # PostgreSQL may run as another user.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores it for a job in the background.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # So that the servers are stopped.
    sys.setswitchinterval(0.001)  # The providers are threads of this process.
    print(f"{hardware()}\nLogs and results go to {folder}", flush=True)
    size = math.ceil(options.messages / len(modes)), math.ceil(options.faults / len(modes))
    status = 0
    for mode in modes:
        print(f"\n## {mode}\n", flush=True)
        (folder / mode).mkdir()
        plan = Plan(mode, options.seed, *size, only, tuple(options.without), options.patience, not options.no_mount)
        try:
            result = asyncio.run(run(plan, folder / mode))
            (folder / f"{mode}.json").write_text(json.dumps(result, indent=1))
            status = max(status, _show(result))
        except* CannotMeasure as errors:
            cause: BaseException = errors
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            print(f"campaign: {cause}", file=sys.stderr)
            status = 2
    print("", ("Every count is zero.", "The audit failed.", "The campaign did not finish.")[status], sep="\n")
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m campaign", description=__doc__)
    add = parser.add_argument
    add("--mode", choices=[*MODES, "both"], default="both")
    add("--seed", type=int, default=1)
    add("--messages", type=int, default=50_000, help="at least so many, shared between the modes (%(default)s)")
    add("--faults", type=int, default=1000, help="shared between the modes (%(default)s)")
    add("--only", action="append", default=[], choices=faults.KINDS, metavar="FAULT", help=", ".join(faults.KINDS))
    add("--without", action="append", default=[], choices=guards.REMOVALS, help="take this guard out of the hub")
    add("--patience", type=float, default=330, help="seconds to wait at the end for a hub that is stuck (%(default)s)")
    add("--no-mount", action="store_true", help="fill the disk with RLIMIT_FSIZE, even where a tmpfs can be mounted")
    add("--scratch", default="/var/tmp", help="where to make its folder (%(default)s)")
    return parser


def _show(result: Json) -> int:
    print(f"\nSeed {result['seed']}, {result['seconds']} seconds, disk filled by {result['disk']}.")
    for name in _COUNTS:
        parts = ", ".join(f"{kind} {count:,}" for kind, count in sorted(result[name].items(), key=str))
        print(f"{name}: {sum(result[name].values()):,}", f"({parts})" if parts else "")
    print()
    for name, found in result["findings"].items():
        print(f"{len(found):6,} {name}", *(f"         {each}" for each in found[:_EXAMPLES]), sep="\n", flush=True)
    return int(any(result["findings"].values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
