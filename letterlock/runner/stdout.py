"""Keep what `letterlock` prints out of a command's standard output, from which the runner takes its final text.

Output that a script captures or pipes goes elsewhere, and is left alone.
"""

import os
from contextlib import suppress

VARIABLE = "LETTERLOCK_STDOUT"


def identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}:{status.st_ino}"


def avoid() -> None:
    """Print on standard error instead, or nowhere if the script has joined the two."""
    with suppress(OSError):  # A stream may be closed.
        if identity(1) == (runners := os.environ.get(VARIABLE)):
            os.dup2(os.open(os.devnull, os.O_WRONLY) if identity(2) == runners else 2, 1)
