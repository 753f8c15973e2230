"""Short campaigns through the real command: whole, and with a guard taken out of the hub."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bench.machine import CannotMeasure, program
from campaign import faults

pytestmark = pytest.mark.slow


def campaign(mode, options):
    """Return the exit status, the result, and the names of the counts that are not zero."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        command = [sys.executable, "-m", "campaign", "--scratch", scratch, "--mode", mode, *options.split()]
        with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
            try:
                status = process.wait()
            finally:
                process.terminate()
        (path,) = Path(scratch).glob(f"*/{mode}.json")
        result = json.loads(path.read_text())
    return status, result, {name for name, found in result["findings"].items() if found}


@pytest.mark.timeout(300)
@pytest.mark.parametrize(("mode", "options"), [("embedded", "--no-mount"), ("nodes", "")])
def test_one_fault_of_every_kind_breaks_no_promise(mode, options):
    try:
        for name, package in (("initdb", "postgresql"), ("redis-server", "redis-server")) if mode == "nodes" else ():
            program(name, package)
    except CannotMeasure as error:
        pytest.skip(str(error))
    kinds = faults.weights(mode, ())

    status, result, broken = campaign(mode, f"--messages 400 --faults {len(kinds)} --patience 70 {options}")

    assert (status, broken) == (0, set())
    assert result["faults"] == dict.fromkeys(kinds, 1)
    assert sum(result["messages"].values()) >= 400
    assert set(result["posts"]) >= {"email", "slack", "discord", "telegram", "teams", "imessage"}
    assert result["refusals"]["newer_message"] >= 5
    assert sum(result["decided by button"].values()) >= 1
    assert result["stops"]["stopped something"] >= 2


@pytest.mark.release
@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ("--without commit-before-acknowledging --only kill-serve --faults 3 --messages 300", {"lost"}),
        ("--without no-resend-in-doubt --only provider-hangs-up --faults 16 --messages 200", {"doubled"}),
        ("--without gate --without approval --faults 0 --messages 500", {"leaked", "unapproved"}),
        ("--without newer-message --faults 0 --messages 200", {"superseded"}),
        ("--without stop --faults 0 --messages 400", {"superseded"}),
    ],
    ids=["acknowledging", "resending", "gate and approval", "corrections", "stop"],
)
def test_the_audit_fails_a_hub_that_lacks_a_guard(options, counts):
    status, _, broken = campaign("embedded", f"{options} --patience 3")

    assert status == 1
    assert broken >= counts
