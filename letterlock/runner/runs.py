"""One run of one command on a task: its environment, its prompt and its manifest."""

import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from letterlock.runner import files, printed, sessions
from letterlock.runner.child import CUT, Child
from letterlock.runner.place import Place
from letterlock.runner.reports import Report
from letterlock.runner.setup import Setup
from letterlock.runner.ways import MCP_PLACEHOLDER
from letterlock_client import routes
from letterlock_client.errors import ApiError
from letterlock_client.models import RunEnd
from letterlock_client.prompt import Prompt
from letterlock_client.redaction import storable, without_secrets
from letterlock_client.work import AsyncWork
from letterlock_hub.errors import LeaseLost

LAST_WORDS_SECONDS = 1.0


@dataclass(frozen=True)
class Run:
    command: Sequence[str]
    manifest: str
    end: RunEnd
    is_cut: bool
    """Only the start and the end of its standard output were kept."""

    @property
    def is_put_off(self) -> bool:
        return self.end.outcome == "failed" and self.end.exit_status == os.EX_TEMPFAIL

    @cached_property
    def words(self) -> str:
        """Its final text or, if that `is_too_long`, the end of it."""
        return storable(printed.final_text(self._last_output))

    @property
    def is_too_long(self) -> bool:
        return self.is_cut and not printed.final_text(self._last_output, is_whole=False)

    @property
    def _last_output(self) -> str:
        """An answer before the cut may not be the final one."""
        return CUT.split(self.end.stdout)[-1] if self.is_cut else self.end.stdout

    @property
    def fault(self) -> str:
        what = {"timed_out": "ran out of time", "flooded": "printed too much"}.get(
            self.end.outcome, f"ended with status {self.end.exit_status}" if self.end.exit_status else "failed"
        )
        return f"{Path(self.command[0]).name} {what} (manifest {self.manifest})"


async def run(setup: Setup, work: AsyncWork, place: Place, command: Sequence[str], prompt: Prompt) -> Run:
    secrets = setup.environment.secrets
    own = {"LETTERLOCK_TOKEN": work.claim.token, **place.variables}
    if work.claim.requires:
        own["LETTERLOCK_CHECKS_FOLLOW"] = "1"
    with setup.confinement.cell() as cell:
        hub_url = own["LETTERLOCK_URL"] = cell.hub_url or work._lease.hub.url
        # Beside TMPDIR, since Codex puts none of its helper programs inside that.
        own |= setup.connections.variables(hub_url, work.claim.token, cell.temporary.parent)
        own[files.VARIABLE] = str(cell.files)
        await files.lay_out(work, cell.files, prompt)
        manifest = await work.begin_run(prompt, [storable(without_secrets(word, secrets)) for word in command])
        words = list(command)
        if setup.writes_mcp_config or any(MCP_PLACEHOLDER in word for word in command):
            path = own["LETTERLOCK_MCP_CONFIG"] = _write_mcp_config(cell.temporary / "mcp.json", hub_url, work)
            words = [word.replace(MCP_PLACEHOLDER, path) for word in command]
        variables, in_new_folder = setup.environment.variables | own, setup.connections.replaces_claudes_folder
        async with sessions.held(words, work.claim, variables, in_new_folder=in_new_folder) as session:
            child = Child(session.words, variables, cell, place.folder, place.is_leaving)
            try:
                await child.run(str(prompt), place.at_most(setup.timeout))
            except asyncio.CancelledError:
                with suppress(TimeoutError, ApiError):
                    await asyncio.wait_for(work.finish_run(manifest, _end_of(child, secrets)), LAST_WORDS_SECONDS)
                raise
            end = await _judged(setup, work, _end_of(child, secrets))
            session.is_sound = end.outcome == "succeeded"
    await work.finish_run(manifest, end)
    return Run(command, manifest, end, child.stdout.is_cut)


async def _judged(setup: Setup, work: AsyncWork, end: RunEnd) -> RunEnd:
    is_refused = end.outcome == "failed" and setup.connections.has_a_model and _quotes_lease_lost(end)
    if is_refused and await _has_ended_its_task(work):
        # A harness asks its model once more after the tool that ends the task, and its key has died by then.
        return end.model_copy(update={"outcome": "succeeded"})
    return end


def _quotes_lease_lost(end: RunEnd) -> bool:
    return any(sign in output for sign in (LeaseLost.code, LeaseLost.advice) for output in (end.stdout, end.stderr))


async def _has_ended_its_task(work: AsyncWork) -> bool:
    return (await work._lease.hub.call(routes.me()))["ended_by"] in ("complete", "wait", "ask", "expect", "escalate")


def _write_mcp_config(path: Path, hub_url: str, work: AsyncWork) -> str:
    headers = {"Authorization": f"Bearer {work.claim.token}"}
    server = {"type": "http", "url": f"{hub_url}/mcp", "headers": headers}
    path.touch(0o600)
    path.write_text(json.dumps({"mcpServers": {"letterlock": server}}))
    return str(path)


def _end_of(child: Child, secrets: list[str]) -> RunEnd:
    stdout, stderr = (without_secrets(str(output), secrets) for output in (child.stdout, child.stderr))
    report = Report(stdout)
    outcome = "failed" if child.outcome == "succeeded" and report.is_error else child.outcome
    return RunEnd(outcome=outcome, exit_status=child.exit_status, stdout=stdout, stderr=stderr, **dict(report.usage))
