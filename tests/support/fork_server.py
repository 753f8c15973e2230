"""The parent of forked processes. It runs the imports in its argument, and then forks once for each request.

Its standard input is a socket. A request is four descriptors: the child's three streams, and a line of its own, which
brings the job and takes back the child's id and exit status. When the socket closes, the whole process group is killed.
"""

import atexit
import gc
import json
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress


def serve():
    """Return the job and its streams, and only in a child."""
    requests, lines = socket.socket(fileno=os.dup(0)), {}
    woken, waking = socket.socketpair()
    waking.setblocking(False)
    signal.set_wakeup_fd(waking.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if woken in select.select([requests, woken], [], [])[0]:
            woken.recv(4096)
            reap(lines)
            continue
        if not (descriptors := socket.recv_fds(requests, 1, 4)[1]):
            os.killpg(0, signal.SIGKILL)
        streams, line = descriptors[:3], socket.socket(fileno=descriptors[3])
        job = json.loads(line.recv(2**17))
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (requests, woken, waking, line, *lines.values()):
                each.close()
            return job, streams
        for stream in streams:
            os.close(stream)
        lines[pid] = line
        tell(line, pid)


def reap(lines):
    for pid in list(lines):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with lines.pop(pid) as line:
                tell(line, os.waitstatus_to_exitcode(status))


def tell(line, number):
    with suppress(ConnectionError):  # The test has let go of this child.
        line.send(b"%d" % number)


def become(job, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(job["cwd"])
    os.environ.clear()
    os.environ.update(job["env"])
    if job["umask"] >= 0:
        os.umask(job["umask"])
    sys.argv[1:], sys.orig_argv = job["arguments"], job["command"]
    sys.stdout.reconfigure(line_buffering=sys.stdout.isatty())


def run(program, names, statuses):
    """Note the exit status, if the program ends in an ordinary way."""
    try:
        exec(program, names)
    except SystemExit as end:
        if isinstance(end.code or 0, int):
            statuses.append(end.code or 0)
        raise
    statuses.append(0)


def leave(statuses):
    """After the threads and all other exit handlers. Taking the modules apart would copy all of the parent's memory."""
    if statuses:
        with suppress(OSError, ValueError):  # Python then reports it, as it would without this.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])


if __name__ == "__main__":
    names, statuses = {}, []
    atexit.register(leave, statuses)
    gc.disable()  # Imports leave little garbage, and looking for it takes a fifth of their time.
    exec(f"import os, runpy, sys\n{sys.argv[1]}", names)
    assert threading.active_count() == 1, "a fork would lose the thread that an import has started"
    gc.freeze()  # Or each child's collector would copy all of the parent's memory.
    gc.enable()
    job, streams = serve()
    become(job, streams)
    run(job["program"], names, statuses)
