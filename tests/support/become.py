"""Run a program as another user, or on a system that refuses a call: become.py USER REFUSED PROGRAM...

Started by root, it gives the program a /dev and a host name of its own, so that no test can touch the machine's.
"""

import ctypes
import errno
import os
import platform
import stat
import struct
import sys
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)
REFUSALS = {
    "namespaces": ({"x86_64": 272, "aarch64": 97}[platform.machine()], errno.EPERM),
    "landlock": (444, errno.ENOSYS),
}
BIND, PRIVATE = 0x5000, 0x44000


def must(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source, target, kind=b"", flags=0):
    must(libc.mount(os.fsencode(source), os.fsencode(target), kind, flags, b"mode=755"))


def own_devices():
    mount("dev", "/dev", b"tmpfs")
    for name, minor in (("null", 3), ("zero", 5), ("urandom", 9)):
        os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(1, minor))
        Path("/dev", name).chmod(0o666)
    os.mknod("/dev/disk", stat.S_IFBLK | 0o600, os.makedev(240, 0))  # No driver has this number.
    Path("/dev/stdin").symlink_to("/proc/self/fd/0")


def show_to_all(paths):
    """The interpreter may be in /root. Only these paths of such a folder are shown."""
    opened = {path: os.open(path, os.O_PATH) for path in paths}
    for path in sorted(paths):
        if shut := next((each for each in reversed(path.parents) if is_shut(each)), None):
            mount("shown", shut, b"tmpfs")
        if not path.exists():
            path.mkdir(parents=True)
            mount(f"/proc/self/fd/{opened[path]}", path, flags=BIND)


def is_shut(folder):
    return folder.exists() and not folder.stat().st_mode & stat.S_IXOTH


def refuse(number, error):
    """With a seccomp filter, as a container does."""
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50000 | error), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    if os.geteuid():
        must(libc.prctl(38, 1, 0, 0, 0))
    must(libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0))


if __name__ == "__main__":
    user, refused, *program = sys.argv[1:]
    if os.geteuid() == 0:
        os.umask(0o022)
        must(libc.unshare(0x20000 | 0x4000000))
        mount("none", "/", flags=PRIVATE)
        own_devices()
    if refused:
        refuse(*REFUSALS[refused])
    if int(user) != os.geteuid():
        show_to_all({Path(each).resolve() for each in (sys.base_prefix, sys.prefix, Path(__file__).parents[2])})
        os.setgroups([])
        os.setgid(int(user))
        os.setuid(int(user))
    os.execv(program[0], program)
