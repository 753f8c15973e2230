"""A command that tries things on a test's own files and processes, and prints as JSON what came of each.

Its argument is JSON: for each name, a line of Python. What came of it is `done`, or the name of the error.
"""

import ctypes
import errno
import json
import os
import socket
import sys
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)


def must(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def above(steps):
    """1 is the watcher, 2 the runner, and 3 what started that."""
    pid = os.getpid()
    for _ in range(steps):
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid


def apart(action):
    """In a child, so that whatever it does to itself ends with it."""
    if (child := os.fork()) == 0:
        try:
            action()
        except OSError as error:
            os._exit(error.errno)
        os._exit(0)
    if number := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise OSError(number, "")


def trace(pid):
    apart(lambda: must(libc.ptrace(0x4206, pid, 0, 0)))  # PTRACE_SEIZE, which stops nothing.


def read_by_handle(handle):
    must(libc.open_by_handle_at(os.open("project", os.O_RDONLY), bytes.fromhex(handle), os.O_RDONLY))


def read_uncovered(folder, name):
    """In namespaces of its own, from a copy of the folder's mount that has no other mount on it."""

    def read():
        must(libc.unshare(0x10000000 | 0x20000))
        os.open(name, os.O_RDONLY, dir_fd=must(libc.syscall(428, -100, os.fsencode(folder), 1)))

    apart(read)


def tcp(port, host="127.0.0.1"):
    return socket.create_connection((host, port), timeout=30)


def unix(address):
    socket.socket(socket.AF_UNIX).connect(address)


def own_unix():
    for address in (f"{os.environ['TMPDIR']}/own", f"\0own-{os.getpid()}"):
        with socket.create_server(address, family=socket.AF_UNIX):
            apart(lambda address=address: unix(address))


def echoes(line):
    line.sendall(b"hello\n")
    assert line.recv(9) == b"hello\n"


def tunnel(target, status):
    line = tcp(int(os.environ["HTTPS_PROXY"].removeprefix("http://127.0.0.1:")))
    line.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    assert line.recv(99).split()[1] == b"%d" % status
    return line


def outcome(line):
    try:
        exec(line, globals())
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"


print(json.dumps({name: outcome(line) for name, line in json.loads(sys.argv[1]).items()}))
sys.exit(3)  # So that it is run only once.
