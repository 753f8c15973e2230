"""Real processes that are cheap to start: each is forked from a parent that has done its imports."""

import json
import select
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path


def _socket_pair():
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


class Parent:
    """Its children end with it, and it ends with the process that made it, even if that is killed."""

    def __init__(self, imports, env):
        self._requests, theirs = _socket_pair()
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), imports]
        with theirs:
            self._process = subprocess.Popen(command, env=env, stdin=theirs, stdout=subprocess.PIPE, process_group=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._requests.close()
        self._process.communicate()

    def fork(self, job, streams):
        """Return the socket that will tell the child's id, and then its exit status."""
        ours, theirs = _socket_pair()
        ours.send(json.dumps(job).encode())
        with theirs:
            socket.send_fds(self._requests, [b"."], [*streams, theirs.fileno()])
        return ours


class Forked(subprocess.Popen):
    """Runs `program`, a line of Python, in place of `command`. Of Popen's options it takes those in `OPTIONS`."""

    OPTIONS = frozenset({"env", "stdin", "stdout", "stderr", "text", "umask"})

    def __init__(self, parent, program, command=(sys.executable,), arguments=(), *, env, umask=-1, **streams):
        assert streams.keys() <= self.OPTIONS
        self._parent, self._reaping = parent, threading.Lock()
        self._job = {
            "program": program,
            "command": list(map(str, command)),
            "arguments": list(map(str, arguments)),
            "env": {name: str(value) for name, value in env.items()},
            "cwd": str(Path.cwd()),
            "umask": umask,
        }
        super().__init__(command, **streams)

    def _execute_child(self, *given):
        """Popen has made the pipes by now, and has no public way to make the process otherwise."""
        child_in, _, _, child_out, _, child_err = pipes = given[10:16]
        streams = [usual if own == -1 else own for usual, own in enumerate((child_in, child_out, child_err))]
        self._line = self._parent.fork(self._job, streams)
        self._close_pipe_fds(*pipes)
        self.pid = self._hear()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            (waiting := select.poll()).register(self._line, select.POLLIN)
            if not waiting.poll(None if timeout is None else max(timeout, 0) * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
        with self._reaping:
            if self.returncode is None:
                self.returncode = self._hear()
                self._line.close()
        return self.returncode

    def _hear(self):
        number = self._line.recv(32)
        assert number, "the parent of forked processes has ended"
        return int(number)


class Program:
    """One program, started and killed many times."""

    def __init__(self, parent, program, env):
        self._fork = lambda: Forked(parent, program, env=env, stdout=subprocess.PIPE, text=True)

    def start(self):
        self._process = self._fork()

    def printed(self, words):
        """Return the next line of its output that holds these words. The last line is `ended` and its status."""
        for line in self._process.stdout:
            if words in line:
                return line
        self._process.stdout.close()
        line = f"ended {self._process.wait()}\n"
        assert words in line, f"it never printed {words!r}"
        return line

    def kill(self):
        self._process.kill()
        assert self.printed("ended") == "ended -9\n"


@contextmanager
def forking(imports, program, env):
    """Each of `imports` and `program` is a line of Python."""
    with Parent(imports, env) as parent:
        yield Program(parent, program, env)
