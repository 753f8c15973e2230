"""Run the agent until it is cancelled: the built-in one in this process, or a command under the runner in another."""

import asyncio
import logging
import os
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from tempfile import TemporaryFile

from letterlock import loading
from letterlock.agent.options import Options
from letterlock.cli.failure import Failure
from letterlock.cli.run import Remarks
from letterlock.up.plan import Plan
from letterlock_service.first_agent import CONNECTION

HAND_BACK_SECONDS = 8
# These are otherwise loaded at their first use, which would come only after a message has settled.
_FOR_AN_ANSWER = (
    "letterlock.agent.serving",
    "letterlock.agent.attempt",
    "letterlock_service.via.upstream",
    "letterlock_connectors.chat.parse",
    "markdown_it",
)


async def run(plan: Plan, url: str, token: str) -> None:
    await (_run_command if plan.command else _run_model)(plan, url, token)


async def _run_model(plan: Plan, url: str, token: str) -> None:
    # The hub's own log leaves out the values in a library's lines, and these are meant for the person who watches.
    log = logging.getLogger("letterlock_client")
    log.handlers, log.propagate = [Remarks()], False
    assert plan.model
    options = Options(CONNECTION, plan.model, plan.fallback_model, plan.instructions_text, plan.mcp, plan.context)
    with loading.for_good():
        for name in _FOR_AN_ANSWER:
            await asyncio.to_thread(import_module, name)
    from letterlock.agent.serving import serve

    await serve(url, [token], options)


async def _run_command(plan: Plan, url: str, token: str) -> None:
    """The runner forks for each command, which a process with the hub's threads and keys must not do."""
    options = [f"--env={each}" for each in plan.env] + [f"--connection={each}" for each in plan.connection]
    options += [f"--allow-read={each}" for each in plan.allow_read] + ["--unconfined"] * plan.unconfined
    with TemporaryFile() as instructions:
        if plan.instructions_text:
            instructions.write(plan.instructions_text.encode())
            instructions.seek(0)
            options.append(f"--instructions=/dev/fd/{instructions.fileno()}")
        runner = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "letterlock.up.tethered", "run", *options, "--", *plan.command),
            cwd=plan.folder,
            env=os.environ | {"LETTERLOCK_URL": url, "LETTERLOCK_TOKEN": token},
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            pass_fds=[instructions.fileno()],
            start_new_session=True,  # Ctrl-C reaches `up` alone, which stops its parts in order.
        )
    assert runner.stdin
    try:
        status = await runner.wait()
    finally:
        runner.stdin.close()
        try:
            await asyncio.wait_for(runner.wait(), HAND_BACK_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                runner.kill()
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    raise Failure(f"Its runner {how}.")
