"""A task's or a conversation's worktree and branch. Only its id names them, and no file goes before it is committed."""

import logging
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace

from letterlock.runner.git import GitFault, locked, locked_in_turn, made, to_the_end
from letterlock.runner.repository import Repository, branch_of

log = logging.getLogger(__name__)


class MergeConflict(GitFault):
    pass


class Worktree:
    def __init__(self, repository: Repository, task_id: str, conversation_id: str | None = None) -> None:
        """With a conversation, its tasks take turns on one branch."""
        self._name = name = conversation_id or task_id
        self.branch, self.path = branch_of(name), repository.root / name
        self._repository, self._task_id, self._ref = repository, task_id, f"refs/heads/{self.branch}"
        self._own = repository.common / "worktrees" / name
        # A half-made or half-removed worktree lacks it. Saving one would commit the loss of its files.
        self._whole = self._own / "letterlock-whole"
        self._prepared = self._own / "letterlock-prepared"
        self.was_kept = False
        """It is left from an earlier attempt, with all that its commands wrote."""
        # Spelled out, since git would look in the folders above if a command removed `.git`.
        place = ("-C", str(self.path), f"--git-dir={self._own}", f"--work-tree={self.path}")
        self._git = replace(repository.git, place=place)

    @asynccontextmanager
    async def held(self, depends_on: Sequence[str], parent: str | None) -> AsyncIterator[None]:
        """However this ends, what is in the worktree is committed, or else the worktree stays."""
        with ExitStack() as stack:
            # A task that waits may be claimed again, or let the next one be, before its command has exited.
            await locked_in_turn(stack, self._repository.lock(self._name))
            try:
                await to_the_end(lambda: self.open(depends_on, parent))
                yield
            finally:
                await to_the_end(self.close)

    def open(self, depends_on: Sequence[str], parent: str | None) -> None:
        repository = self._repository
        repository.note_branch(self._task_id, self._name)
        needed = {other: tip for other in depends_on if (tip := repository.tip(other))}
        self.close()  # If a runner died here, what its command left is saved first.
        self.was_kept = self._is_whole
        if self.was_kept:
            self.save()
        else:
            self._add(next(iter(needed.values()), None) or (repository.tip(parent) if parent else None))
        for other, tip in needed.items():
            self._merge(repository.branch(other), tip)

    @asynccontextmanager
    async def at_base(self) -> AsyncIterator[None]:
        """Meanwhile a new worktree holds only the base, as the branch last knew it. Ignored files outlast this."""
        has_left = await to_the_end(self._leave_branch)
        try:
            yield
        finally:
            if has_left:
                await to_the_end(self._return_to_branch)

    @property
    def is_prepared(self) -> bool:
        return self._prepared.exists()

    def note_prepared(self) -> None:
        with suppress(OSError):
            made(self._prepared).close()

    def save(self) -> str:
        """Commit all that git does not ignore to the task's branch, wherever HEAD was left. Return the commit."""
        git = self._git
        for stale in (self._own / "index.lock", self._own / "HEAD.lock", self._repository.common / f"{self._ref}.lock"):
            stale.unlink(missing_ok=True)  # Left by a command that was killed.
        git("add", "--all")
        tree = git("write-tree")
        heads = [found for ref in (self._ref, "HEAD", "MERGE_HEAD") if (found := git.commit(ref))]
        parents = git("merge-base", "--independent", *heads).split() if heads else []
        if len(parents) == 1 and git("rev-parse", f"{parents[0]}^{{tree}}") == tree:
            commit = parents[0]
        else:
            options = [word for each in parents for word in ("-p", each)]
            commit = git("commit-tree", *options, "-m", f"Save the work of {self._task_id}", tree)
        git("update-ref", self._ref, commit)
        git("symbolic-ref", "HEAD", self._ref)
        git("merge", "--quit")
        return commit

    def restore(self, commit: str) -> None:
        """Drop what the checks left, so that the branch is what they checked."""
        self._git("symbolic-ref", "HEAD", self._ref)
        self._git("reset", "--quiet", "--hard", commit)
        self._git("clean", "--quiet", "--force", "-d")

    def close(self) -> None:
        if not self._is_whole:
            return
        try:
            self.save()
            with locked(self._repository.lock("worktrees"), wait=True):
                self._whole.unlink()
                # Never forced: git refuses if a repository inside it may hold work of its own.
                self._repository.git("worktree", "remove", str(self.path))
        except (GitFault, OSError) as fault:
            log.warning("The worktree %s is kept. %s", self.path, fault)
            with suppress(OSError):
                made(self._whole).close()

    @property
    def _is_whole(self) -> bool:
        return self._whole.exists() and self.path.is_dir()

    def _leave_branch(self) -> bool:
        start = self._base()
        with suppress(GitFault):  # The two may share no history.
            start = self._git("merge-base", start, self._ref)
        if start == self._git.commit(self._ref):
            return False
        self._whole.unlink(missing_ok=True)
        self._git("checkout", "--quiet", "--force", "--detach", start)
        self._git("clean", "--quiet", "--force", "--force", "-dx")
        return True

    def _return_to_branch(self) -> None:
        self._git("checkout", "--quiet", "--force", self.branch, "--")
        made(self._whole).close()

    def _base(self) -> str:
        if not (commit := self._repository.git.commit(self._repository.base)):
            raise GitFault(f"The base, {self._repository.base}, is no longer a commit.")
        return commit

    def _add(self, start: str | None) -> None:
        repository, git = self._repository, self._repository.git
        # Two of git's own worktree commands at once can read each other's half-written files.
        with locked(repository.lock("worktrees"), wait=True):
            if self.path.exists():
                aside = self.path.rename(self.path.with_suffix(f".broken-{uuid.uuid4().hex[:8]}"))
                log.warning("%s was no sound worktree. Its files are kept in %s.", self.path, aside)
            if self._own.exists():
                git("worktree", "remove", "--force", "--force", str(self.path))
            if not repository.tip(self._name):
                git("branch", self.branch, start or self._base())
            git("worktree", "add", "--quiet", str(self.path), self.branch)
            made(self._whole).close()

    def _merge(self, branch: str, tip: str) -> None:
        try:
            self._git("merge", "--ff", "--no-verify-signatures", "--no-edit", "-m", f"Merge {branch}", tip)
        except GitFault:
            if not (files := self._git("diff", "--name-only", "--diff-filter=U").splitlines()):
                raise
            self._git("merge", "--abort")
            raise MergeConflict(
                f"Its dependency's branch {branch} conflicts with {self.branch} in {', '.join(files)}. "
                "Merge the first into the second yourself, and retry the task."
            ) from None
