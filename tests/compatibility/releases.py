"""What each release left behind: its commit, and a folder under `releases/` that is named after its version."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = Path(__file__).with_name("releases")
VERSION = version("letterlock")


@dataclass(frozen=True)
class Fixtures:
    version: str

    def __str__(self):
        return self.version

    @property
    def folder(self):
        return FOLDER / self.version

    @property
    def archive(self):
        return self.folder / "data.tar.xz"

    def snapshot(self, part):
        return json.loads((self.folder / f"{part}.json").read_text())

    def unpack(self, into):
        """It holds `home/`, `hub.backup`, and the `facts.json` that this returns."""
        with tarfile.open(self.archive) as archive:
            archive.extractall(into)
        return json.loads((into / "facts.json").read_text())


@dataclass(frozen=True)
class Release(Fixtures):
    commit: str
    checksum: str

    def check_out(self, into):
        """Its source, examples and docs."""
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        packed = subprocess.run(["git", "archive", self.commit, "--", ":!tests"], cwd=ROOT, capture_output=True)
        if packed.returncode:
            pytest.skip(f"this is no clone with the commit of {self}, {self.commit}: {packed.stderr.decode()}")
        with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
            archive.extractall(into)
        return into


def checksum(folder):
    """As `sha256sum * | sha256sum` prints it there."""
    lines = (f"{hashlib.sha256(each.read_bytes()).hexdigest()}  {each.name}\n" for each in sorted(folder.iterdir()))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


ALL = [
    Release(
        "0.1.0",
        commit="e8141a4de2ba6459d1a8d2b17f3cfc8c4b38cfab",
        checksum="cae8d2f86faead8c07169aed23ab37e2abea7e76b286b8aef38b797c67cc29a7",
    ),
]
