"""Keep a hub on the code that it started with, if an installer replaces or removes the files while it runs.

Much of the code is imported on first use, which may be weeks after the start. So the sources that are not imported
yet are copied to a file that has no name, and a module whose own file has changed comes from there.
"""

import asyncio
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

AFTER_SECONDS = 1.0
"""Whatever has waited for the start comes first."""
_LAYERS = ("", "_ops", "_workers", "_service", "_outbox", "_hub", "_connectors", "_client")
_NEVER_IN_A_HUB = ("__pycache__", "testing", "migrations", "templates", "static")


class _Copy(NamedTuple):
    path: str
    stamp: tuple[int, ...] | None
    offset: int
    size: int


async def pin_soon(folder: Path) -> None:
    await asyncio.sleep(AFTER_SECONDS)
    with suppress(OSError):  # A hub with a full disk still serves.
        await asyncio.to_thread(pin, [f"letterlock{layer}" for layer in _LAYERS], folder)
    await asyncio.Future()


def pin(packages: Iterable[str], folder: Path) -> None:
    file, copies = TemporaryFile(dir=folder, buffering=0), {}  # noqa: SIM115  # It lasts as long as the process.
    for package in packages:
        for name, path in _sources(package, sys.modules[package].__path__[0]):
            if name not in sys.modules:
                stamp, source = _stamp(path), Path(path).read_bytes()
                copies[name] = _Copy(path, stamp, file.tell(), len(source))
                if file.write(source) < len(source):
                    return
    sys.meta_path.insert(0, _Finder(file, copies))


def _sources(package: str, folder: str) -> Iterator[tuple[str, str]]:
    for entry in list(os.scandir(folder)):
        if entry.name.endswith(".py"):
            yield f"{package}.{entry.name[:-3]}".removesuffix(".__init__"), entry.path
        elif entry.name not in _NEVER_IN_A_HUB and entry.is_dir():
            yield from _sources(f"{package}.{entry.name}", entry.path)


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        found = Path(path).stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


class _Finder:
    def __init__(self, file: IO[bytes], copies: dict[str, _Copy]) -> None:
        self._file, self._copies = file, copies

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (copy := self._copies.get(name)) is None or _stamp(copy.path) == copy.stamp:
            return None
        source = os.pread(self._file.fileno(), copy.size, copy.offset)
        return spec_from_file_location(name, copy.path, loader=_Loader(name, copy.path, source))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path else super().get_data(path)

    def path_stats(self, path: str) -> dict[str, float]:
        raise OSError  # So the other version's bytecode is neither read nor written.
