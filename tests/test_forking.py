"""A forked process behaves as a fresh one does, and none outlives the run."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import process
from tests.support.forking import Forked, Parent
from tests.support.runner import is_alive
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def parent():
    with Parent("import atexit, time; seen = []", os.environ) as parent:
        yield parent


def test_each_child_has_its_own_streams_variables_memory_and_end(parent):
    program = (
        "seen.append(input()); atexit.register(print, *seen, *sys.argv[1:], *os.environ, oct(os.umask(0)));"
        "sys.exit(f'{len(os.listdir(\"/proc/self/fd\"))} descriptors')"  # The listing is the fourth.
    )
    children = {name: Forked(parent, program, arguments=[1], env={name: ""}, umask=0o27, **PIPES) for name in "AB"}

    for name, child in children.items():
        assert child.communicate(name.lower()) == (f"{name.lower()} 1 {name} 0o27\n", "4 descriptors\n")
        assert child.returncode == 1


@pytest.mark.parametrize(("end", "status"), [("pass", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_a_child_ends_after_its_threads_and_exit_handlers_with_all_of_its_output(parent, end, status):
    program = "import threading; threading.Timer(0.05, print, ['thread']).start(); atexit.register(print, 'handler')"

    child = Forked(parent, f"{program}; {end}", env={}, **PIPES)

    assert (child.communicate()[0], child.returncode) == ("thread\nhandler\n", status)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_child_is_awaited_and_signalled(parent, number):
    with Forked(parent, "time.sleep(60)", env={}) as child:
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.01)
        assert child.poll() is None
        child.send_signal(number)

    assert (child.returncode, is_alive(child.pid)) == (-number, False)


def test_the_children_end_when_the_run_is_killed():
    program = (
        "import os; from tests.support.forking import *;"
        "print(Forked(parent := Parent('import time', os.environ), 'time.sleep(600)', env={}).pid, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program], **PIPES) as run:
        child = int(run.stdout.readline())
        assert is_alive(child)
        run.kill()

    assert until(lambda: not is_alive(child))


def is_forked(**variables):
    with process.popen([*process.LETTERLOCK, "--version"], env=os.environ | variables, **PIPES) as started:
        assert started.communicate()[0].startswith("letterlock ")
    return isinstance(started, Forked)


def test_a_command_is_forked_unless_a_variable_could_bear_on_its_imports(pytestconfig):
    assert is_forked(LETTERLOCK_LOG_LEVEL="debug") != pytestconfig.getoption("cold")
    assert not is_forked(PYTHONPATH="elsewhere")


@pytest.mark.cold
def test_a_test_can_ask_for_a_cold_start():
    assert not is_forked()
