"""A real `letterlock up`, which a test may stop, kill and start again."""

import json
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx

from letterlock.testing.api import PLAIN_HTTP, Remote
from letterlock.testing.process import apart
from tests.support.model import Turn
from tests.support.process import LETTERLOCK, popen


class Up(Remote):
    def __init__(self, folder, command=LETTERLOCK, **settings):
        self.home, self._log, self.command = folder / "home", folder / "up.log", command
        self.environment = apart(home=self.home, http="127.0.0.1:0", **settings)
        self.token = None

    @property
    def log(self):
        """Standard error, of the latest start."""
        return self._log.read_text()

    @contextmanager
    def started(self, *arguments, cwd=None, **variables):
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log, "text": True}
            command = [*self.command, "up", "--json", *map(str, arguments)]
            options = {"cwd": cwd} if cwd else {}
            self.process = popen(command, env=self.environment | variables, **pipes, **options)
        with self.process:
            try:
                yield
            finally:
                with suppress(ProcessLookupError):
                    self.process.kill()
                print(self.log)  # Shown with a failure.

    @contextmanager
    def running(self, *arguments, **variables):
        """Yield the first line that it prints."""
        with self.started(*arguments, **variables):
            first = self.process.stdout.readline()
            assert first, self.log
            self.more = json.loads(self.process.stdout.readline())
            self.url, self.token = self.more["url"], self.more["token"] or self.token
            with httpx.Client(base_url=self.url, **PLAIN_HTTP) as self.http:
                self.owner = self.api(self.token)
                yield json.loads(first)

    def refusal(self, *arguments, **variables):
        with self.started(*arguments, **variables):
            assert (self.process.wait(60), self.process.stdout.read()) == (1, "")
        return self.log.splitlines()[-1]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


def answering(text, **more):
    """A model's turn that replies."""
    return Turn(tool="send_reply", text=text, **more)


def on(provider):
    """The options and the variables with which `up` reaches a local chat provider."""
    channel = provider.channel()
    options = [
        "--channel",
        channel["kind"],
        *(f"--setting={key}={value}" for key, value in channel["settings"].items()),
    ]
    return options, {f"{channel['kind']}_{name}".upper(): value for name, value in channel["secrets"].items()}
