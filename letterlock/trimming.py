"""Hand freed memory back to the system when work has ended. glibc keeps whatever lies below a block that is in use."""

import asyncio
import ctypes
import time

LOOK_SECONDS = 1.0
IDLE_SHARE = 0.03
"""Of a core."""


async def whenever_idle() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        has_worked = True
        while True:
            before = time.process_time()
            await asyncio.sleep(LOOK_SECONDS)
            if time.process_time() - before > IDLE_SHARE * LOOK_SECONDS:
                has_worked = True
            elif has_worked:
                await asyncio.to_thread(trim, 0)
                has_worked = False
    await asyncio.Future()
