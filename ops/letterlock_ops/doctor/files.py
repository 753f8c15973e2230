"""The hub's files and their disk. None is opened: closing one would drop this process's SQLite locks."""

import os
import shlex
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from letterlock_client.units import size
from letterlock_ops import database, disk, home, key_source
from letterlock_ops.doctor.context import Context
from letterlock_ops.doctor.findings import Finding, fault, ok, skipped, warning

NODE_BYTES = 2**20
"""On PostgreSQL, a home holds little more than a name."""


def are_private(context: Context) -> Iterator[Finding]:
    folder = context.settings.home
    if not os.path.isdir(folder):  # noqa: PTH112  It does not raise for a folder that is closed to this user.
        yield skipped("This user finds no such folder.", "Check --home, and run this as the hub's user.", str(folder))
        return
    if not os.access(folder, os.R_OK | os.X_OK):
        yield _not_writable(folder)
        return
    found = list(_of_folder(folder))
    for path in _files(context):
        found += _of_file(path, folder)
    yield from found or [ok("The home and its files are their owner's alone.", str(folder))]


def _files(context: Context) -> list[Path]:
    paths = {context.settings.home / name for name in home.OUR_FILES}
    if file := context.sqlite_file:
        paths |= {Path(f"{file}{index}{end}") for index in ("", database.SEARCH_SUFFIX) for end in disk.SQLITE_SUFFIXES}
    return sorted(paths)


def _of_folder(folder: Path) -> Iterator[Finding]:
    mode = folder.stat().st_mode
    if not os.access(folder, os.W_OK):
        yield _not_writable(folder)
    if mode & 0o077:
        found = _open_to_others(folder, mode, "700")
        # Others can only see the names in it, unless they can also replace its files.
        yield found if mode & 0o022 and not mode & stat.S_ISVTX else replace(found, level="warning")


def _of_file(path: Path, folder: Path) -> Iterator[Finding]:
    try:
        file, owner = path.stat(), folder.stat().st_uid
    except OSError:
        return
    is_key = path.name in (key_source.KEY_FILE, key_source.RETIRED_FILE)
    if file.st_mode & 0o077:
        found = _open_to_others(path, file.st_mode, "600")
        if os.statvfs(path).f_flag & os.ST_RDONLY:
            found = replace(found, level="warning", cure="It is mounted read-only. Mount it with a narrower mode.")
        yield found
    # A home of root's, such as a volume, says nothing of who serves it.
    elif owner not in (0, file.st_uid) and path.parent == folder:
        detail = f"It belongs to user {file.st_uid}, so the home's owner cannot use it."
        yield fault("wrong_owner", detail, f"Run `chown {owner} {shlex.quote(str(path))}`.", str(path))
        return
    if not is_key and not os.access(path, os.R_OK | os.W_OK):
        yield _not_writable(path)


def _open_to_others(path: Path, mode: int, wanted: str) -> Finding:
    detail = f"Its mode is {stat.S_IMODE(mode):03o}, which lets others in."
    cure = f"Run `chmod {wanted} {shlex.quote(str(path))}`."
    if path.name == key_source.KEY_FILE:
        cure += " If anyone may have read it, run `letterlock key rotate`."
    return fault("open_to_others", detail, cure, str(path))


def _not_writable(path: Path) -> Finding:
    cure = f"Run this as the hub's user. If you did, run `chmod u+rwX {shlex.quote(str(path))}`, on a writable disk."
    return fault("not_writable", "This user cannot write to it.", cure, str(path))


def have_room(context: Context) -> Iterator[Finding]:
    file = context.sqlite_file
    place = Path(os.path.realpath(file or context.settings.home))
    folder = next(path for path in (place, *place.parents) if os.path.isdir(path))  # noqa: PTH112
    room = os.statvfs(folder)
    free = room.f_bavail * room.f_frsize
    has_no_inodes = room.f_files > 0 and room.f_favail < len(home.OUR_FILES)
    if has_no_inodes or free < (context.least_free if file else NODE_BYTES):
        detail = "The disk can hold no more files." if has_no_inodes else f"Only {size(free)} are free."
        cure = "Make room on that disk, or enlarge it. While it is full, the hub asks senders to try later."
        yield fault("disk_full", detail, cure, str(folder))
    elif file and os.path.exists(file) and free < (stored := file.stat().st_size):  # noqa: PTH110
        detail = f"{size(free)} are free, too little for a copy of the database's {size(stored)}."
        cure = "Make room before an upgrade, and write backups to another disk."
        yield warning("no_room_for_copy", detail, cure, str(folder))
    else:
        unseen = "" if file else " PostgreSQL's own disk cannot be seen from here."
        yield ok(f"{size(free)} are free.{unseen}", str(folder))
