"""One attempt at a task: each command in turn, until one has done it, or it is clear that a person must."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

from letterlock.runner import checks, plain_text, rescue, runs, wording
from letterlock.runner.git import GitFault, to_the_end
from letterlock.runner.place import Place
from letterlock.runner.runs import Run
from letterlock.runner.setup import COMMITTED, Command, Setup
from letterlock.runner.stoppages import Watch
from letterlock.runner.worktree import MergeConflict, Worktree
from letterlock_client import routes
from letterlock_client.errors import ApiError
from letterlock_client.models import Call, Identity
from letterlock_client.redaction import as_reason
from letterlock_client.work import AsyncWork


@dataclass(frozen=True)
class Fault:
    words: str
    spent: Literal["time", "rounds"] | None = None
    """The budget that ran out."""
    is_put_off: bool = False
    is_over_budget: bool = False
    """A connection's budget refused one of its calls."""


class Attempt:
    def __init__(self, setup: Setup, work: AsyncWork, is_leaving: Callable[[], bool]) -> None:
        self._setup, self._work = setup, work
        shared_in = work.task.conversation if setup.worktree_per == "conversation" else None
        self._worktree = Worktree(setup.repository, work.task.id, shared_in) if setup.repository else None
        self._place = Place(work.task, self._worktree, work.claim.traceparent, is_leaving)
        self._checks = [name for name in work.claim.requires if not (self._worktree and name == COMMITTED)]
        self._has_run = False

    async def make(self) -> None:
        """Return once the lease has ended."""
        work, confinement = self._work, self._setup.confinement
        if confinement.method.confines or confinement.lack:  # The hub may have started, or moved, since we last asked.
            confinement.learn(Identity.model_validate(await work._agent.call(routes.me())).private_paths)
        if unknown := [name for name in self._checks if name not in self._setup.checks]:
            await work.fail(as_reason(wording.NO_COMMAND.format(names=", ".join(unknown))), retry=False)
        elif not self._worktree:
            await self._try_each()
        else:
            try:
                async with self._worktree.held(work.task.depends_on, work.task.parent):
                    if await self._set_up(self._worktree):
                        await self._try_each()
            except GitFault as fault:
                await work.fail(as_reason(str(fault)), retry=not isinstance(fault, MergeConflict))

    async def _set_up(self, worktree: Worktree) -> bool:
        """If the commands' network is closed, it has the network only while the worktree holds nothing of theirs."""
        setup, is_closed = self._setup, self._setup.confinement.network is not None
        if not setup.preparation or (is_closed and worktree.was_kept and worktree.is_prepared):
            return True
        async with worktree.at_base() if is_closed and not worktree.was_kept else nullcontext():
            found = await checks.run(setup, self._place, setup.preparation, keeps_network=not worktree.was_kept)
        if found.passed:
            worktree.note_prepared()
        else:
            why = wording.setup_failed(found.evidence["exit_status"], found.evidence["output"])
            await self._work.fail(as_reason(why))
        return found.passed

    async def _try_each(self) -> None:
        faults = []
        for command in self._setup.commands:
            if (fault := await self._try(command)) is None:
                return
            faults.append(fault)
            if self._place.is_out_of_time:
                break
        why, spent = "; ".join(each.words for each in faults) + ".", {each.spent for each in faults}
        if any(each.is_over_budget for each in faults):
            await self._work.fail(as_reason(why))  # The hub puts it off until the next day, or tells a person.
        elif self._worktree and any(spent):
            await to_the_end(self._worktree.save)
            branch = self._worktree.branch
            rescued = await rescue.open_for(self._work, branch, self._setup.rescue_agent)
            await self._work.fail(as_reason(f"{why} Its work is on {branch}. {rescued}"), retry=False)
        elif any(each.is_put_off for each in faults) and not any(spent):
            await self._work.release(back_off=True)
        else:
            await self._work.fail(as_reason(why), retry="rounds" not in spent)

    async def _try(self, command: Command) -> Fault | None:
        """Return what went wrong, or None if the lease has ended."""
        unsent: Run | None = None
        rounds = 0
        while not self._place.is_out_of_time:
            run, watch = await self._run(command, unsent)
            if self._work._lease.ended:
                return None
            if await self._work._is_superseded():
                await self._work.fail(wording.SUPERSEDED)  # The hub counts no attempt, and offers it again at once.
                return None
            if await self._waits(watch, is_unfinished=run.end.outcome != "succeeded"):
                return None
            if run.end.outcome != "succeeded":
                return _fault_of(run, await watch.refused())
            # Asked before the checks, which need not run while a reply is owed.
            refusal = plain_text.left_unsent(self._work.claim, run, unsent) or await self._complete()
            if refusal and refusal.code == "reply_owed" and await self._waits(watch, is_unfinished=True):
                return None
            if refusal and refusal.code == "reply_owed" and unsent:
                refusal = await self._complete_with_text(plain_text.better(run, unsent))
            if refusal and refusal.code == "contract_unmet":
                if failed := await self._check():
                    if (rounds := rounds + 1) >= self._setup.rounds:
                        return Fault(wording.still_failing(failed, rounds, run.manifest), "rounds")
                    unsent = None
                    continue
                refusal = await self._complete()
            if refusal is None:
                return None
            if refusal.code != "reply_owed":
                return Fault(refusal.detail)
            unsent = run
        return Fault("The task's time limit ran out", "time")

    async def _waits(self, watch: Watch, *, is_unfinished: bool) -> bool:
        if call := await watch.awaited(is_unfinished=is_unfinished):
            await self._work._lease.end(routes.wait, call=call.id)
        return call is not None

    async def _complete_with_text(self, run: Run) -> ApiError | None:
        """As `_complete`, but it never leaves a reply owed."""
        await plain_text.settle(self._work, run, self._setup.on_plain_text)
        if self._work._lease.ended:
            return None
        if (refusal := await self._complete()) and refusal.code == "reply_owed":
            await plain_text.escalate(self._work, run, "Its text was cancelled, or could not be delivered.")
            return None
        return refusal

    async def _complete(self) -> ApiError | None:
        """Try to complete the task. Return the refusal, if it is one that more work could mend."""
        try:
            await self._work.complete()
        except ApiError as error:
            if error.code in ("blocked_by_filter", "reply_owed", "push_owed", "contract_unmet"):
                return error
            raise
        return None

    async def _check(self) -> list[str]:
        """Return the names of those that failed."""
        if not (worktree := self._worktree):
            return await self._run_checks()
        commit = await to_the_end(worktree.save)
        await self._work.check(COMMITTED, True, {"branch": worktree.branch, "commit": commit})
        try:
            return await self._run_checks()
        finally:
            if self._checks:
                await to_the_end(lambda: worktree.restore(commit))

    async def _run_checks(self) -> list[str]:
        failed = []
        for name in self._checks:
            found = await checks.run(self._setup, self._place, self._setup.checks[name])
            await self._work.check(name, found.passed, found.evidence)
            if not found.passed:
                failed.append(name)
        return failed

    async def _run(self, command: Command, unsent: Run | None) -> tuple[Run, Watch]:
        work, setup = self._work, self._setup
        if self._has_run:
            work.claim = (await work._lease.reread()).model_copy(update={"token": work.claim.token})
        self._has_run = True
        branch = self._worktree.branch if self._worktree else None
        rules = wording.rules(work.claim, command.way, setup.on_plain_text, branch, setup.connections.git_urls)
        prompt = work.prompt(setup.instructions, rules)
        if unsent:
            prompt.instruct("Reminder", wording.reminder(work.claim, command.way), "reminder", "hub")
            prompt.quote("What you printed", [(plain_text.shown(unsent), unsent.manifest, unsent.manifest)], "agent")
        watch = await Watch.begin(work)
        run = await runs.run(setup, work, self._place, command.words, prompt)
        await work.heartbeat()  # Which tells whether the command has ended the lease itself.
        return run, watch


def _fault_of(run: Run, refused: list[Call]) -> Fault:
    words = f"{run.fault}{wording.after_refusal(refused[-1]) if refused else ''}"
    is_over_budget = any(each.reason == "over_budget" for each in refused)
    return Fault(words, "time" if run.end.outcome == "timed_out" else None, run.is_put_off, is_over_budget)
