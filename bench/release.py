"""An earlier release, installed beside this build with the libraries that it locked."""

import io
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

from bench.machine import CannotMeasure, call

VERSION = "0.1.0"
COMMIT = "e8141a4de2ba6459d1a8d2b17f3cfc8c4b38cfab"

_CHECKOUT = Path(__file__).parents[1]
FOLDER = _CHECKOUT / ".cache" / VERSION


def python() -> str:
    """The release's Python. The first call installs it. Run it outside the checkout, or it imports this build."""
    if not (installed := FOLDER / ".installed").exists():
        _install()
        installed.touch()
    return str(FOLDER / ".venv/bin/python")


def _install() -> None:
    packed = subprocess.run(["git", "archive", COMMIT, "--", ":!tests"], cwd=_CHECKOUT, capture_output=True)
    if packed.returncode:
        raise CannotMeasure(f"It needs a clone with the commit of {VERSION}.")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(FOLDER, filter="data")
    options = ("--quiet", "--frozen", "--no-dev", "--no-editable", "--compile-bytecode")
    call(Path(sys.executable).with_name("uv"), "sync", *options, "--project", FOLDER, "--python", sys.executable)


def write_metadata(pyproject: str, folder: Path) -> None:
    """Make a project's name, version and entry points known to a Python that has this folder on its path."""
    project = tomllib.loads(pyproject)["project"]
    (info := folder / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (info / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, points.items())]))
