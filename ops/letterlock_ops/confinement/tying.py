"""Make a program's TCP sockets for it, each tied to the loopback device. Only a capability that it lacks unties one.

Landlock's rules name a port and no address. So without this, the hub's port number would be open at every host.
"""

import fcntl
import os
import select
import signal
import socket
import struct
from contextlib import suppress

_RECEIVE, _ANSWER, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_AS_ANSWER, _SO_BINDTODEVICE = 2, 25
_REQUEST = struct.Struct("Q32xI36x")
"""Its id, and the second argument of the call."""


def serve(requests: int) -> None:
    """Answer the calls that the seccomp filter hands over, until no process is left to make one."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # An interrupted answer would be descriptor 0.
    (waiting := select.poll()).register(requests, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with suppress(OSError):  # The caller has gone meanwhile.
            _answer(requests, *_REQUEST.unpack(fcntl.ioctl(requests, _RECEIVE, bytes(_REQUEST.size))))


def _answer(requests: int, request: int, kind: int) -> None:
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_STREAM | kind & os.O_NONBLOCK) as made:
            made.setsockopt(socket.SOL_SOCKET, _SO_BINDTODEVICE, b"lo")
            added = struct.pack("Q4I", request, _AS_ANSWER, made.fileno(), 0, kind & os.O_CLOEXEC)
            fcntl.ioctl(requests, _ADD_DESCRIPTOR, added)
    except OSError as error:
        fcntl.ioctl(requests, _ANSWER, struct.pack("QqiI", request, 0, -(error.errno or 1), 0))
