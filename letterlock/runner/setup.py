"""What the user asks of a runner, checked before any task is claimed."""

import os
import shlex
import shutil
import sysconfig
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from letterlock.runner import git_config
from letterlock.runner.connections import Connections
from letterlock.runner.repository import Repository
from letterlock.runner.ways import Way
from letterlock_client.models import ClaimRequest
from letterlock_client.models.tasks import MOST_REQUIRED
from letterlock_client.redaction import without_secrets
from letterlock_hub.errors import CannotStart
from letterlock_ops.confinement import Confinement

OnPlainText = Literal["hold", "escalate", "send"]
WorktreePer = Literal["task", "conversation"]

COMMITTED = "committed"
"""The check that a runner with worktrees adds, so that no task is done before its work is on its branch."""
_SCRIPT_START_BYTES = 1024
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ")


@dataclass(frozen=True)
class Environment:
    variables: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)
    """The values that were passed on by name. They are blanked in whatever is stored."""

    @classmethod
    def of(cls, added: Iterable[str]) -> "Environment":
        """Each addition is NAME, to pass our own value on, or NAME=VALUE."""
        variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        secrets = []
        for addition in added:
            name, has_value, value = addition.partition("=")
            if not has_value:
                if name not in os.environ:
                    raise CannotStart("--env names a variable that is not set. Export it, or write NAME=VALUE.")
                secrets.append(value := os.environ[name])
            if not name or name.startswith("LETTERLOCK_") or without_secrets(value) != value:
                raise CannotStart(
                    "--env takes NAME or NAME=VALUE, but no LETTERLOCK_ variable and no token of the hub's. "
                    "The command gets a task token of its own."
                )
            variables[name] = value
        # Last, so that the child finds `letterlock` and yet its own `python`.
        variables["PATH"] = os.pathsep.join([variables.get("PATH", os.defpath), sysconfig.get_path("scripts")])
        return cls(variables, secrets)

    def command(self, words: Sequence[str], *, in_worktree: bool = False) -> list[str]:
        """Return it with its program's full path, unless that is a relative one to look for `in_worktree`."""
        if not words:
            raise CannotStart("A command is empty. Give one as in: letterlock run -- python agent.py")
        if any(without_secrets(word) != word for word in words):
            raise CannotStart("A command holds a token of the hub's. Leave it out: it gets a task token of its own.")
        if in_worktree and os.sep in words[0] and not Path(words[0]).is_absolute():
            return list(words)
        if (program := shutil.which(words[0], path=self.variables["PATH"])) is None:
            if Path(words[0]).is_file():
                raise CannotStart(f"Cannot run {words[0]}. Make it executable and give its path, as in ./agent.sh.")
            raise CannotStart(f"There is no command {words[0]}. Check its spelling and PATH; no shell is used.")
        self._require_interpreter(program)
        return [str(Path(program).absolute()), *words[1:]]

    def command_line(self, line: str, flag: str, *, in_worktree: bool = False) -> list[str]:
        """Split as a shell would, but with nothing expanded."""
        try:
            return self.command(shlex.split(line), in_worktree=in_worktree)
        except ValueError as error:
            raise CannotStart(f"{flag}: {error}. Check its quotes.") from None

    def checks(self, given: Iterable[str], *, in_worktree: bool) -> dict[str, list[str]]:
        """Each is NAME=COMMAND."""
        checks: dict[str, list[str]] = {}
        for each in given:
            name, has_command, line = each.partition("=")
            if not has_command or not _is_check_name(name):
                raise CannotStart('--check takes NAME=COMMAND, as in "tests=make test". A name is short, with no /.')
            if name == COMMITTED:
                raise CannotStart(f"The check `{COMMITTED}` is the runner's own. Give yours another name.")
            if name in checks:
                raise CannotStart(f"--check {name} is given twice. Give each command a name of its own.")
            checks[name] = self.command_line(line, "--check", in_worktree=in_worktree)
        return checks

    def _require_interpreter(self, program: str) -> None:
        """A script that cannot start would spend the attempts of every task in the queue."""
        try:
            with Path(program).open("rb") as file:
                start = file.read(_SCRIPT_START_BYTES)
        except OSError:
            return  # A binary may be run without being readable.
        if b"\0" in start:
            return
        line = os.fsdecode(start.partition(b"\n")[0])
        if not line.startswith("#!") or not (words := line[2:].split()):
            raise CannotStart(f"{program} must start with a line such as #!/bin/sh, with no byte-order mark before it.")
        if line.endswith("\r"):
            raise CannotStart(f"{program} has Windows line endings. Save it with Unix ones.")
        through_env = len(words) == 2 and Path(words[0]).name == "env" and not words[1].startswith("-")
        for name in words if through_env else words[:1]:
            if shutil.which(name, path=self.variables["PATH"]) is None:
                raise CannotStart(f"There is no command {name}, which the first line of {program} names.")


@dataclass(frozen=True)
class Command:
    words: list[str]
    way: Way


@dataclass(frozen=True)
class Setup:
    commands: list[Command]
    """The first, and then its fallbacks."""
    environment: Environment
    connections: Connections
    confinement: Confinement
    instructions: str
    timeout: float
    writes_mcp_config: bool
    on_plain_text: OnPlainText
    checks: dict[str, list[str]]
    """How each is run, if a task requires it."""
    requires: list[str]
    """The checks that are added to every task."""
    rounds: int
    check_timeout: float
    repository: Repository | None
    preparation: list[str] | None
    rescue_agent: str | None
    worktree_per: WorktreePer = "task"

    def require_reach(self) -> None:
        """Of the places where the commands work, and of their programs."""
        require = self.confinement.require_open
        if self.repository:
            require("The folder of the worktrees", self.repository.root, "Choose another with --worktree-root.")
            require("The repository", self.repository.common, "Move it elsewhere.")
            if self.connections.git_urls:
                git_config.require_plain_remotes(self.repository.git, self.connections.git_urls)
        else:
            require("The working directory", Path.cwd(), "Start the runner in another.")
        for words in [*(each.words for each in self.commands), *self.checks.values(), self.preparation]:
            if words and Path(words[0]).is_absolute():
                require("A command", Path(words[0]), "Move it elsewhere, or name it with --allow-read.")


def required(names: Sequence[str], checks: dict[str, list[str]], *, in_worktree: bool) -> list[str]:
    for name in names:
        if name not in checks:
            raise CannotStart(f"--require {name} has no command. Add --check {shlex.quote(f'{name}=COMMAND')}.")
    if len(every := list(dict.fromkeys([*names, *([COMMITTED] if in_worktree else [])]))) > MOST_REQUIRED:
        raise CannotStart(f"A runner may require {MOST_REQUIRED} checks, counting the one that --worktree adds.")
    return every


def _is_check_name(name: str) -> bool:
    try:
        ClaimRequest(requires=[name])
    except ValueError:
        return False
    return True
