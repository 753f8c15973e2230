"""Write this version's fixtures. `make fixtures` runs it."""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.compatibility import reading
from tests.compatibility.furnishing import furnish
from tests.compatibility.gaps import gaps
from tests.compatibility.releases import THIS, interface


def main(scratch):
    (data := scratch / "data").mkdir()
    facts = furnish(scratch, data)
    if lacking := list(gaps(shutil.copytree(data / "home", scratch / "counted"))):
        sys.exit(f"The home has {', '.join(lacking)}. Make such rows in furnishing.py.")
    with reading.opened(shutil.copytree(data / "home", scratch / "copy"), facts) as hub:
        facts["shown"], snapshots = reading.everything(hub, facts), interface(hub)
    (data / "facts.json").write_text(json.dumps(facts))
    THIS.folder.mkdir(parents=True)
    with tarfile.open(THIS.archive, "w:xz") as archive:
        for name in ("home", "hub.backup", "facts.json"):
            archive.add(data / name, name, filter=_without_owner)
    for part, snapshot in snapshots.items():
        (THIS.folder / f"{part}.json").write_text(_in_lines(snapshot, {"openapi": 3}.get(part, 1)) + "\n")
    print(f"Wrote {THIS.folder}.")


def _without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _in_lines(value, depth):
    """One line for each route, command or name, so that a diff shows what changed."""
    if not (depth and isinstance(value, dict)):
        return json.dumps(value, sort_keys=True)
    return "{\n" + ",\n".join(f"{json.dumps(key)}: {_in_lines(value[key], depth - 1)}" for key in sorted(value)) + "\n}"


if THIS.folder.exists():
    sys.exit(f"{THIS.folder} exists. If {THIS} has been released, raise the version. If not, delete that folder.")
with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
