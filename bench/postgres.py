"""A private PostgreSQL on loopback, with its default settings. Unlike that of the tests, it syncs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from bench.machine import call, free_ports, program


def version() -> str:
    return call(program("pg_ctl", "postgresql"), "--version").split()[2]


def cpu_seconds(folder: Path) -> float:
    """Of the server that runs in this folder, with all its processes."""
    server, seconds = psutil.Process(int((folder / "postmaster.pid").read_text().split()[0])), 0.0
    for each in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(each.cpu_times()[:4])
    return seconds


@contextmanager
def running(folder: Path) -> Iterator[str]:
    """Yield the URL of an empty database."""
    initdb, control = program("initdb", "postgresql"), program("pg_ctl", "postgresql")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    folder.mkdir()
    if user:
        shutil.chown(folder, user)
    (port,) = free_ports(1)
    call(initdb, "-D", folder, "--username=hub", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", user=user)
    options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
    call(control, "-D", folder, "--log", folder / "log", "--options", options, "start", user=user)
    try:
        yield f"postgresql://hub@127.0.0.1:{port}/postgres"
    finally:
        call(control, "-D", folder, "stop", user=user)
