"""Start `python -m letterlock` as a fork of a warm parent, unless that could make a difference to the test."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.forking import Forked, Parent

_HEADS = ([sys.executable, "-m", "letterlock"], [sys.executable, "-P", "-m", "letterlock"])
_IMPORTS = f"runpy.run_path({str(Path(__file__).with_name('preload.py'))!r})['preload']()"
# The runner forks twice for each program, and each fork takes longer the more memory its parent has.
_IMPORTS_OF_THE_RUNNER = (
    "import letterlock.cli.run, letterlock.launch, letterlock.runner.claiming, letterlock.runner.ways;"
    "import anyio._backends._asyncio, httpcore"
)
_PROGRAM = "runpy.run_module('letterlock', run_name='__main__', alter_sys=True)"
# Any other variable may be one that Python reads as it starts, or a library as it is imported.
_READ_LATE = ("LETTERLOCK_", "OTEL_BSP_", "OTEL_EXPORTER_", "PYTEST_", "UV_", "MODEL_API_KEY", "TELEGRAM_BOT_")


def _read_early(env):
    return {name: value for name, value in env.items() if not name.startswith(_READ_LATE)}


class Starter(ExitStack):
    """Cold, except within `warm`. A parent is started when first needed, and ends with this stack."""

    def __init__(self):
        super().__init__()
        self._parents, self._env, self._is_warm = {}, None, False

    @contextmanager
    def warm(self):
        self._env, self._is_warm = self._env or _read_early(os.environ), sys.platform == "linux"
        try:
            yield
        finally:
            self._is_warm = False

    def popen(self, command, **options):
        """As `subprocess.Popen`."""
        command, env = list(command), options.get("env") or os.environ
        head = next((head for head in _HEADS if command[: len(head)] == head), None)
        given = {name: value for name, value in options.items() if value is not None} | {"env": env}
        if not (self._is_warm and head and given.keys() <= Forked.OPTIONS and _read_early(env) == self._env):
            return subprocess.Popen(command, **options)
        arguments = command[len(head) :]
        imports = _IMPORTS_OF_THE_RUNNER if arguments[:1] == ["run"] else _IMPORTS
        if imports not in self._parents:
            self._parents[imports] = self.enter_context(Parent(imports, self._env))
        return Forked(self._parents[imports], _PROGRAM, command, arguments, **given)


starter = Starter()
