"""Prefixed ids that sort by creation and cannot be guessed."""

import os
import threading
import time

_lock = threading.Lock()
_last_tick = 0


def new_id(prefix: str) -> str:
    global _last_tick
    with _lock:
        _last_tick = tick = max(_last_tick + 1, time.time_ns() // 1000)
    return f"{prefix}_{tick:013x}{os.urandom(7).hex()}"


def creation_order(row_id: str) -> str:
    """By this, ids of different kinds sort by creation too."""
    return row_id.partition("_")[2]
