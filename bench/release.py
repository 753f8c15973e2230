"""The source of an earlier release, to run beside this build on the same libraries."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

from bench.machine import CannotMeasure

VERSION = "0.1.0"
COMMIT = "e8141a4de2ba6459d1a8d2b17f3cfc8c4b38cfab"


def python_path(scratch: Path) -> str:
    """What PYTHONPATH must be for `python -m letterlock` to be that release."""
    packed = subprocess.run(
        ["git", "archive", COMMIT, "--", ":!tests"], cwd=Path(__file__).parents[1], capture_output=True
    )
    if packed.returncode:
        raise CannotMeasure(f"It needs a clone with the commit of {VERSION}.")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(source := scratch / VERSION, filter="data")
    return os.pathsep.join([str(source), str(source / "client")])
