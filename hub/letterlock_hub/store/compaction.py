"""Leave nothing that was deleted in a SQLite file, once its log is emptied. `scrubber.py` does the work."""

import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal

from letterlock_hub.errors import Unavailable
from letterlock_hub.store import scrubber

Obstacle = Literal["reader_open", "no_room"]
_OBSTACLES: dict[int, Obstacle | None] = {0: None, scrubber.IN_USE: "reader_open", scrubber.NO_ROOM: "no_room"}


def scrub(path: Path, abandon: threading.Event | None = None) -> Obstacle | None:
    """Return what is in the way, if anything is."""
    command = [sys.executable, "-I", "-S", scrubber.__file__, str(path), f"{path.absolute().as_uri()}?mode=rw"]
    # In a session of its own, a Ctrl-C meant for the hub does not reach it.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True) as child:
        complaint = None
        while complaint is None:
            if abandon and abandon.is_set():
                child.kill()
            with suppress(subprocess.TimeoutExpired):
                _, complaint = child.communicate(timeout=0.1)
    if child.returncode not in _OBSTACLES:
        raise Unavailable() from OSError(complaint.decode(errors="replace").strip().rpartition("\n")[2])
    return _OBSTACLES[child.returncode]
