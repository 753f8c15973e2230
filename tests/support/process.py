"""A real `letterlock serve`, with its real workers and clock, that a test may kill."""

import os
import subprocess
import sys

from letterlock.testing.process import ANY_PORTS, ServedHub, variables
from tests.support.hub import Controls
from tests.support.waiting import until
from tests.support.warm import starter

__all__ = ["ANY_PORTS", "LETTERLOCK", "HubProcess", "environment", "popen", "run"]

LETTERLOCK = [sys.executable, "-m", "letterlock"]
popen = starter.popen


def environment(base=None, /, **settings):
    return {**(base or os.environ), **variables(**settings)}


def run(*arguments, **settings):
    """Run a command that is expected to end by itself."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with popen([*LETTERLOCK, *arguments], env=environment(**settings), **pipes) as process:
        try:
            printed = process.communicate(timeout=60)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, *printed)


class HubProcess(Controls, ServedHub):
    command, variables = LETTERLOCK, None

    def __init__(self, folder, provider=None, **settings):
        super().__init__(folder, **settings)
        self.provider = provider

    @property
    def environment(self):
        return environment(self.variables, **self.settings)

    def furnish(self, **channel):
        """Add agent `triage` and channel `support` at help@hub.test, open to anyone."""
        self.agent = self.add_agent("triage")
        self.add_channel("support", "help@hub.test", **channel)
        return self

    def settled(self, action, state):
        """Wait until the workers have brought an action to this state."""
        return until(lambda: (now := self.action(action))["state"] == state and now)
