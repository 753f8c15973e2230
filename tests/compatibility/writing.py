"""Write the fixtures of a version that is about to be released."""

import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from tests.compatibility import reading, releases
from tests.compatibility.furnishing import furnish
from tests.compatibility.gaps import gaps
from tests.compatibility.snapshots import interface


class NotWritten(Exception):
    pass


def write(fixtures):
    if fixtures.version in (each.version for each in releases.ALL):
        raise NotWritten(f"{fixtures} has been released, so its fixtures are frozen. Raise the version.")
    if fixtures.folder.exists():
        raise NotWritten(f"{fixtures.folder} exists. To write it again before the release, delete it.")
    with tempfile.TemporaryDirectory() as scratch:
        _write(fixtures, Path(scratch))
    return f"{fixtures.folder}, whose checksum is {releases.checksum(fixtures.folder)}"


def _write(fixtures, scratch):
    (data := scratch / "data").mkdir()
    facts = furnish(scratch, data)
    if lacking := list(gaps(shutil.copytree(data / "home", scratch / "counted"))):
        raise NotWritten(f"The home has {', '.join(lacking)}. Make such rows in furnishing.py.")
    with reading.opened(shutil.copytree(data / "home", scratch / "copy"), facts) as hub:
        facts["shown"], snapshots = reading.everything(hub, facts), interface(hub)
    (data / "facts.json").write_text(json.dumps(facts))
    fixtures.folder.mkdir(parents=True)
    with tarfile.open(fixtures.archive, "w:xz") as archive:
        for name in ("home", "hub.backup", "facts.json"):
            archive.add(data / name, name, filter=_without_owner)
    for part, snapshot in snapshots.items():
        (fixtures.folder / f"{part}.json").write_text(_in_lines(snapshot, {"openapi": 3}.get(part, 1)) + "\n")


def _without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _in_lines(value, depth):
    """One line for each route or command, so that a diff shows what changed."""
    if not (depth and isinstance(value, dict)):
        return json.dumps(value, sort_keys=True)
    return "{\n" + ",\n".join(f"{json.dumps(key)}: {_in_lines(value[key], depth - 1)}" for key in sorted(value)) + "\n}"
