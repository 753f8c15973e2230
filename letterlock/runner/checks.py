"""Run the user's own commands on a task's work, outside the agent's process and with no token."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from letterlock.runner.child import Child
from letterlock.runner.place import Place
from letterlock.runner.setup import Setup
from letterlock_client.redaction import storable, without_secrets
from letterlock_outbox.gate.patterns import without_keys

# Even at six bytes of JSON each, these fit in a check's evidence.
HEAD_CHARACTERS = 4_000
TAIL_CHARACTERS = 12_000
_CUT_SHORT = {"timed_out": "[It ran out of time.]", "flooded": "[It printed too much.]"}


@dataclass(frozen=True)
class Finding:
    passed: bool
    evidence: dict[str, Any]


async def run(setup: Setup, place: Place, command: Sequence[str], *, keeps_network: bool = False) -> Finding:
    def blanked(text: str) -> str:
        return without_keys(without_secrets(storable(text), setup.environment.secrets))

    with setup.confinement.cell(keeps_network=keeps_network) as cell:
        child = Child(command, setup.environment.variables | place.variables, cell, place.folder, place.is_leaving)
        await child.run("", place.at_most(setup.check_timeout))
    parts = [str(child.stdout).rstrip(), str(child.stderr).rstrip(), _CUT_SHORT.get(child.outcome)]
    output = _shortened(blanked("\n".join(filter(None, parts))))
    evidence = {"command": blanked(shlex.join(command)), "exit_status": child.exit_status, "output": output}
    return Finding(child.outcome == "succeeded", evidence)


def _shortened(text: str) -> str:
    if (left_out := len(text) - HEAD_CHARACTERS - TAIL_CHARACTERS) <= 0:
        return text
    return f"{text[:HEAD_CHARACTERS]}\n[{left_out} characters left out]\n{text[-TAIL_CHARACTERS:]}"
