"""Have glibc hand freed memory back to the system.

By default it keeps freed buffers up to the size of the largest so far, has a heap for each thread, and keeps whatever
lies below a block that is in use.
"""

import asyncio
import ctypes
import platform
import time
from collections.abc import Callable
from functools import cache

LOOK_SECONDS = 1.0
IDLE_SHARE = 0.03
"""Of a core."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 2**20


def configure() -> None:
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)  # As glibc itself would pair them.
        glibc.mallopt(_M_ARENA_MAX, 1)  # Python's threads take turns anyway.


async def trim_after_work(free: Callable[[], None]) -> None:
    """`free` is called first."""
    has_worked = True
    while True:
        before = time.process_time()
        await asyncio.sleep(LOOK_SECONDS)
        if time.process_time() - before > IDLE_SHARE * LOOK_SECONDS:
            has_worked = True
        elif has_worked:
            free()
            if glibc := _glibc():
                await asyncio.to_thread(glibc.malloc_trim, 0)
            has_worked = False


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
