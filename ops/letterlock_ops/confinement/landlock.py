"""Enter a Landlock domain, from which no process outside can be traced, read through /proc or signalled.

Landlock only grants, and a folder's rights hold for all beneath it. So to close a path, the folders above it get none,
and each of their other entries gets its own.
"""

import os
import stat
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from letterlock_ops.confinement import kernel
from letterlock_ops.confinement.fence import Access, Fence

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK, _TRUNCATE = (
    1 << bit for bit in (0, 1, 2, 3, 6, 11, 14)
)
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_RESOLVE_UNIX, _CONNECT_TCP = 1 << 16, 2
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNAL = 1, 2
_ASK_VERSION = _PATH_BENEATH = 1
_NET_PORT = 2

TRUNCATE_SINCE, PORTS_SINCE, SIGNALS_SINCE, SOCKET_FILES_SINCE = 3, 4, 6, 9
"""The versions that first stop these."""


def version() -> int:
    return kernel.call("landlock_create_ruleset", None, 0, _ASK_VERSION)


def enter(fence: Fence, *, closes_sockets: bool, ports: Collection[int] | None) -> None:
    """`closes_sockets` is for the Unix sockets of processes outside. With `ports`, TCP can connect only to those."""
    abi = version()
    handled = (1 << (12 + min(abi, TRUNCATE_SINCE))) - 1
    files, network, scopes = handled, 0 if ports is None else _CONNECT_TCP, 0
    if abi >= SIGNALS_SINCE:
        scopes = _SCOPE_SIGNAL | _SCOPE_ABSTRACT_SOCKETS * closes_sockets
    if abi >= SOCKET_FILES_SINCE:
        files |= _RESOLVE_UNIX * closes_sockets  # It is granted nowhere: a socket made inside needs no right.
    attributes = struct.pack("3Q", files, network, scopes)
    ruleset = kernel.call("landlock_create_ruleset", attributes, len(attributes), 0)
    for path, rights in _grants(fence, handled).items():
        with suppress(FileNotFoundError, PermissionError):
            _grant(ruleset, path, rights)
    for port in ports or ():
        kernel.call("landlock_add_rule", ruleset, _NET_PORT, struct.pack("2Q", _CONNECT_TCP, port), 0)
    kernel.drop_privileges()
    kernel.call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _grants(fence: Fence, handled: int) -> dict[str, int]:
    rules, reading = fence.rules, _EXECUTE | _READ_FILE
    writing = handled & ~(reading | _READ_DIR | _MAKE_CHAR | _MAKE_BLOCK)
    folders = {path: access for path, access in rules.items() if path.is_dir()}
    grants = dict.fromkeys(map(str, fence.listed), _READ_DIR)
    for rights, needed, bearing in (
        (reading, Access.READ, rules),
        (_READ_DIR, Access.READ, folders),
        (writing, Access.WRITE, rules),
    ):
        for path in _around({str(path): access >= needed for path, access in bearing.items()}):
            grants[path] = grants.get(path, 0) | rights
    return grants


def _around(is_granted: Mapping[str, bool]) -> Iterator[str]:
    """The fewest paths that hold all that is granted, and nothing else."""
    above = {str(folder) for path, granted in is_granted.items() if not granted for folder in Path(path).parents}
    left = [os.sep, *(path for path, granted in is_granted.items() if granted)]
    for path in left:
        if path not in above:
            yield path
            continue
        with suppress(OSError), os.scandir(path) as entries:
            left += [each.path for each in entries if each.path not in is_granted]


def _grant(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        mode = os.fstat(descriptor).st_mode
        rights &= -1 if stat.S_ISDIR(mode) else _OF_A_FILE
        if rights and not stat.S_ISLNK(mode):  # What a link leads to has the rights of its own place.
            with suppress(OSError):  # Landlock takes no rule for some, such as a namespace. Those stay closed.
                kernel.call("landlock_add_rule", ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
