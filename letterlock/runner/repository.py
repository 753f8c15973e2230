"""The repository of `--worktree`. The runner adds branches and worktrees to it, and changes nothing else."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from letterlock.runner.git import Git, GitFault
from letterlock_hub.errors import CannotStart
from letterlock_ops.confinement import Confinement


def branch_of(name: str) -> str:
    """`name` is the id of a task or of a conversation."""
    if not re.fullmatch(r"(tsk|cnv)_[0-9A-Za-z]+", name):
        raise GitFault("The hub gave an id that cannot name a branch.")
    return f"letterlock/{name}"


@dataclass(frozen=True)
class Repository:
    git: Git
    common: Path
    """The git directory that all its worktrees share."""
    root: Path
    """The folder that holds the tasks' worktrees."""
    base: str

    @classmethod
    def at(
        cls,
        path: Path,
        variables: Mapping[str, str],
        base: str | None,
        root: Path | None,
        confinement: Confinement,
    ) -> "Repository":
        git = Git(variables, confinement, ("-C", str(path := path.resolve())))
        try:
            common = (path / git("rev-parse", "--git-common-dir")).resolve()
            has_files = git("rev-parse", "--is-inside-work-tree") == "true"
            top = Path(git("rev-parse", "--show-toplevel")) if has_files else common
        except GitFault as fault:
            raise CannotStart(f"--worktree needs a git repository. {fault}") from None
        if top != path:
            raise CannotStart(f"--worktree takes the top folder of a repository, but {path} is inside {top}.")
        if git.commit(base := base or "HEAD") is None:
            raise CannotStart(f"{base} is no commit of {path}. Make a first commit, or give another --base.")
        if git.commit("refs/heads/letterlock"):
            raise CannotStart("The branch `letterlock` is in the way of the tasks' branches, letterlock/ID. Rename it.")
        root = (root or path.with_name(f"{path.name}.worktrees")).resolve()
        if root.is_relative_to(path):
            raise CannotStart("--worktree-root must be outside the repository, whose files are never touched.")
        try:
            root.mkdir(parents=True, exist_ok=True)
            (common / "letterlock").mkdir(exist_ok=True)
        except OSError as error:
            raise CannotStart(f"Cannot make {error.filename} for the worktrees: {error.strerror}.") from None
        return cls(git, common, root, base)

    def branch(self, name: str) -> str:
        """Of a conversation, or the one on which a task works."""
        own = branch_of(name)
        with suppress(OSError):
            return branch_of(str(self._pointer(name).readlink()))
        return own

    def tip(self, name: str) -> str | None:
        """None if the task or the conversation has no branch here."""
        return self.git.commit(f"refs/heads/{self.branch(name)}")

    def note_branch(self, task_id: str, name: str) -> None:
        """For the jobs that follow on from a task. A link is written at once, and keeps no deleted branch alive."""
        if self.branch(task_id) == branch_of(name):
            return
        try:
            self._pointer(task_id).unlink(missing_ok=True)
            if name != task_id:
                self._pointer(task_id).symlink_to(name)
        except OSError as error:
            raise GitFault(f"Cannot write {self._pointer(task_id)}: {error.strerror}.") from None

    def _pointer(self, task_id: str) -> Path:
        return self.common / "letterlock" / f"{task_id}.branch"

    def lock(self, name: str) -> Path:
        return self.common / "letterlock" / f"{name}.lock"
