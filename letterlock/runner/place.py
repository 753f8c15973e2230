"""Where an attempt's commands run, and how long they have left."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from letterlock.runner.worktree import Worktree
from letterlock_client.models import Task

RESERVE_SECONDS = 30.0
"""Of a task's time limit, for saving its work and opening its rescue. Never more than a quarter."""


class Place:
    def __init__(
        self, task: Task, worktree: Worktree | None, traceparent: str | None, is_leaving: Callable[[], bool]
    ) -> None:
        self.is_leaving = is_leaving
        self.folder: Path | None = None
        self.variables = {"LETTERLOCK_TASK": task.id}
        if task.conversation:
            self.variables["LETTERLOCK_CONVERSATION"] = task.conversation
        if traceparent:
            self.variables["TRACEPARENT"] = traceparent
        self._deadline = math.inf
        if worktree:
            self.folder = worktree.path
            self.variables["LETTERLOCK_BRANCH"] = worktree.branch
            self._deadline = time.monotonic() + task.time_limit - min(RESERVE_SECONDS, task.time_limit / 4)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def at_most(self, seconds: float) -> float:
        return min(seconds, self._deadline - time.monotonic())
