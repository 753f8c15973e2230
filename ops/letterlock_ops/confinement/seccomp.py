"""Refuse the sockets that a network namespace, or Landlock's rules for TCP ports, would let through."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass

from letterlock_ops.confinement import kernel


@dataclass(frozen=True)
class _Processor:
    architecture: int
    socket: int
    socketpair: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    seccomp: int


_PROCESSOR = {
    "x86_64": _Processor(0xC000003E, 41, 53, 44, 46, 307, 317),
    "aarch64": _Processor(0xC00000B7, 198, 199, 206, 211, 269, 277),
}.get(os.uname().machine)
KNOWS_PROCESSOR = _PROCESSOR is not None

_IO_URING_SETUP, _X32_CALL = 425, 0x40000000
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
_STREAM, _TYPE_BITS, _TCP, _ROUTE, _FAST_OPEN = 1, 0xF, 6, 0, 0x20000000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32

_LOAD, _AND, _IS, _HAS, _RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
_CALL, _ARCHITECTURE = 0, 4
_Steps = list[tuple[int, int, int, int]]
"""Classic BPF: an operation, how many steps to skip if its test holds and if not, and a value."""
_ALLOW: _Steps = [(_RETURN, 0, 0, 0x7FFF0000)]
_HAND_OVER: _Steps = [(_RETURN, 0, 0, 0x7FC00000)]


def enter(*, only_tcp: bool, tie: Callable[[int], None] | None) -> None:
    """The process must have given up new privileges. `tie` gets the descriptor at which TCP sockets are asked for."""
    if _PROCESSOR:
        steps = _program(_PROCESSOR, only_tcp, bool(tie))
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        flags = _NEW_LISTENER | _WAIT_KILLABLE if tie else 0
        requests = kernel.call("syscall", _PROCESSOR.seccomp, _SET_FILTER, flags, program)
        if tie:
            tie(requests)
            os.close(requests)


def _program(calls: _Processor, only_tcp: bool, ties: bool) -> _Steps:
    made = _HAND_OVER if ties else _ALLOW
    # Landlock's rules for TCP do not hold for MPTCP or SCTP, which are streams too.
    stream = [*_argument(2), *_when(0, made), *_when(_TCP, made)]
    tcp = [*_argument(1), (_AND, 0, 0, _TYPE_BITS), *_when(_STREAM, stream), *_refuse(errno.EACCES)]
    internet = [_INET] if ties else [_INET, _INET6]  # Binding a link-local address would untie an IPv6 socket.
    family = [
        *_argument(0),
        *_when(_UNIX, _ALLOW),
        *(step for each in internet for step in _when(each, tcp if only_tcp else _ALLOW)),
        *_when(_NETLINK, [*_argument(2), *_when(_ROUTE, _ALLOW)]),  # It lists the machine's addresses.
        *_refuse(errno.EAFNOSUPPORT),  # Some, such as a virtual machine's line to its host, ignore namespaces.
    ]
    native = [
        (_LOAD, 0, 0, _CALL),
        *_when(_X32_CALL, _refuse(errno.ENOSYS), _HAS),
        *_when(_IO_URING_SETUP, _refuse(errno.EPERM)),  # It makes sockets without a call that we could see.
        *_when(calls.socket, family),
        *_when(calls.socketpair, [*_argument(0), *_when(_UNIX, _ALLOW), *_refuse(errno.EAFNOSUPPORT)]),
    ]
    if only_tcp:  # TCP Fast Open connects without `connect`.
        for call, flags in ((calls.sendto, 3), (calls.sendmsg, 2), (calls.sendmmsg, 3)):
            native += _when(call, [*_argument(flags), *_when(_FAST_OPEN, _refuse(errno.EOPNOTSUPP), _HAS), *_ALLOW])
    return [(_LOAD, 0, 0, _ARCHITECTURE), *_when(calls.architecture, [*native, *_ALLOW]), *_refuse(errno.ENOSYS)]


def _when(value: int, then: _Steps, test: int = _IS) -> _Steps:
    return [(test, 0, len(then), value), *then]


def _argument(number: int) -> _Steps:
    """Its lower half, which is all that Linux reads of these."""
    return [(_LOAD, 0, 0, 16 + 8 * number)]


def _refuse(error: int) -> _Steps:
    return [(_RETURN, 0, 0, 0x50000 | error)]
