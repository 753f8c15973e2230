"""Whatever a command started ends with it, and with the runner, as root and as an ordinary user."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.runner import is_alive
from tests.support.waiting import until

slow = pytest.mark.slow
both_ways = pytest.mark.parametrize("refused", ["", "namespaces"], ids=["covered", "plain"])


@pytest.mark.parametrize(("refused", "options"), [("", []), ("namespaces", []), ("", ["--unconfined"])])
@slow
def test_all_that_a_command_started_ends_when_the_runner_is_killed(user, refused, options):
    (pids := user.work / "project/pids").unlink(missing_ok=True)
    child = f"sh -c 'trap \"\" TERM; echo $$ >> {pids}; exec sleep 100'"
    user.new_task()

    with user.runner(
        *options, "sh", "-c", f"{child} & setsid {child} & (setsid {child} &); exec {child}", refused=refused
    ) as runner:
        until(lambda: pids.exists() and len(pids.read_text().split()) == 4)
        runner.kill()

        assert until(lambda: not any(map(is_alive, pids.read_text().split())), seconds=10)
        assert until(lambda: not list((user.top / "tmp").glob("letterlock-*/*")), seconds=10)


@pytest.mark.parametrize(("refused", "options"), [("", []), ("namespaces", []), ("", ["--unconfined"])])
@slow
def test_all_that_a_command_started_ends_when_the_watcher_is_killed_with_the_runner(user, refused, options):
    (pids := user.work / "project/pids").unlink(missing_ok=True)
    child = f"sh -c 'echo $$ >> {pids}; exec sleep 100'"
    program = f"echo $PPID >> {pids}; {child} & setsid {child} & (setsid {child} &); exec {child}"
    user.new_task()

    with user.runner(*options, "sh", "-c", program, refused=refused) as runner:
        until(lambda: pids.exists() and len(pids.read_text().split()) == 5)
        watching, *started = pids.read_text().split()
        until(lambda: tripwires_of(watching) == 3)
        runner.send_signal(signal.SIGSTOP)  # So that neither has time to notice.
        os.kill(int(watching), signal.SIGKILL)
        runner.kill()

        assert until(lambda: not any(map(is_alive, started)), seconds=10)
    for left in (user.top / "tmp").glob("letterlock-*/*"):
        shutil.rmtree(left)


def tripwires_of(pid):
    flags = (int(each.read_text().split()[3], 8) for each in Path(f"/proc/{pid}/fdinfo").iterdir())
    return sum(bool(each & os.O_ASYNC) for each in flags) / 2


@slow
def test_a_detached_child_that_ends_by_itself_takes_no_other_with_it(user):
    _, run = user.run_once("sh", "-c", "setsid sleep 1 & setsid sleep 0.3; wait $! && echo whole; exit 3")

    assert (run["stdout"], run["exit_status"]) == ("whole\n", 3)


@slow
def test_a_side_effect_happens_once_though_the_runner_was_killed(user):
    (log := user.work / "project/log").unlink(missing_ok=True)
    (go := user.work / "project/go").unlink(missing_ok=True)
    wait = f"echo began >> {log}; until [ -e {go} ]; do sleep 0.05; done; echo paid >> {log}"
    arguments = ["--once", "--wait=30", "--lease=3", "sh", "-c", f"setsid sh -c '{wait}'; letterlock reply Paid."]
    user.new_task()

    with user.runner(*arguments) as first:
        until(log.exists)
        first.kill()
    with user.runner(*arguments) as second:
        until(lambda: log.read_text().count("began") == 2)
        go.touch()
        assert "is done" in second.communicate(timeout=60)[0]

    assert log.read_text().split() == ["began", "began", "paid"]


@slow
def test_a_daemon_ends_with_its_command_whose_signal_is_reported(user):
    _, run = user.run_once("sh", "-c", "(setsid sh -c 'echo $$; exec sleep 100 >&-' &) | cat; kill -USR1 $$")

    assert (run["exit_status"], is_alive(run["stdout"].strip())) == (-10, False)
